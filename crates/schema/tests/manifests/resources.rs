//! A pod's totals and its QoS class.

use minke_schema::{Resources, pod_limits, pod_requests};

use crate::{accepted, pod};

#[test]
fn totals_count_sidecars_init_containers_overhead_and_the_pods_own_resources() {
    let init = |name, cpu| format!("{{name: {name}, image: i, resources: {{limits: {{cpu: {cpu}}}}}}}");
    let sidecar = |name, cpu| init(name, cpu).replace("image", "restartPolicy: Always, image");
    let inits = |list: [String; 2]| format!("initContainers: [{}]", list.join(","));
    for (spec, requests, limits) in [
        (String::new(), "cpu=1", "cpu=2"),
        (inits([init("a", 5), init("b", 3)]), "cpu=5", "cpu=5"),
        (inits([sidecar("a", 3), init("b", 5)]), "cpu=8", "cpu=8"),
        (inits([init("a", 5), sidecar("b", 3)]), "cpu=5", "cpu=5"),
        (inits([sidecar("a", 5), sidecar("b", 3)]), "cpu=9", "cpu=10"),
        ("overhead: {cpu: 100m, memory: 1Mi}".into(), "cpu=1100m memory=1Mi", "cpu=2100m"),
        ("resources: {limits: {cpu: 4, memory: 1Gi}}".into(), "cpu=1 memory=1Gi", "cpu=4 memory=1Gi"),
        ("resources: {requests: {cpu: 1.5}}, overhead: {cpu: 1}".into(), "cpu=2500m", "cpu=3"),
    ] {
        let manifests = accepted(pod(&spec, "resources: {requests: {cpu: 1}, limits: {cpu: 2}}"));
        let totals = [pod_requests, pod_limits].map(|total| total(manifests.pods[0].object.spec.as_ref().unwrap()));
        let show = |list: Resources| list.iter().map(|(name, n)| format!("{name}={n}")).collect::<Vec<_>>().join(" ");
        assert_eq!(totals.map(show), [requests, limits], "{spec}");
    }
}

#[test]
fn the_qos_class_follows_cpu_and_memory() {
    let full = "resources: {limits: {cpu: 1, memory: 1Gi}}";
    for (spec, container, class) in [
        ("", "", "BestEffort"),
        ("", "resources: {limits: {cpu: 0, ephemeral-storage: 1Gi}}", "BestEffort"),
        ("", "resources: {limits: {cpu: 1}}", "Burstable"),
        ("", "resources: {requests: {cpu: 0.5}, limits: {cpu: 1, memory: 1Gi}}", "Burstable"),
        ("", full, "Guaranteed"),
        ("initContainers: [{name: a, image: i}]", full, "Burstable"),
        (full, "", "Guaranteed"),
        (full, "resources: {requests: {cpu: 0.5}}", "Burstable"),
        ("resources: {}", full, "Guaranteed"),
    ] {
        assert_eq!(crate::first_pod(pod(spec, container))["status"]["qosClass"], class, "{spec} {container}");
    }
}
