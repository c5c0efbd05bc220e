//! The pages under `/metrics`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use minke_cri::{Container, ContainerState};
use minke_node::{ProbeKind, ProbeTally};
use minke_usage::{Page, Usage};
use serde_json::json;

use crate::{MIB, with_pod};

/// Values and timestamps, by name and labels.
struct Samples(BTreeMap<String, (f64, Option<i64>)>);

impl Samples {
    /// Fails on what Prometheus refuses: a series or a family twice, or a sample outside its family.
    async fn of(usage: &Arc<Usage>, page: Page) -> Self {
        let text = usage.metrics(page).await.unwrap();
        let (mut samples, mut families, mut family) = (BTreeMap::new(), BTreeSet::new(), "");
        for line in text.lines().filter(|line| !line.starts_with("# HELP ")) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["#", "TYPE", name, _] => family = families.insert(name).then_some(name).unwrap(),
                [series, value, ref time @ ..] => {
                    let sample = (value.parse().unwrap(), time.first().map(|time| time.parse().unwrap()));
                    assert!(series.starts_with(family) && samples.insert(series.into(), sample).is_none(), "{line}");
                }
                _ => panic!("{line}"),
            }
        }
        Self(samples)
    }

    #[track_caller]
    fn value(&self, series: &str) -> f64 {
        self.0.get(series).unwrap_or_else(|| panic!("no {series} in {:#?}", self.0.keys())).0
    }
}

