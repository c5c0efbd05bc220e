//! Every limit and all accounting treat a sidecar as an app. So each test runs its container `it` as both.

use std::fs;
use std::sync::Arc;

use minke_cri::{LinuxContainerResources, PodSandboxConfig};
use minke_node::{LocalObjects, Pods};
use serde_json::{Value, json};

use crate::rig::{Rig, eventually};

const MIB: i64 = 1 << 20;

struct Trial {
    rig: Rig,
    is_sidecar: bool,
}

fn trials() -> [Trial; 2] {
    [false, true].map(|is_sidecar| Trial { rig: Rig::in_cluster(Arc::new(LocalObjects::default())), is_sidecar })
}

impl Trial {
    /// A pod with the app `main`, and `it`.
    fn add(&self, name: &str, mut main: Value, mut it: Value, mut spec: Value) {
        for (name, container) in [("main", &mut main), ("it", &mut it)] {
            (container["name"], container["image"]) = (name.into(), "app:1".into());
            container["imagePullPolicy"] = "IfNotPresent".into();
        }
        if self.is_sidecar {
            it["restartPolicy"] = "Always".into();
            (spec["initContainers"], spec["containers"]) = (json!([it]), json!([main]));
        } else {
            spec["containers"] = json!([it, main]);
        }
        spec["restartPolicy"] = "Always".into();
        self.rig.add(name, json!({}), spec);
    }

    async fn start(&self, main: Value, it: Value, spec: Value) {
        self.add("web", main, it, spec);
        self.rig.status("/web/phase", "Running").await;
    }

    /// Waits for a value in the status of `it`.
    async fn shows(&self, place: &str, value: impl Into<Value>) {
        let list = if self.is_sidecar { "initContainerStatuses" } else { "containerStatuses" };
        self.rig.status(&format!("/web/{list}/0/{place}"), value).await;
    }

    fn resources(&self) -> LinuxContainerResources {
        self.rig.runtime.container("web/it/0").unwrap().config.linux.unwrap().resources.unwrap()
    }

    fn sandbox(&self) -> PodSandboxConfig {
        self.rig.runtime.state.borrow().sandboxes["web/0"].0.clone()
    }
}

fn requesting(resource: &str, amount: &str) -> Value {
    json!({"resources": {"requests": {resource: amount}}})
}

fn sized(cpu: &str, memory: &str) -> Value {
    let amounts = json!({"cpu": cpu, "memory": memory});
    json!({"resources": {"requests": amounts, "limits": amounts}})
}

#[tokio::test]
async fn its_requests_count_at_admission_and_against_later_pods() {
    for trial in trials() {
        for (resource, too_much) in [("cpu", "1001m"), ("memory", "1Ei"), ("ephemeral-storage", "1Ei")] {
            trial.add(resource, requesting("cpu", "1"), requesting(resource, too_much), json!({}));
            trial.rig.status(&format!("/{resource}/reason"), format!("OutOf{resource}")).await;
        }
        trial.start(requesting("cpu", "1"), requesting("cpu", "1"), json!({})).await;
        trial.rig.add("late", requesting("cpu", "1m"), json!({}));
        trial.rig.status("/late/reason", "OutOfcpu").await;
    }
}

#[tokio::test]
async fn its_host_port_is_mapped_and_held() {
    for trial in trials() {
        let port = json!({"ports": [{"containerPort": 80, "hostPort": 8080}]});
        trial.start(json!({}), port.clone(), json!({})).await;
        assert_eq!(Vec::from_iter(trial.sandbox().port_mappings.iter().map(|port| port.host_port)), [8080]);
        trial.add("late", json!({}), port, json!({}));
        trial.rig.status("/late/reason", "NodePorts").await;
    }
}

#[tokio::test]
async fn it_has_its_own_limits_and_adds_to_those_of_the_pod() {
    for trial in trials() {
        trial.start(sized("1", "30Mi"), sized("500m", "20Mi"), json!({})).await;
        let figures = |of: LinuxContainerResources| (of.cpu_shares, of.cpu_quota, of.memory_limit_in_bytes);
        assert_eq!(figures(trial.resources()), (512, 50_000, 20 * MIB));
        assert_eq!(figures(trial.sandbox().linux.unwrap().resources.unwrap()), (1536, 150_000, 50 * MIB));
    }
}

