//! What monitoring reads from the node.

use serde_json::{Value, json};

use crate::harness::{Case, IDLE, NODE, Pod, Scene, api, case, wait_for};

pub(super) const CASES: &[Case] = &[
    case!(the_summary_has_the_usage_of_the_node_and_each_pod),
    case!(metrics_server_finds_its_series),
    case!(the_metrics_api_has_the_node_and_a_busy_pod_at_the_first_call)
        .needs(|stack| stack.minke_api && stack.minke_node, "minke's API, and a node that measures when it is asked"),
    case!(dashboards_find_the_container_series)
        .needs(|stack| stack.minke_node || !stack.minke_runtime, "a node whose cAdvisor series can name containers"),
    case!(probes_and_the_node_itself_have_metrics),
];

const HELD: f64 = (8 << 20) as f64;

/// A pod that holds `HELD` bytes in memory, and a file in a volume.
fn holder<'a>(scene: &'a Scene) -> Pod<'a> {
    let script = format!("head -c {HELD} /dev/zero >/dev/shm/held; head -c 1048576 /dev/zero >/scratch/file; {IDLE}");
    let limits = json!({"resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": "1", "memory": "64Mi"}}});
    scene.pod("a", &script).volume("scratch", json!({"emptyDir": {}})).container(limits).start()
}

/// Waits for each series to have at least its value. A series is a name and some of its labels.
#[track_caller]
fn until_series(scene: &Scene, page: &str, wanted: &[(&str, &[&str], f64)]) {
    let mut text = String::new();
    for series in wanted {
        if !has_series(&text, series) {
            let look = || reading(scene, page).filter(|text| has_series(text, series));
            text = wait_for(&format!("{series:?} in {page}"), look);
        }
    }
}

/// A reading is costly, and a kubelet's changes only every few seconds.
fn reading(scene: &Scene, page: &str) -> Option<String> {
    std::thread::sleep(std::time::Duration::from_secs(1));
    api::try_text(&scene.on_node(page))
}

fn has_series(page: &str, (name, labels, least): &(&str, &[&str], f64)) -> bool {
    page.lines().filter_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' ']))).any(|rest| {
        let (own_labels, numbers) = rest.rsplit_once('}').unwrap_or(("", rest));
        let value: f64 = numbers.split_whitespace().next().unwrap().parse().unwrap();
        labels.iter().all(|label| own_labels.contains(label)) && value >= *least
    })
}

fn the_summary_has_the_usage_of_the_node_and_each_pod(scene: &Scene) {
    let uid = holder(scene).uid();
    let reaches = |object: &Value, figure, least| object.pointer(figure).and_then(Value::as_f64) >= Some(least);
    let (node, pod) = wait_for("the pod's memory and volume in the summary", || {
        let mut summary: Value = serde_json::from_str(&reading(scene, "/stats/summary")?).unwrap();
        let pod = summary["pods"].as_array()?.iter().find(|pod| pod["podRef"]["uid"] == uid)?.clone();
        let figures = ["/memory/workingSetBytes", "/containers/0/memory/workingSetBytes"];
        (figures.iter().all(|figure| reaches(&pod, *figure, HELD)) && reaches(&pod, "/volume/0/usedBytes", 1e6))
            .then(|| (summary["node"].take(), pod))
    });
    assert_eq!(
        [&node["nodeName"], &pod["containers"][0]["name"], &pod["volume"][0]["name"]],
        [NODE, "main", "scratch"]
    );
    assert!(reaches(&pod, "/containers/0/cpu/usageCoreNanoSeconds", 1.0), "{pod}");
    assert!(reaches(&pod, "/ephemeral-storage/usedBytes", 1e6), "{pod}");
    for figure in
        ["/cpu/usageCoreNanoSeconds", "/memory/availableBytes", "/fs/capacityBytes", "/runtime/imageFs/inodes"]
    {
        assert!(reaches(&node, figure, 1.0), "no {figure} in {node}");
    }
}

fn metrics_server_finds_its_series(scene: &Scene) {
    holder(scene);
    let namespace = format!("namespace=\"{}\"", scene.namespace);
    let container = [&namespace, "pod=\"a\"", "container=\"main\""];
    let wanted = [
        ("container_memory_working_set_bytes", &container[..], HELD),
        ("container_cpu_usage_seconds_total", &container, 1e-6),
        ("container_start_time_seconds", &container, 1e9),
        ("pod_memory_working_set_bytes", &container[..2], HELD),
        ("node_cpu_usage_seconds_total", &[], 1e-6),
        ("node_memory_working_set_bytes", &[], HELD),
    ];
    until_series(scene, "/metrics/resource", &wanted);
}

fn dashboards_find_the_container_series(scene: &Scene) {
    holder(scene);
    let namespace = format!("namespace=\"{}\"", scene.namespace);
    let image = format!("image=\"{}\"", scene.cluster.image);
    let container = [&namespace, "pod=\"a\"", "container=\"main\"", &image];
    let wanted = [
        ("container_memory_working_set_bytes", &container[..], HELD),
        ("container_cpu_usage_seconds_total", &container, 1e-6),
        ("container_cpu_cfs_periods_total", &container, 0.0),
        ("container_spec_memory_limit_bytes", &container, (64 << 20) as f64),
        ("container_network_receive_bytes_total", &[&namespace, "interface=\"eth0\""], 0.0),
        ("machine_cpu_cores", &[], 1.0),
    ];
    until_series(scene, "/metrics/cadvisor", &wanted);
}

fn probes_and_the_node_itself_have_metrics(scene: &Scene) {
    let probe = json!({"readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}});
    scene.pod("a", &format!("httpd; {IDLE}")).container(probe).start();
    let namespace = format!("namespace=\"{}\"", scene.namespace);
    let probe = [&namespace, "probe_type=\"Readiness\"", "result=\"successful\""];
    until_series(scene, "/metrics/probes", &[("prober_probe_total", &probe, 1.0)]);
    let wanted = [
        ("kubelet_running_pods", &[][..], 1.0),
        ("kubelet_running_containers", &["container_state=\"running\""], 1.0),
        ("kubelet_pod_start_duration_seconds_count", &[], 1.0),
        ("process_resident_memory_bytes", &[], 1e6),
    ];
    until_series(scene, "/metrics", &wanted);
}

fn the_metrics_api_has_the_node_and_a_busy_pod_at_the_first_call(scene: &Scene) {
    let limits = json!({"resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": "100m"}}});
    let _pod = scene.pod("a", "trap exit TERM; while :; do :; done").container(limits).start();
    let root = "/apis/metrics.k8s.io/v1beta1";
    let pods = format!("{root}/namespaces/{}/pods", scene.namespace);
    let [pod, node] = [format!("{pods}/a"), format!("{root}/nodes/{NODE}")].map(|path| api::get(&path));
    for usage in [&pod["containers"][0]["usage"], &node["usage"]] {
        let amount = |resource: &str| usage[resource].as_str().unwrap().parse::<minke_schema::Quantity>().unwrap();
        assert!(!amount("cpu").is_zero() && amount("memory").value() > 4096, "{usage}");
    }
    let count = |query: &str| api::list(&format!("{pods}?{query}")).len();
    assert_eq!(["labelSelector=!none", "labelSelector=none", "fieldSelector=metadata.name=b"].map(count), [1, 0, 0]);
    assert_eq!(api::find(&format!("{pods}/b")), None);
}
