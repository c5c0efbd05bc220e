//! Pods that are bound to the node although they cannot run there.

use serde_json::json;

use crate::harness::{Case, Draft, IDLE, Scene, case};

pub(super) const CASES: &[Case] = &[
    case!(a_pod_that_does_not_fit_is_rejected_with_the_reason),
    case!(a_host_port_goes_to_one_pod),
    case!(a_pod_is_never_run_without_something_that_it_asks_for).needs_minke_node(),
];

#[track_caller]
pub(super) fn assert_rejected(draft: Draft, reason: &str) {
    let pod = draft.bound().create();
    let status = &pod.until_phase("Failed")["status"];
    assert_eq!(status["reason"], reason, "{status}");
    assert!(status["message"].as_str().unwrap().starts_with("Pod was rejected: "), "{status}");
    assert_eq!(pod.until_event(reason)["type"], "Warning");
}

fn a_pod_that_does_not_fit_is_rejected_with_the_reason(scene: &Scene) {
    let requesting = |name, requests| scene.pod(name, IDLE).container(json!({"resources": {"requests": requests}}));
    assert_rejected(requesting("cpu", json!({"cpu": "9999"})), "OutOfcpu");
    assert_rejected(requesting("memory", json!({"memory": "1Pi"})), "OutOfmemory");
    assert_rejected(scene.pod("rack", IDLE).spec(json!({"nodeSelector": {"example.test/rack": "8"}})), "NodeAffinity");
    assert_rejected(scene.pod("os", IDLE).spec(json!({"os": {"name": "windows"}})), "PodOSNotSupported");
    let sysctl = json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "9000"}]}});
    assert_rejected(scene.pod("sysctl", IDLE).spec(sysctl), "SysctlForbidden");
}

fn a_host_port_goes_to_one_pod(scene: &Scene) {
    let with_port = |name| {
        let port = json!({"ports": [{"containerPort": 8111, "hostPort": 8111}]});
        scene.pod(name, IDLE).spec(json!({"hostNetwork": true})).container(port)
    };
    with_port("first").start();
    assert_rejected(with_port("second"), "NodePorts");
}

fn a_pod_is_never_run_without_something_that_it_asks_for(scene: &Scene) {
    let pod = scene.pod("a", "touch /shared/ran").volume("v", json!({"gitRepo": {"repository": "none"}})).once();
    let status = &pod.until_phase("Failed")["status"];
    assert!(status["message"].as_str().unwrap().contains("gitRepo"), "{status}");
    assert!(!scene.directory.join("ran").exists());
}
