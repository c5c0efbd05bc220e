//! What a definition serves, and what its schema does to objects.

use std::sync::Arc;

use minke_extensions::accept_names;
use minke_model::Json;
use serde_json::{Value, json};

use crate::world::{define, kinds, version, write};

#[test]
fn served_versions_come_best_first_and_deprecated_ones_point_to_a_better() {
    let mut versions =
        ["v1alpha1", "v1", "v3", "v2beta1", "v2"].map(|it| version(it, json!({"type": "string", "description": it})));
    versions[2]["served"] = json!(false);
    [0, 3, 4].iter().for_each(|index| versions[*index]["deprecated"] = json!(true));
    versions[3]["deprecationWarning"] = json!("mind");
    let kinds = kinds(&define(&versions, Value::Null).0);
    let expected = [
        ("v2", Some("a.test/v2 Toy is deprecated")),
        ("v1", None),
        ("v2beta1", Some("mind")),
        ("v1alpha1", Some("a.test/v1alpha1 Toy is deprecated; use a.test/v1 Toy")),
    ];
    assert_eq!(kinds.iter().map(|kind| (&*kind.version, kind.warning.as_deref())).collect::<Vec<_>>(), expected);
    let schema = kinds[0].schema.as_ref().unwrap();
    assert_eq!(schema.described()["properties"]["spec"]["description"], "v2");
    assert_eq!(schema["properties"]["spec"], json!({"type": "string"}));
}

#[test]
fn a_definition_is_served_once_all_its_names_have_been_free() {
    let (first, _) = define(&[version("v1", json!({"type": "string"}))], Value::Null);
    let taken: Vec<_> = kinds(&first).into_iter().map(Arc::new).collect();
    let mut second = json!({"spec": first["spec"]});
    second["spec"]["names"] = json!({"plural": "dolls", "singular": "doll", "kind": "Toy", "listKind": "DollList"});
    let mut settle = |short_names: Value, others| {
        second["spec"]["names"].put("shortNames", short_names);
        accept_names(&mut second, others);
        let served = kinds(&second).first().map(|kind| kind.short_names.join(","));
        (second.condition("NamesAccepted")["reason"].text().to_owned(), served)
    };
    assert_eq!(settle(json!(["d"]), &taken), ("KindConflict".into(), None));
    assert_eq!(settle(json!(["d"]), &[]), ("NoConflicts".into(), Some("d".into())));
    assert_eq!(settle(json!(["e", "toy"]), &taken).1, Some("d".into()));
}

#[test]
fn unknown_fields_and_nulls_go_and_defaults_come() {
    let schema = json!({"type": "object", "properties": {
        "gone": {"type": "string"},
        "kept": {"type": "string", "nullable": true, "default": "a"},
        "filled": {"type": "object", "default": {}, "properties": {"n": {"type": "integer", "default": 1}}},
        "list": {"type": "array", "items": {"type": "integer", "default": 2}},
        "free": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"strict": {"type": "object"}}},
    }});
    let free = json!({"any": {"thing": null}, "strict": {"unknown": 1}});
    let spec = json!({"gone": null, "kept": null, "filled": null, "list": [null, 1e3], "free": free, "unknown": 1});
    let stored =
        json!({"kept": null, "filled": {"n": 1}, "list": [2, 1000], "free": {"any": {"thing": null}, "strict": {}}});
    assert_eq!(write(&schema, spec, None), (stored, vec![]));
}

#[test]
fn an_update_answers_only_for_what_it_changes() {
    let item = json!({"type": "object", "required": ["k"], "properties": {"k": {"type": "string"}, "n": {"type": "integer", "maximum": 1}}});
    let plain = json!({"type": "array", "items": item});
    let keyed =
        json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]});
    let (old, new) = (json!([{"k": "a", "n": 5}]), json!([{"k": "b", "n": 1}, {"k": "a", "n": 5}]));
    let fault = ["spec[1].n: Invalid value: 5: spec[1].n in body should be less than or equal to 1"];
    assert_eq!(write(&keyed, new.clone(), None).1, fault);
    assert_eq!(write(&keyed, new.clone(), Some(old.clone())).1, [""; 0]);
    assert_eq!(write(&plain, new, Some(old.clone())).1, fault);
    assert_eq!(write(&plain, old.clone(), Some(old)).1, [""; 0]);
}

#[test]
fn a_hopeless_object_gets_a_short_answer() {
    let set = json!({"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}});
    let spec = json!({"k".repeat(500_000): (0..50_000).collect::<Vec<_>>()});
    let (_, said) = write(&json!({"type": "object", "additionalProperties": set}), spec, None);
    assert!(said.len() == 100 && said.iter().all(|fault| fault.len() < 1000));
}

#[test]
fn defaults_stop_growing_an_object_that_is_too_large_to_store() {
    let item = json!({"type": "object", "properties": {"a": {"type": "string", "default": "x".repeat(1000)}}});
    let schema = json!({"type": "array", "items": item});
    let filled = |count| write(&schema, vec![json!({}); count].into(), None).0;
    assert!(filled(1500).items().iter().all(|item| item["a"].is_string()));
    let limit = minke_store::MAX_OBJECT_BYTES;
    assert!((limit..2 * limit).contains(&filled(20_000).to_string().len()));
}
