use serde_json::{Value, json};

use super::{Scene, cpu, node, pod};

fn ranked(name: &str, priority: i64, amount: &str) -> Value {
    pod(name, json!({"priority": priority, "containers": [cpu(amount)]}))
}

fn full_node() -> Scene {
    let mut scene = Scene::new(&[node("a", "")]);
    for (name, priority) in [("low", 1), ("middle", 2), ("high", 3), ("top", 9)] {
        scene.run("a", ranked(name, priority, "500m"));
    }
    scene
}

#[test]
fn as_few_and_as_lowly_pods_as_possible_make_way() {
    assert_eq!(full_node().place(&ranked("p", 5, "100m")), "for a: low");
    assert_eq!(full_node().place(&ranked("p", 5, "1")), "for a: middle low");
    assert!(
        full_node().place(&ranked("p", 5, "2")).ends_with("preemption: 0/1 nodes are available: 1 Insufficient cpu.")
    );
    assert!(full_node().place(&ranked("p", 1, "1")).ends_with("1 No preemption victims found for incoming pod."));
    assert!(full_node().place(&ranked("p", 99, "3")).ends_with("1 Preemption is not helpful for scheduling."));
    let mut meek = ranked("p", 5, "1");
    meek["spec"]["preemptionPolicy"] = "Never".into();
    assert!(full_node().place(&meek).ends_with("preemption: not eligible due to preemptionPolicy=Never."));
}

#[test]
fn a_budget_is_kept_if_it_can_be() {
    let mut scene = full_node();
    let spec = json!({"selector": {"matchLabels": {"app": "low"}}});
    scene.others.push(json!({"kind": "Budget", "metadata": {"namespace": "n"}, "spec": spec}));
    assert_eq!(scene.place(&ranked("p", 5, "100m")), "for a: middle");
    assert_eq!(scene.place(&ranked("p", 2, "100m")), "for a: low");
}

#[test]
fn the_node_with_the_lowliest_victims_is_chosen() {
    let mut scene = full_node();
    scene.see_node(&node("b", ""));
    scene.run("b", ranked("other", 0, "2"));
    assert_eq!(scene.place(&ranked("p", 5, "100m")), "for b: other");
}

#[test]
fn the_room_is_kept_for_the_pod_that_it_was_made_for() {
    let (mut scene, preemptor) = (full_node(), ranked("p", 5, "500m"));
    assert_eq!(scene.place(&preemptor), "for a: low");
    let mut leaving = ranked("low", 1, "500m");
    leaving["metadata"]["deletionTimestamp"] = "2000-01-01T00:00:00Z".into();
    leaving["status"] = json!({"conditions": [{"type": "DisruptionTarget", "reason": "PreemptionByScheduler"}]});
    scene.run("a", leaving);
    assert_eq!(scene.place(&preemptor), "for a:", "it waits, and takes no more victims");
    scene.remove("low");
    assert_eq!(scene.ask(json!({"containers": [cpu("500m")]})), "1 Insufficient cpu");
    assert_eq!(scene.ask(json!({"containers": [cpu("500m")], "priority": 6})), "a");
    assert_eq!(scene.place(&preemptor), "a");
}
