use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{MAPS, NODES, Rig, WIDGETS, reference, widget};

async fn map(rig: &Rig, name: &str, owners: &[&Value]) -> Value {
    let owners = Vec::from_iter(owners.iter().map(|owner| reference(owner)));
    rig.post(MAPS, json!({"metadata": {"name": name, "ownerReferences": owners}})).await
}

fn path(name: &str) -> String {
    format!("{MAPS}/{name}")
}

#[tokio::test]
async fn dependents_of_any_kind_go_with_their_last_owner() {
    let rig = Rig::new().await;
    rig.define_widgets().await;
    let (top, node) = (map(&rig, "top", &[]).await, rig.post(NODES, json!({"metadata": {"name": "a"}})).await);
    let middle = rig.post(WIDGETS, widget(json!({"name": "middle", "ownerReferences": [reference(&top)]}))).await;
    map(&rig, "bottom", &[&middle]).await;
    map(&rig, "shared", &[&middle, &node]).await;
    let unknown = json!({"apiVersion": "b.test/v1", "kind": "Unknown", "metadata": {"name": "u", "uid": "u"}});
    map(&rig, "puzzling", &[&unknown]).await;
    rig.settle().await;
    assert!(!rig.get(&path("bottom")).await.is_null());

    rig.delete(&path("top"), json!({})).await;
    rig.goes(&path("bottom")).await;
    rig.until(&path("shared"), |map| map["metadata"]["ownerReferences"] == json!([reference(&node)])).await;
    rig.delete(&format!("{NODES}/a"), json!({})).await;
    rig.goes(&path("shared")).await;
    assert!(!rig.get(&path("puzzling")).await.is_null());
}

#[tokio::test]
async fn an_owner_that_was_replaced_while_nothing_watched_is_gone() {
    let mut rig = Rig::new().await;
    rig.stop().await;
    map(&rig, "old", &[&map(&rig, "owner", &[]).await]).await;
    rig.delete(&path("owner"), json!({})).await;
    map(&rig, "new", &[&map(&rig, "owner", &[]).await]).await;
    rig.start();
    rig.goes(&path("old")).await;
    assert!(!rig.get(&path("new")).await.is_null());
}

#[tokio::test]
async fn in_the_foreground_an_owner_goes_last_even_in_a_circle() {
    let rig = Rig::new().await;
    let top = map(&rig, "top", &[]).await;
    map(&rig, "bottom", &[&map(&rig, "middle", &[&top]).await]).await;
    rig.merge(&path("bottom"), json!({"metadata": {"finalizers": ["a.test/hold"]}})).await;
    rig.delete(&path("top"), json!({"propagationPolicy": "Foreground"})).await;
    rig.until(&path("bottom"), Value::is_deleting).await;
    rig.settle().await;
    assert!(rig.get(&path("top")).await.is_deleting() && rig.get(&path("middle")).await.is_deleting());
    rig.merge(&path("bottom"), json!({"metadata": {"finalizers": null}})).await;
    rig.goes(&path("top")).await;
    assert!(rig.get(&path("middle")).await.is_null());

    let second = map(&rig, "second", &[&map(&rig, "first", &[]).await]).await;
    rig.merge(&path("first"), json!({"metadata": {"ownerReferences": [reference(&second)]}})).await;
    rig.delete(&path("first"), json!({"propagationPolicy": "Foreground"})).await;
    rig.goes(&path("first")).await;
    rig.goes(&path("second")).await;
}

#[tokio::test]
async fn orphans_stay_even_those_of_a_kind_that_is_a_moment_old() {
    let rig = Rig::new().await;
    rig.settle().await;
    let owner = map(&rig, "owner", &[]).await;
    map(&rig, "child", &[&owner]).await;
    rig.define_widgets().await;
    rig.post(WIDGETS, widget(json!({"name": "child", "ownerReferences": [reference(&owner)]}))).await;
    rig.delete(&path("owner"), json!({"propagationPolicy": "Orphan"})).await;
    rig.goes(&path("owner")).await;
    rig.settle().await;
    for path in [path("child"), format!("{WIDGETS}/child")] {
        let child = rig.get(&path).await;
        assert!(child.name() == "child" && child["metadata"]["ownerReferences"].is_null(), "{path}: {child}");
    }
}
