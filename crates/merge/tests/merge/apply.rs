use minke_fields::Layout;
use minke_merge::Writer;
use minke_model::Json;
use serde_json::{Value, json};

use crate::{aged, apply, labelled, letters, named, owners, pod, update, writer};

fn containers(list: Value) -> Value {
    pod(json!({"spec": {"containers": list}}))
}

#[test]
fn a_conflict_names_each_owner_and_field_and_force_takes_them() {
    let live = update("u", &Value::Null, labelled(json!({"x": "1"})));
    let live = apply("a", &live, &containers(json!([{"name": "c", "image": "1"}]))).unwrap();
    let one = apply("b", &live, &labelled(json!({"x": "2"}))).unwrap_err();
    assert_eq!(one.message, r#"Apply failed with 1 conflict: conflict with "u" using v1: .metadata.labels.x"#);

    let mut config = containers(json!([{"name": "c", "image": "2"}]));
    config["metadata"]["labels"] = json!({"x": "2"});
    let two = apply("b", &live, &config).unwrap_err();
    let image = r#".spec.containers[name="c"].image"#;
    let rest = "conflicts with \"u\" using v1:\n- .metadata.labels.x";
    assert_eq!(two.message, format!("Apply failed with 2 conflicts: conflicts with \"a\":\n- {image}\n{rest}"));
    let cause = json!({"reason": "FieldManagerConflict", "message": "conflict with \"a\"", "field": image});
    assert_eq!((two.code, &two.details["causes"][0]), (409, &cause));

    let forced = minke_merge::apply(&writer("b"), &live, &config, true).unwrap();
    assert_eq!(forced["spec"]["containers"][0]["image"], "2");
    assert_eq!(owners(&forced)["a"]["f:spec"]["f:containers"][r#"k:{"name":"c"}"#], json!({".": {}, "f:name": {}}));
}

#[test]
fn a_shared_field_goes_with_its_last_owner() {
    let mut live = Value::Null;
    let steps = [
        ("a", json!({"x": "1", "y": "1"}), json!({"x": "1", "y": "1"})),
        ("b", json!({"x": "1"}), json!({"x": "1", "y": "1"})),
        ("a", json!({"z": "1"}), json!({"x": "1", "z": "1"})),
        ("b", json!({"z": "1"}), json!({"z": "1"})),
    ];
    for (manager, labels, wanted) in steps {
        live = apply(manager, &live, &labelled(labels)).unwrap();
        assert_eq!(live["metadata"]["labels"], wanted);
    }
    let live = apply("b", &apply("a", &live, &pod(json!({}))).unwrap(), &pod(json!({}))).unwrap();
    assert_eq!(live["metadata"], json!({"name": "p"}));
}

#[test]
fn items_take_the_configurations_order_around_those_of_others() {
    for (there, applied, wanted) in
        [("abc", "d", "abcd"), ("axb", "ba", "xba"), ("axb", "cab", "caxb"), ("axb", "acb", "axcb")]
    {
        let live = apply("a", &Value::Null, &containers(named(there))).unwrap();
        assert_eq!(letters(&apply("b", &live, &containers(named(applied))).unwrap()["spec"]["containers"]), wanted);
    }
}

#[test]
fn an_emptied_struct_goes_unless_it_is_applied_empty() {
    let context = |fields| pod(json!({"spec": {"securityContext": fields}}));
    let live = apply("a", &Value::Null, &context(json!({"runAsUser": 1}))).unwrap();
    assert_eq!(apply("a", &live, &context(json!({}))).unwrap()["spec"]["securityContext"], json!({}));
    assert_eq!(apply("a", &live, &pod(json!({}))).unwrap()["spec"]["securityContext"], Value::Null);
}

#[test]
fn what_is_atomic_has_one_owner_even_if_it_was_not_when_it_was_written() {
    let write = |manager, map_type: &str, live: &Value, key: &str| {
        let map = json!({"additionalProperties": {"type": "string"}, "x-kubernetes-map-type": map_type});
        let schema = json!({"properties": {"map": map}});
        let config = json!({"apiVersion": "v1", "kind": "Thing", "map": {key: "1"}});
        minke_merge::apply(&Writer { layout: Layout::custom(&schema), ..writer(manager) }, live, &config, false)
    };
    let live = write("a", "granular", &Value::Null, "x").unwrap();
    assert_eq!(write("b", "granular", &live, "y").unwrap()["map"], json!({"x": "1", "y": "1"}));
    assert_eq!(write("b", "atomic", &live, "y").unwrap_err().details["causes"][0]["field"], ".map");
}

#[test]
fn an_untracked_objects_fields_are_not_free_for_the_taking() {
    let refusal = apply("a", &labelled(json!({"x": "1"})), &labelled(json!({"x": "2"}))).unwrap_err();
    assert!(refusal.message.contains("\"before-first-apply\""));
}

#[test]
fn kubectl_takes_over_what_is_still_as_client_side_apply_left_it() {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let mut first = labelled(json!({"x": "1", "y": "1"}));
    first["metadata"]["annotations"] = json!({LAST_APPLIED: first.to_string()});
    let live = update("edit", &update("client", &Value::Null, first), labelled(json!({"y": "2"})));

    let config = labelled(json!({"x": "3"}));
    let taken = apply("kubectl", &live, &config).unwrap();
    assert_eq!(taken["metadata"]["annotations"][LAST_APPLIED], format!("{config}\n"));
    let mut odd = labelled(json!({"x": "<&>"}));
    odd["metadata"]["annotations"] = Value::Null;
    let noted = apply("kubectl", &live, &odd).unwrap()["metadata"]["annotations"][LAST_APPLIED].take();
    assert!(
        noted.as_str().is_some_and(|it| it.contains(r"\u003c\u0026\u003e") && !it.contains("annotations")),
        "{noted}"
    );
    assert!(apply("other", &live, &config).is_err());
    let refusal = apply("kubectl", &live, &labelled(json!({"x": "3", "y": "3"}))).unwrap_err();
    assert!(refusal.message.ends_with(r#"1 conflict: conflict with "edit" using v1: .metadata.labels.y"#));
}

#[test]
fn the_time_moves_only_with_a_value() {
    let live = aged(apply("a", &Value::Null, &labelled(json!({"x": "1"}))).unwrap());
    assert_eq!(apply("a", &live, &labelled(json!({"x": "1"}))).unwrap(), live);
    let changed = apply("a", &live, &labelled(json!({"x": "2"}))).unwrap();
    assert_ne!(changed["metadata"]["managedFields"], live["metadata"]["managedFields"]);
}

#[test]
fn a_configuration_that_cannot_be_owned_is_refused() {
    let cases = [
        (containers(named("aa")), 500, r#".spec.containers: duplicate entries for key [name="a"]"#),
        (containers(json!([{"name": "a", "x": 1}])), 500, r#".spec.containers[name="a"].x: field not declared"#),
        (containers(json!([null])), 500, ".spec.containers: item 0"),
        (pod(json!({"spec": {"hostname": 1}})), 500, "hostname"),
        (pod(json!({"metadata": {"managedFields": []}})), 400, "managedFields"),
        (json!({"apiVersion": "v2", "kind": "Pod"}), 400, "v2"),
    ];
    for (config, code, words) in cases {
        let refusal = apply("a", &Value::Null, &config).unwrap_err();
        assert!(refusal.code == code && refusal.message.contains(words), "{refusal:?}");
    }
    assert!(
        owners(&apply("a", &Value::Null, &pod(json!({"status": {"phase": "x"}}))).unwrap()).entries().next().is_none()
    );
}
