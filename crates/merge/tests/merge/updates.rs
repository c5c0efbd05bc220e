use minke_merge::{Writer, keep_times, record_scale, record_update};
use minke_model::Json;
use serde_json::{Value, json};

use crate::{aged, labelled, owners, pod, update, writer};

fn created() -> Value {
    aged(update("a", &Value::Null, labelled(json!({"x": "1", "y": "1"}))))
}

#[test]
fn a_creator_owns_what_it_adds_but_for_names_and_status() {
    let port = json!({"containerPort": 80});
    let object =
        pod(json!({"spec": {"containers": [{"name": "c", "args": ["x"], "ports": [port]}]}, "status": {"phase": "x"}}));
    let ports = json!({".": {}, r#"k:{"containerPort":80,"protocol":"TCP"}"#: {".": {}, "f:containerPort": {}}});
    let container = json!({".": {}, "f:args": {}, "f:name": {}, "f:ports": ports});
    let wanted = json!({"a": {"f:spec": {"f:containers": {r#"k:{"name":"c"}"#: container}}}});
    assert_eq!(owners(&update("a", &Value::Null, object)), wanted);
}

#[test]
fn an_update_takes_what_it_changes_and_frees_what_it_removes() {
    let object = update("b", &created(), json!({"metadata": {"labels": {"x": "2", "y": null}}}));
    let labels = |fields| json!({"f:metadata": {"f:labels": fields}});
    assert_eq!(owners(&object), json!({"a": labels(json!({})), "b": labels(json!({"f:x": {}}))}));
    assert_eq!(object["metadata"]["managedFields"][0]["time"], "2020-01-01T00:00:00Z");
    assert_eq!(update("b", &created(), labelled(json!({"x": "1"}))), created());
}

#[test]
fn a_client_can_clear_or_replace_the_entries_but_not_lose_them_by_accident() {
    let with = |entries| update("b", &created(), json!({"metadata": {"managedFields": entries}}));
    for entries in [json!(null), json!([{"manager": "x"}])] {
        assert_eq!(with(entries), created());
    }
    for entries in [json!([]), json!([{}])] {
        let cleared = with(entries);
        assert_eq!(owners(&update("b", &cleared, labelled(json!({"z": "1"})))), json!({}));
    }
    let mut entries = created()["metadata"]["managedFields"].take();
    entries[0]["manager"] = "renamed".into();
    assert_eq!(with(entries.clone())["metadata"]["managedFields"], entries);

    let mut through_status = with(entries);
    record_update(&Writer { subresource: "status", ..writer("b") }, &created(), &mut through_status);
    assert_eq!(through_status, created());
}

#[test]
fn the_oldest_of_too_many_updaters_are_merged() {
    let write = |object, name: char| update(&name.to_string(), &aged(object), labelled(json!({name: "1"})));
    let owners = owners(&('b'..='l').fold(created(), write));
    assert_eq!(owners.entries().count(), 10);
    let merged = json!({".": {}, "f:x": {}, "f:y": {}, "f:b": {}, "f:c": {}});
    assert_eq!(owners["ancient-changes"]["f:metadata"]["f:labels"], merged);
}

#[test]
fn scaling_takes_the_replicas() {
    let mut object = update("a", &Value::Null, json!({"spec": {"size": 1, "other": 1}}));
    record_scale("b", "v1", ".spec.size", &mut object);
    assert_eq!(owners(&object), json!({"a": {"f:spec": {".": {}, "f:other": {}}}, "b": {"f:spec": {"f:size": {}}}}));
    assert_eq!(object["metadata"]["managedFields"][1]["subresource"], "scale");
}

#[test]
fn a_change_that_is_undone_moves_no_time() {
    let mut changed = update("a", &created(), labelled(json!({"x": "2"})));
    keep_times(&created(), &mut changed);
    assert_ne!(changed["metadata"]["managedFields"], created()["metadata"]["managedFields"]);
    changed["metadata"]["labels"]["x"] = "1".into();
    keep_times(&created(), &mut changed);
    assert_eq!(changed, created());
}
