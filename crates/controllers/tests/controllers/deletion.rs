use futures_util::future::join_all;
use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{DEFINITIONS, MAPS, NAMESPACES, Rig, WIDGETS, pod, reference, widget};

#[tokio::test]
async fn a_namespace_loses_its_pods_and_then_the_rest_and_says_what_holds_it() {
    let rig = Rig::new().await;
    rig.define_widgets().await;
    let (space, widgets) = (format!("{NAMESPACES}/n"), "/apis/a.test/v1/namespaces/n/widgets");
    rig.post(NAMESPACES, json!({"metadata": {"name": "n"}})).await;
    rig.appears(&format!("{space}/serviceaccounts/default")).await;
    rig.post(&format!("{space}/pods"), pod("p", json!({"nodeName": "a"}))).await;
    rig.post(widgets, widget(json!({"name": "w", "finalizers": ["a.test/hold"]}))).await;
    let secrets = format!("{space}/secrets");
    join_all((0..260).map(|index| rig.post(&secrets, json!({"metadata": {"name": format!("s{index}")}})))).await;

    rig.delete(&space, json!({})).await;
    let says = |space: &Value, kind, text| space.condition(kind)["message"].text().ends_with(text);
    rig.until(&space, |space| says(space, "NamespaceContentRemaining", ": pods. has 1 resource instances")).await;
    assert!(!rig.get(&format!("{widgets}/w")).await.is_deleting());
    rig.delete(&format!("{space}/pods/p"), json!({"gracePeriodSeconds": 0})).await;
    rig.until(&space, |space| says(space, "NamespaceFinalizersRemaining", ": a.test/hold in 1 resource instances"))
        .await;
    rig.merge(&format!("{widgets}/w"), json!({"metadata": {"finalizers": null}})).await;
    rig.goes(&space).await;
    for resource in ["secrets", "configmaps", "serviceaccounts"] {
        assert!(rig.get(&format!("{space}/{resource}")).await["items"].items().is_empty(), "{resource}");
    }
}

#[tokio::test]
async fn what_is_left_in_a_namespace_that_has_gone_is_removed() {
    let mut rig = Rig::new().await;
    rig.stop().await;
    let space = format!("{NAMESPACES}/n");
    rig.post(NAMESPACES, json!({"metadata": {"name": "n"}})).await;
    rig.post(&format!("{space}/configmaps"), json!({"metadata": {"name": "stray"}})).await;
    rig.delete(&space, json!({})).await;
    let mut namespace = rig.get(&space).await;
    namespace["spec"] = json!({});
    rig.client.put(&format!("{space}/finalize"), &namespace).await.unwrap();
    assert!(rig.get(&space).await.is_null() && !rig.get(&format!("{space}/configmaps/stray")).await.is_null());
    rig.start();
    rig.goes(&format!("{space}/configmaps/stray")).await;
}

#[tokio::test]
async fn a_definition_goes_after_its_objects_and_what_they_own_follows() {
    let rig = Rig::new().await;
    rig.define_widgets().await;
    let (definition, held) = (format!("{DEFINITIONS}/widgets.a.test"), format!("{WIDGETS}/held"));
    let owner = rig.post(WIDGETS, widget(json!({"name": "held", "finalizers": ["a.test/hold"]}))).await;
    rig.post(MAPS, json!({"metadata": {"name": "owned", "ownerReferences": [reference(&owner)]}})).await;
    rig.settle().await;
    rig.delete(&definition, json!({})).await;
    rig.until(&held, Value::is_deleting).await;
    rig.merge(&held, json!({"metadata": {"finalizers": null}})).await;
    rig.goes(&definition).await;
    rig.goes(&format!("{MAPS}/owned")).await;

    rig.define_widgets().await;
    rig.post(WIDGETS, widget(json!({"name": "hidden"}))).await;
    let mut versions = rig.get(&definition).await["spec"]["versions"].take();
    versions[0]["served"] = false.into();
    rig.merge(&definition, json!({"spec": {"versions": versions}})).await;
    rig.delete(&definition, json!({})).await;
    rig.goes(&definition).await;
    rig.define_widgets().await;
    assert_eq!(rig.get(WIDGETS).await["items"], json!([]));
}
