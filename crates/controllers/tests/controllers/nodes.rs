use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{NODES, PODS, Rig, pod, reference, skip, taints};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

#[tokio::test]
async fn a_node_gets_a_range_that_no_other_holds() {
    let rig = Rig::new().await;
    rig.post(NODES, json!({"metadata": {"name": "a"}, "spec": {"podCIDR": "10.1.0.0/24"}})).await;
    for name in ["b", "c"] {
        rig.post(NODES, json!({"metadata": {"name": name}})).await;
    }
    rig.until(&format!("{NODES}/b"), |node| node["spec"]["podCIDRs"] == json!(["10.1.1.0/24"])).await;
    rig.delete(&format!("{NODES}/a"), json!({})).await;
    rig.until(&format!("{NODES}/c"), |node| node["spec"]["podCIDR"] == "10.1.0.0/24").await;
}

#[tokio::test]
async fn a_silent_node_becomes_unreachable_and_loses_its_pods_but_not_for_a_freeze() {
    let rig = Rig::new().await;
    for name in ["alive", "silent"] {
        rig.add_node(name).await;
    }
    rig.post(LEASES, json!({"metadata": {"name": "alive"}})).await;
    rig.add_ready_pod("p", "silent", "10.1.0.1", Value::Null).await;
    let [alive, silent, pod] = [format!("{NODES}/alive"), format!("{NODES}/silent"), format!("{PODS}/p")];
    rig.settle().await;
    for _ in 0..2 {
        skip(100).await;
        rig.settle().await;
    }
    assert_eq!(rig.get(&silent).await.condition("Ready")["status"], "True");

    for holder in 0.. {
        rig.merge(&format!("{LEASES}/alive"), json!({"spec": {"holderIdentity": holder.to_string()}})).await;
        if taints(&rig.get(&silent).await) == ["unreachable:NoSchedule", "unreachable:NoExecute"] {
            break;
        }
        assert!(holder < 200, "the silence was not noticed");
        skip(1).await;
    }
    assert_eq!(rig.get(&silent).await.condition("Ready")["reason"], "NodeStatusUnknown");
    assert_eq!(rig.get(&alive).await.condition("Ready")["status"], "True");
    assert!(!rig.until(&pod, |pod| pod.condition("Ready")["status"] == "False").await.is_deleting());
    rig.settle().await;
    skip(300).await;
    assert_eq!(
        rig.until(&pod, Value::is_deleting).await.condition("DisruptionTarget")["reason"],
        "DeletionByTaintManager"
    );
}

#[tokio::test]
async fn a_taint_evicts_each_pod_when_its_toleration_ends_unless_it_is_lifted() {
    let rig = Rig::new().await;
    rig.add_node("a").await;
    for (name, key, seconds) in
        [("none", "other", None), ("brief", "k", Some(1000)), ("long", "k", Some(2000)), ("ever", "k", None)]
    {
        let toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
        rig.post(PODS, pod(name, json!({"nodeName": "a", "tolerations": [toleration]}))).await;
    }
    let deleting = |list: &Value| {
        Vec::from_iter(list["items"].items().iter().filter(|it| it.is_deleting()).map(|it| it.name().to_owned()))
    };
    let node = format!("{NODES}/a");
    rig.merge(
        &node,
        json!({"spec": {"taints": [{"key": "k", "effect": "NoExecute", "timeAdded": "2001-01-01T00:00:00Z"}]}}),
    )
    .await;
    rig.until(PODS, |list| deleting(list) == ["none"]).await;
    skip(1000).await;
    rig.until(PODS, |list| deleting(list) == ["brief", "none"]).await;
    rig.merge(&node, json!({"spec": {"taints": null}})).await;
    rig.settle().await;
    skip(2000).await;
    rig.settle().await;
    assert_eq!(deleting(&rig.get(PODS).await), ["brief", "none"]);
}

#[tokio::test]
async fn pods_go_when_their_node_does_not_exist_or_has_shut_them_down() {
    let rig = Rig::new().await;
    rig.add_node("a").await;
    let mut owner = reference(&rig.get(&format!("{NODES}/a")).await);
    owner["controller"] = true.into();
    rig.add_ready_pod("held", "ghost", "10.1.0.1", json!({"finalizers": ["a.test/count"]})).await;
    rig.add_ready_pod("stranded", "ghost", "10.1.0.2", Value::Null).await;
    rig.add_ready_pod("early", "late", "10.1.0.3", Value::Null).await;
    rig.add_ready_pod("bare", "a", "10.1.0.4", Value::Null).await;
    rig.add_ready_pod("owned", "a", "10.1.0.5", json!({"ownerReferences": [owner]})).await;
    for name in ["bare", "owned"] {
        rig.merge(&format!("{PODS}/{name}/status"), json!({"status": {"phase": "Failed", "reason": "Terminated"}}))
            .await;
    }
    rig.goes(&format!("{PODS}/owned")).await;
    rig.add_node("late").await;
    skip(40).await;
    rig.goes(&format!("{PODS}/stranded")).await;
    let held = rig.until(&format!("{PODS}/held"), Value::is_deleting).await;
    assert_eq!(
        [&held["status"]["phase"], &held.condition("DisruptionTarget")["reason"]],
        ["Failed", "DeletionByPodGC"]
    );
    let left = rig.get(PODS).await;
    assert_eq!(Vec::from_iter(left["items"].items().iter().map(Value::name)), ["bare", "early", "held"]);
}
