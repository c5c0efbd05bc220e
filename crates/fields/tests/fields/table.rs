//! What can be checked of the table without kube-apiserver.

use k8s_openapi::api::core::v1::Pod;
use minke_fields::{ListType, Struct, Type};

use crate::samples::{Filling, kinds, normalized, sample};

/// The node takes a field that the table has for one that it will see.
#[test]
fn a_typed_pod_keeps_every_field_of_the_table() {
    let pod = normalized(Struct::Pod, sample(Struct::Pod, Filling::Distinct));
    let typed: Pod = serde_json::from_value(pod.clone()).unwrap();
    assert!(serde_json::to_value(typed).unwrap() == pod);
}

#[test]
fn each_kind_is_found_by_its_names() {
    for of in kinds() {
        assert_eq!(Struct::of(of.api_version().unwrap(), of.name()), Some(of));
    }
    assert_eq!(Struct::of("events.k8s.io/v1", "Event"), Some(Struct::EventsV1Event));
    assert_eq!(Struct::of("example.com/v1", "DeleteOptions"), Some(Struct::DeleteOptions));
    assert_eq!([Struct::of("v1", "PodSpec"), Struct::of("", "PodSpec"), Struct::of("apps/v1", "Pod")], [None; 3]);
}

#[test]
fn a_lists_keys_are_fields_of_its_items() {
    let lists: Vec<_> =
        Struct::all().flat_map(Struct::fields).filter(|each| each.list_type() == ListType::Map).collect();
    assert!(lists.len() > 50);
    for list in lists {
        let Type::Object(item) = list.kind else { panic!("{} has keys, but no fields", list.name()) };
        assert!(list.keys().all(|key| item.field(key).is_some()), "{}", list.name());
    }
}
