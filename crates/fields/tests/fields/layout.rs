//! How lists and maps merge.

use minke_fields::{Layout, ListType, Patch, Struct};
use serde_json::json;

#[test]
fn a_built_in_kind_merges_by_the_table() {
    let spec = Layout::of(Struct::Pod).field("spec");
    let ports = spec.field("containers").item().field("ports");
    assert_eq!((ports.list_type(), ports.merge_key()), (ListType::Map, Some("containerPort")));
    let keys: Vec<_> = ports.keys().map(|key| (key, ports.item().field(key).default())).collect();
    assert_eq!(keys, [("containerPort", Some(json!(0))), ("protocol", Some(json!("TCP")))]);
    assert_eq!(spec.field("volumes").patch(), Patch { merges: true, retains_keys: true, replaces: false });
    assert_eq!(spec.field("tolerations").list_type(), ListType::Atomic);
    assert_eq!(Layout::of(Struct::ObjectMeta).field("finalizers").list_type(), ListType::Set);

    let selector = spec.field("nodeSelector");
    assert!(selector.is_atomic() && selector.allows("any") && !selector.declares("any"));
    assert!(!spec.is_atomic() && !spec.allows("any") && spec.declares("hostname"));
}

#[test]
fn a_field_overrules_its_type_on_being_atomic() {
    assert!(Layout::of(Struct::ObjectReference).is_atomic());
    assert!(!Layout::of(Struct::PersistentVolumeSpec).field("claimRef").is_atomic());
    assert!(Layout::of(Struct::ControllerRevision).field("data").is_atomic());
}

#[test]
fn a_custom_kind_merges_by_its_schema() {
    let schema = json!({"properties": {
        "ports": {
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            "items": {"properties": {"name": {"default": "main"}}},
        },
        "rooms": {"additionalProperties": {"x-kubernetes-map-type": "atomic"}},
        "inner": {"x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
    }});
    let root = Layout::custom(&schema);
    let ports = root.field("ports");
    assert_eq!((ports.list_type(), ports.keys().collect()), (ListType::Map, vec!["name"]));
    assert_eq!(ports.item().field("name").default(), Some(json!("main")));
    assert!(root.field("rooms").field("any").is_atomic() && !root.field("rooms").is_atomic());
    for resource in [root, root.field("inner")] {
        assert_eq!(resource.field("metadata").field("finalizers").list_type(), ListType::Set);
    }
    assert!(root.field("inner").allows("any") && !root.allows("any"));
}