#[tokio::test]
async fn it_gets_no_more_cpu_than_the_pod_as_a_whole() {
    for trial in trials() {
        let greedy = json!({"resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "2"}}});
        trial.start(json!({}), greedy, json!({"resources": {"limits": {"cpu": "1"}}})).await;
        assert_eq!(trial.resources().cpu_quota, 100_000);
    }
}

#[tokio::test]
async fn it_decides_the_class_and_with_that_the_oom_score() {
    for (main, it, class, score) in [
        (json!({}), json!({}), "BestEffort", 1000),
        (json!({}), requesting("cpu", "1"), "Burstable", 999),
        (sized("1", "1Mi"), json!({}), "Burstable", 999),
        (sized("1", "1Mi"), sized("1", "1Mi"), "Guaranteed", -997),
    ] {
        for trial in trials() {
            trial.start(main.clone(), it.clone(), json!({})).await;
            assert_eq!(trial.rig.last_status("web")["qosClass"], class);
            assert_eq!(trial.resources().oom_score_adj, score);
        }
    }
}

#[tokio::test]
async fn it_is_resized_in_place_when_there_is_room() {
    for trial in trials() {
        trial.rig.add("other", requesting("cpu", "1"), json!({}));
        trial.start(requesting("cpu", "500m"), requesting("cpu", "500m"), json!({})).await;
        trial.add("web", requesting("cpu", "500m"), requesting("cpu", "1"), json!({}));
        trial.rig.status("/web/conditions/0/reason", "Deferred").await;
        trial.shows("allocatedResources/cpu", "500m").await;
        trial.rig.node.delete("other", None);
        trial.rig.called("resize web/it/0 to 1024 shares").await;
        trial.shows("resources/requests/cpu", "1").await;
        trial.rig.add("late", requesting("cpu", "501m"), json!({}));
        trial.rig.status("/late/reason", "OutOfcpu").await;
    }
}

#[tokio::test]
async fn what_it_holds_can_be_preempted_and_what_it_needs_can_preempt() {
    for trial in trials() {
        trial.start(requesting("cpu", "500m"), requesting("cpu", "1"), json!({})).await;
        trial.add(
            "critical",
            requesting("cpu", "500m"),
            requesting("cpu", "1500m"),
            json!({"priority": 2_000_000_000}),
        );
        trial.rig.status("/web/reason", "Preempting").await;
        trial.rig.status("/critical/phase", "Running").await;
    }
}

#[tokio::test]
async fn the_downward_api_tells_of_its_resources() {
    for trial in trials() {
        let reading = |mut container: Value, name: &str, resource: &str| {
            let selector = json!({"containerName": name, "resource": resource, "divisor": "1Mi"});
            container["env"] = json!([{"name": "AMOUNT", "valueFrom": {"resourceFieldRef": selector}}]);
            container
        };
        let (main, it) =
            (reading(json!({}), "it", "requests.memory"), reading(sized("1", "20Mi"), "", "limits.memory"));
        trial.start(main, it, json!({})).await;
        for id in ["web/main/0", "web/it/0"] {
            let variables = trial.rig.runtime.container(id).unwrap().config.envs;
            assert_eq!(variables.iter().find(|variable| variable.key == "AMOUNT").unwrap().value, "20");
        }
    }
}

#[tokio::test]
async fn its_old_runs_go_with_their_logs() {
    for trial in trials() {
        trial.start(json!({}), json!({}), json!({})).await;
        for run in 0..3 {
            trial.rig.runtime.exit(&format!("web/it/{run}"), 1);
            trial.shows("containerID", format!("fake://web/it/{}", run + 1)).await;
            trial.shows("started", true).await;
        }
        let (logs, runtime) = (trial.rig.node.list()[0].log_directory.join("it"), &trial.rig.runtime);
        eventually(|| runtime.container("web/it/1").is_err() && fs::read_dir(&logs).unwrap().count() == 2).await;
        assert!(runtime.container("web/it/0").is_err() && logs.join("2.log").exists() && logs.join("3.log").exists());
        trial.rig.finish("web").await;
    }
}
