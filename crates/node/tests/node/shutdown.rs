//! The node's part in the machine's shutdown.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_node::{LocalObjects, Pods, SOURCE_ANNOTATION, is_cut_short_by_shutdown, priority};
use serde_json::{Value, json};

use crate::rig::{Rig, eventually, pod};

fn rig() -> Rig {
    Rig::in_cluster(Arc::new(LocalObjects::default()))
}

fn from_file(name: &str, spec: Value) -> Pod {
    let mut pod = pod(name, json!({}), spec);
    pod.metadata.annotations = Some([(SOURCE_ANNOTATION.into(), "file".into())].into());
    pod
}

fn is_cut_short(rig: &Rig, uid: &str) -> bool {
    is_cut_short_by_shutdown(&rig.node.watch(uid).unwrap().borrow())
}

#[tokio::test]
async fn not_even_a_critical_pod_is_admitted_until_the_shutdown_is_cancelled() {
    let rig = rig();
    rig.node.set_shutting_down(true);
    rig.add("late", json!({}), json!({"priority": 2_000_001_000}));
    rig.status("/late/reason", "NodeShutdown").await;
    assert_eq!(rig.last_status("late")["message"], "Pod was rejected: Pod was rejected as the node is shutting down.");
    assert!(is_cut_short(&rig, "late"));
    rig.node.set_shutting_down(false);
    rig.add("after", json!({}), json!({}));
    rig.status("/after/phase", "Running").await;
    assert_eq!(rig.calls(), ["start after/main/0"]);
}

#[tokio::test]
async fn a_pod_is_released_with_its_sandbox_and_is_cut_short_if_it_would_have_restarted() {
    let rig = rig();
    for (policy, command, phase, expected) in [
        ("Always", "run", "Succeeded", true),
        ("OnFailure", "run", "Succeeded", false),
        ("OnFailure", "ignore", "Failed", true),
        ("Never", "ignore", "Failed", false),
    ] {
        let name = &format!("{policy}-{command}");
        rig.add(
            name,
            json!({"command": [command]}),
            json!({"restartPolicy": policy, "terminationGracePeriodSeconds": 3600}),
        );
        rig.status(&format!("/{name}/phase"), "Running").await;
        let view = rig.node.watch(name).unwrap();
        assert!(!view.borrow().is_released);
        rig.node.stop_for_shutdown(name, Duration::from_millis(20));
        eventually(|| view.borrow().is_released).await;
        let sandbox = rig.runtime.state.borrow().sandboxes[&format!("{name}/0")].1.state();
        assert_eq!(sandbox, minke_cri::PodSandboxState::NotReady);
        assert_eq!((&rig.last_status(name)["phase"], is_cut_short(&rig, name)), (&json!(phase), expected));
    }
}

#[tokio::test]
async fn a_static_pod_stays_ended_over_a_restart_only_while_the_shutdown_lasts() {
    let (rig, pod) = (rig(), Arc::new(from_file("web", json!({"restartPolicy": "Always"}))));
    rig.node.update(pod.clone()).unwrap();
    rig.status("/web/phase", "Running").await;
    rig.node.stop_for_shutdown("web", Duration::from_secs(3600));
    eventually(|| rig.node.list()[0].is_released).await;

    let rig = rig.restarted().await;
    rig.node.set_shutting_down(true);
    rig.node.update(pod.clone()).unwrap();
    eventually(|| rig.node.list()[0].is_released).await;
    assert_eq!(rig.last_status("web")["reason"], "Terminated");

    let rig = rig.restarted().await;
    rig.node.update(pod).unwrap();
    rig.called("start web/main/1").await;
}

#[test]
fn a_static_pod_has_the_priority_of_its_system_class() {
    let of = |spec| priority(&from_file("web", spec));
    assert_eq!(of(json!({"priorityClassName": "system-node-critical"})), 2_000_001_000);
    assert_eq!(of(json!({"priorityClassName": "system-cluster-critical"})), 2_000_000_000);
    assert_eq!(of(json!({"priorityClassName": "system-cluster-critical", "priority": 7})), 7);
    assert_eq!(of(json!({"priorityClassName": "other"})), 0);
}
