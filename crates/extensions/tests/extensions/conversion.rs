//! Custom resources in several versions.

use minke_model::Json;
use serde_json::{Value, json};

use crate::mock::{Mock, patch};
use crate::world::{World, define, hook, kinds, version};

const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// v1 counts metres, and v2 centimetres.
fn answer(path: &str, request: &Value) -> Value {
    if path == "admit" {
        return patch(
            json!([{"op": "test", "path": "/spec", "value": 300}, {"op": "add", "path": "/spec", "value": 500}]),
        );
    }
    let mut response = json!({"result": {"status": "Success"}, "convertedObjects": request["objects"]});
    for object in response.items_mut("convertedObjects") {
        let size = object["spec"].as_i64().unwrap();
        object["spec"] = json!(if object["apiVersion"] == "a.test/v1" { size * 100 } else { size / 100 });
        object["apiVersion"] = request["desiredAPIVersion"].clone();
        object["metadata"]["labels"] = json!({"converted": "yes"});
        object["metadata"]["finalizers"] = json!(["a.test/mine"]);
        match path {
            "rename" => object["metadata"]["name"] = json!("b"),
            "stay" => object["apiVersion"] = json!("a.test/v1"),
            "mislabel" => object["metadata"]["labels"] = json!({"a b": ""}),
            _ => {}
        }
    }
    match path {
        "lose" => response["convertedObjects"] = json!([]),
        "fail" => response["result"] = json!({"status": "Failure", "message": "too big"}),
        _ => {}
    }
    response
}

fn toy(version: &str, size: i64) -> Value {
    json!({"apiVersion": format!("a.test/{version}"), "kind": "Toy", "metadata": {"name": "a"}, "spec": size})
}

async fn install(world: &World, client: Option<Value>) -> Value {
    let webhook = client.map(|client| json!({"clientConfig": client, "conversionReviewVersions": ["v1"]}));
    let conversion = webhook.map(|webhook| json!({"strategy": "Webhook", "webhook": webhook}));
    let (definition, said) = define(&["v1", "v2"].map(|it| version(it, json!({"type": "integer"}))), conversion.into());
    assert_eq!(said, [""; 0]);
    world.put(DEFINITIONS, definition.clone()).await;
    definition
}

#[tokio::test]
async fn a_webhook_converts_what_needs_it_and_changes_no_metadata_but_labels() {
    let (world, mock) = (World::new(), Mock::start(answer).await);
    let convert = async |client| {
        install(&world, client).await;
        let mut objects = [toy("v1", 2), toy("v2", 7), toy("v1", 3)];
        world.webhooks.convert("toys.a.test", &mut objects, "a.test/v2").await.map(|()| objects)
    };
    assert_eq!(convert(None).await, Ok([toy("v2", 2), toy("v2", 7), toy("v2", 3)]));
    let objects = convert(Some(mock.client("convert"))).await.unwrap();
    assert_eq!(objects.each_ref().map(|object| &object["spec"]), [200, 7, 300]);
    assert_eq!(objects[0]["metadata"], json!({"name": "a", "labels": {"converted": "yes"}}));
    assert_eq!(mock.paths(), ["convert"]);

    for (path, why) in
        [("rename", "name"), ("stay", "not a Toy"), ("mislabel", "labels"), ("lose", "0 "), ("fail", "too big")]
    {
        let status = convert(Some(mock.client(path))).await.unwrap_err();
        let cause = status.message.strip_prefix("conversion webhook for a.test/v1, Kind=Toy failed: ");
        assert!(status.code == 500 && cause.is_some_and(|cause| cause.contains(why)), "{status}");
    }
}

#[tokio::test]
async fn admission_in_another_version_converts_there_and_back() {
    let (world, mock) = (World::new(), Mock::start(answer).await);
    let kinds = kinds(&install(&world, Some(mock.client("convert"))).await);
    let rules = json!([{"operations": ["*"], "apiGroups": ["a.test"], "apiVersions": ["v2"], "resources": ["toys"]}]);
    world.hooks("mutating", &[hook(mock.client("admit"), json!({"rules": rules}))]).await;
    let object = world.create(&kinds[1], toy("v1", 3)).await.unwrap();
    assert_eq!([&object["apiVersion"], &object["spec"]], [&json!("a.test/v1"), &json!(5)]);
    assert_eq!(mock.paths(), ["convert", "admit", "convert"]);
}
