use futures_util::future::join_all;
use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{EVENTS, NODES, PODS, Rig, has_event, pod, taints};

fn asking(name: &str, cpu: &str, class: &str) -> Value {
    let container = json!({"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}});
    pod(name, json!({"containers": [container], "priorityClassName": class}))
}

fn is_bound(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

fn says(pod: &Value, text: &str) -> bool {
    let condition = pod.condition("PodScheduled");
    condition["reason"] == "Unschedulable" && condition["message"].text().contains(text)
}

#[tokio::test]
async fn a_burst_fills_the_node_exactly_and_the_rest_follow_as_room_is_made() {
    let rig = Rig::new().await;
    rig.add_node("a").await;
    join_all((0..112).map(|index| rig.post(PODS, pod(&format!("p{index}"), Value::Null)))).await;
    let unbound = format!("{PODS}?fieldSelector=spec.nodeName%3D");
    let are_told = |list: &Value| list["items"].items().iter().all(|pod| says(pod, "1 Too many pods"));
    assert_eq!(rig.until(&unbound, are_told).await["items"].items().len(), 2);
    assert_eq!(rig.calls().iter().filter(|call| call.ends_with("/binding")).count(), 110);

    let bound = rig.get(&format!("{PODS}?fieldSelector=spec.nodeName%3Da&limit=2")).await;
    let [first, second] = [0, 1].map(|index| format!("{PODS}/{}", bound["items"][index].name()));
    rig.delete(&first, json!({"gracePeriodSeconds": 0})).await;
    rig.merge(&format!("{second}/status"), json!({"status": {"phase": "Succeeded"}})).await;
    rig.until(&unbound, |list| list["items"].items().is_empty()).await;
    rig.until(EVENTS, |list| has_event(list, bound["items"][1].name(), "Scheduled")).await;
}

#[tokio::test]
async fn a_pod_waits_for_a_node_for_its_gates_and_for_the_end_of_a_cordon() {
    let rig = Rig::new().await;
    let [early, gated, foreign] = ["early", "gated", "foreign"].map(|name| format!("{PODS}/{name}"));
    rig.post(PODS, pod("gated", json!({"schedulingGates": [{"name": "a.test/gate"}]}))).await;
    rig.post(PODS, pod("foreign", json!({"schedulerName": "other"}))).await;
    rig.post(PODS, pod("early", Value::Null)).await;
    rig.until(&early, |pod| says(pod, "no nodes available")).await;
    rig.until(EVENTS, |list| has_event(list, "early", "FailedScheduling")).await;
    rig.add_node("a").await;
    assert_eq!(rig.until(&early, is_bound).await.condition("PodScheduled")["status"], "True");
    assert!(!is_bound(&rig.get(&gated).await));

    let node = format!("{NODES}/a");
    rig.merge(&node, json!({"spec": {"unschedulable": true}})).await;
    rig.until(&node, |node| taints(node) == ["unschedulable:NoSchedule"]).await;
    rig.merge(&gated, json!({"spec": {"schedulingGates": null}})).await;
    rig.until(&gated, |pod| says(pod, "were unschedulable")).await;
    rig.merge(&node, json!({"spec": {"unschedulable": null}})).await;
    rig.until(&gated, is_bound).await;
    assert!(rig.get(&foreign).await.condition("PodScheduled").is_null());
}

#[tokio::test]
async fn a_pod_waits_for_its_claim_to_be_bound() {
    let rig = Rig::new().await;
    rig.add_node("a").await;
    let (path, claims) = (format!("{PODS}/p"), "/api/v1/namespaces/default/persistentvolumeclaims");
    rig.post(PODS, pod("p", json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}))).await;
    rig.until(&path, |pod| says(pod, r#"persistentvolumeclaim "c" not found"#)).await;
    let (size, modes) = (json!({"storage": "1Gi"}), json!(["ReadWriteOnce"]));
    let spec = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "v"});
    rig.post(claims, json!({"metadata": {"name": "c"}, "spec": spec})).await;
    rig.until(&path, |pod| says(pod, "unbound")).await;
    let spec = json!({"accessModes": modes, "capacity": size, "hostPath": {"path": "/v"}});
    rig.post("/api/v1/persistentvolumes", json!({"metadata": {"name": "v"}, "spec": spec})).await;
    rig.until(&path, is_bound).await;
}

#[tokio::test]
async fn priority_goes_first_and_preempts_also_across_a_restart() {
    let mut rig = Rig::new().await;
    rig.add_node("a").await;
    for (name, value) in [("middle", 1), ("high", 2)] {
        rig.post("/apis/scheduling.k8s.io/v1/priorityclasses", json!({"metadata": {"name": name}, "value": value}))
            .await;
    }
    rig.stop().await;
    rig.post(PODS, asking("low", "1", "")).await;
    rig.post(PODS, asking("middle", "1", "middle")).await;
    rig.start();
    let [low, middle, high] = ["low", "middle", "high"].map(|name| format!("{PODS}/{name}"));
    rig.until(&middle, is_bound).await;
    rig.until(&low, |pod| says(pod, "Insufficient cpu")).await;

    rig.post(PODS, asking("high", "1", "high")).await;
    let victim = rig.until(&middle, Value::is_deleting).await;
    assert_eq!(victim.condition("DisruptionTarget")["reason"], "PreemptionByScheduler");
    rig.until(&high, |pod| pod["status"]["nominatedNodeName"] == "a").await;
    rig.until(EVENTS, |list| has_event(list, "middle", "Preempted")).await;
    rig.stop().await;
    rig.delete(&middle, json!({"gracePeriodSeconds": 0})).await;
    rig.start();
    rig.until(&high, is_bound).await;
    assert!(!is_bound(&rig.get(&low).await));
}