#[test]
fn metrics_server_finds_each_container_once_with_timestamps() {
    with_pod(async |stage, usage| {
        stage.add_pod("predecessor", json!({"containers": [{"name": "app"}]}));
        stage.change("predecessor", |pod| {
            (Arc::make_mut(&mut pod.pod).metadata.name, pod.is_ending) = (Some("web".into()), true);
        });
        let samples = Samples::of(&usage, Page::Resource).await;
        let app = r#"{container="app",namespace="ns",pod="web"}"#;
        for (level, labels) in [("node", ""), ("pod", r#"{namespace="ns",pod="web"}"#), ("container", app)] {
            let (cpu, time) = samples.0[&format!("{level}_cpu_usage_seconds_total{labels}")];
            assert!(cpu > 0.0 && (1_700_000_000_000..9_999_999_999_999).contains(&time.unwrap()));
            let (memory, same_time) = samples.0[&format!("{level}_memory_working_set_bytes{labels}")];
            assert!(memory >= (8 * MIB) as f64 && same_time == time);
        }
        for container in ["app", "side", "debug"] {
            let series = format!("container_start_time_seconds{}", app.replace("app", container));
            assert_eq!(samples.0[&series], (1_735_689_600.0, None));
        }
        assert_eq!(samples.value("resource_scrape_error"), 0.0);
    });
}

#[test]
fn dashboards_find_rows_for_the_root_the_pod_its_sandbox_and_its_containers() {
    with_pod(async |_, usage| {
        let samples = Samples::of(&usage, Page::Cadvisor).await;
        let row = |container, id, image, name, [namespace, pod]: [&str; 2]| {
            format!(
                r#"container="{container}",id="{id}",image="{image}",name="{name}",namespace="{namespace}",pod="{pod}""#
            )
        };
        let [root, pods, class] = ["/", "/kubepods", "/kubepods/burstable"].map(|id| row("", id, "", "", [""; 2]));
        let web = ["ns", "web"];
        let pod = row("", "/kubepods/burstable/podweb", "", "", web);
        let sandbox = row("", "/kubepods/burstable/podweb/web-sandbox", "sandbox", "web-sandbox", web);
        let app = row("app", "/kubepods/burstable/podweb/cri-web-app.scope", "busybox:1", "web-app", web);
        for row in [&root, &pods, &class, &pod, &app] {
            assert!(samples.value(&format!("container_memory_working_set_bytes{{{row}}}")) >= (8 * MIB) as f64);
            assert!(samples.value(&format!("container_cpu_usage_seconds_total{{{row},cpu=\"total\"}}")) > 0.0);
        }
        for (name, labels, expected) in [
            ("container_spec_memory_limit_bytes", &app, Some(64 * MIB)),
            ("container_spec_memory_limit_bytes", &pod, Some(0)),
            ("container_spec_cpu_quota", &app, Some(10_000)),
            ("container_cpu_cfs_periods_total", &pod, None),
            ("container_oom_events_total", &app, Some(0)),
            ("container_processes", &pod, Some(1)),
            ("container_memory_rss", &sandbox, None),
            ("container_network_receive_errors_total", &format!("{sandbox},interface=\"eth0\""), Some(0)),
        ] {
            let value = samples.0.get(&format!("{name}{{{labels}}}")).map(|(value, _)| *value as u64);
            assert_eq!(value, expected, "{name}{{{labels}}}");
        }
        samples.value(&format!("container_cpu_cfs_throttled_periods_total{{{app}}}"));
        let first = |name: &str| samples.0.iter().find(|(series, _)| series.starts_with(name)).unwrap().1.0;
        assert_eq!(
            first("machine_memory_bytes{"),
            samples.value(&format!("container_spec_memory_limit_bytes{{{root}}}"))
        );
        assert_eq!(first("machine_cpu_cores{").to_string(), minke_testbed::shell("getconf _NPROCESSORS_ONLN").trim());
    });
}

#[test]
fn the_node_tells_of_its_pods_its_calls_and_its_probes() {
    with_pod(async |stage, usage| {
        let container = |state: ContainerState| Container { state: state.into(), ..Default::default() };
        stage.state().containers = [ContainerState::Running, ContainerState::Exited].map(container).into();
        usage.tallies.pod_started(Duration::from_millis(1500));
        let samples = Samples::of(&usage, Page::Node).await;
        for (series, expected) in [
            (r#"kubelet_node_name{node="node"}"#, 1),
            ("kubelet_running_pods", 1),
            (r#"kubelet_running_containers{container_state="exited"}"#, 1),
            (
                r#"kubelet_container_log_filesystem_used_bytes{container="app",namespace="ns",pod="web",uid="web"}"#,
                2 * MIB,
            ),
            (r#"kubelet_pod_start_duration_seconds_bucket{le="1"}"#, 0),
            (r#"kubelet_pod_start_duration_seconds_bucket{le="2"}"#, 1),
            (r#"kubelet_runtime_operations_total{operation_type="list_containers"}"#, 1),
        ] {
            assert_eq!(samples.value(series), expected as f64, "{series}");
        }
        assert!(samples.0.keys().any(|series| series.contains(r#"git_version="v1.34.0",major="1",minor="34""#)));
        assert!(samples.value("process_resident_memory_bytes") > MIB as f64);

        stage.state().is_runtime_down = true;
        let samples = Samples::of(&usage, Page::Node).await;
        assert_eq!(samples.value(r#"kubelet_runtime_operations_errors_total{operation_type="list_containers"}"#), 1.0);
        assert!(!samples.0.keys().any(|series| series.starts_with("kubelet_running_containers")));

        let (container, kind, duration) = ("app".into(), ProbeKind::Readiness, Duration::from_millis(250));
        let tally = ProbeTally { container, kind, successful: 3, failed: 2, unknown: 0, duration };
        stage.change("web", |pod| pod.probes = Arc::new(vec![tally]));
        let samples = Samples::of(&usage, Page::Probes).await;
        let probe = r#"container="app",namespace="ns",pod="web",probe_type="Readiness""#;
        assert_eq!(samples.value(&format!(r#"prober_probe_total{{{probe},pod_uid="web",result="failed"}}"#)), 2.0);
        assert_eq!(samples.value(&format!("prober_probe_duration_seconds_count{{{probe}}}")), 5.0);
        assert_eq!(samples.value(&format!("prober_probe_duration_seconds_sum{{{probe}}}")), 0.25);
    });
}
