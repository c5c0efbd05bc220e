use minke_merge::{json_patch, strategic_patch};
use serde_json::{Value, json};

use crate::{layout, letters, named};

fn operated(mut object: Value, patch: Value) -> Result<Value, u16> {
    json_patch(&mut object, &patch).map(|()| object).map_err(|status| status.code)
}

/// Of a pod's spec.
fn merged(spec: Value, patch: Value) -> Result<Value, u16> {
    let mut object = json!({"spec": spec});
    let result = strategic_patch(layout(), &mut object, &json!({"spec": patch}));
    result.map(|()| object["spec"].take()).map_err(|status| status.code)
}

#[test]
fn a_json_patch_takes_upstreams_liberties() {
    let cases = [
        (json!({"op": "replace", "path": "/b", "value": 1}), Ok(json!({"a": [1, 2], "b": 1}))),
        (json!({"op": "test", "path": "/b", "value": null}), Ok(json!({"a": [1, 2]}))),
        (json!({"op": "add", "path": "/a/-1", "value": 3}), Ok(json!({"a": [1, 2, 3]}))),
        (json!({"op": "remove", "path": "/a/-2"}), Ok(json!({"a": [2]}))),
        (json!({"op": "remove", "path": "/a/-3"}), Err(422)),
        (json!({"op": "remove", "path": "/b"}), Err(422)),
        (json!({"op": "replace", "path": "/b/c", "value": 1}), Err(422)),
        (json!({"op": "test", "path": "/a/0", "value": 2}), Err(422)),
        (json!({"op": "invent", "path": "/a"}), Err(422)),
        (json!(1), Err(400)),
    ];
    for (operation, wanted) in cases {
        assert_eq!(operated(json!({"a": [1, 2]}), json!([operation])), wanted, "{operation}");
    }
}

#[test]
fn a_json_patch_cannot_blow_an_object_up_or_work_without_end() {
    let repeated = |times, operations: &[Value]| operations.iter().cycle().take(times).cloned().collect::<Value>();
    let test = [json!({"op": "test", "path": "/a", "value": 1})];
    assert!(operated(json!({"a": 1}), repeated(10_000, &test)).is_ok());
    assert_eq!(operated(json!({"a": 1}), repeated(10_001, &test)), Err(413));

    let double = [json!({"op": "copy", "from": "/a", "path": "/a/-"})];
    assert_eq!(operated(json!({"a": ["x".repeat(100)]}), repeated(60, &double)), Err(422));
    let sink = [
        json!({"op": "add", "path": "/b", "value": {}}),
        json!({"op": "move", "from": "/a", "path": "/b/a"}),
        json!({"op": "move", "from": "/b", "path": "/a"}),
    ];
    assert!(operated(json!({"a": 1}), repeated(300, &sink)).is_ok());
    assert_eq!(operated(json!({"a": 1}), repeated(600, &sink)), Err(422));
    let shift = [json!({"op": "remove", "path": "/a/0"})];
    assert_eq!(operated(json!({"a": vec![0; 100_000]}), repeated(10_000, &shift)), Err(413));
}

#[test]
fn a_strategic_patch_orders_items_as_upstream_does() {
    // What is there, what the patch names, what it deletes, its order if any, and the result.
    let cases = [
        ("abc", "d", "", "", "dabc"),
        ("abc", "cd", "", "", "abcd"),
        ("abc", "ca", "", "", "bca"),
        ("abc", "", "", "cba", "cba"),
        ("axb", "c", "", "abc", "axbc"),
        ("abx", "c", "", "ac", "acbx"),
        ("abx", "c", "b", "ac", "axc"),
    ];
    for (there, changed, deleted, order, wanted) in cases {
        let deletions = deleted.chars().map(|name| json!({"name": name, "$patch": "delete"}));
        let changes: Value = named(changed).as_array().unwrap().iter().cloned().chain(deletions).collect();
        let mut patch = json!({"containers": changes});
        if !order.is_empty() {
            patch["$setElementOrder/containers"] = named(order);
        }
        let spec = merged(json!({"containers": named(there)}), patch.clone()).unwrap();
        assert_eq!(letters(&spec["containers"]), wanted, "{patch}");
    }
}

#[test]
fn a_strategic_patch_follows_its_directives() {
    let spec =
        json!({"nodeSelector": {"a": "1"}, "volumes": [{"name": "v", "emptyDir": {}}], "tolerations": [{"key": "a"}]});
    let cases = [
        ("nodeSelector", json!({"b": "2"}), Ok(json!({"a": "1", "b": "2"}))),
        ("nodeSelector", json!({"$patch": "replace", "b": "2"}), Ok(json!({"b": "2"}))),
        ("nodeSelector", json!({"$patch": "delete"}), Ok(json!({}))),
        ("nodeSelector", json!(null), Ok(json!(null))),
        ("nodeSelector", json!({"$patch": "invent"}), Err(500)),
        ("overhead", json!({"cpu": "1", "memory": null}), Ok(json!({"cpu": "1"}))),
        ("tolerations", json!([{"key": "b"}]), Ok(json!([{"key": "b"}]))),
        ("volumes", json!([{"name": "w"}, {"$patch": "replace"}]), Ok(named("w"))),
        (
            "volumes",
            json!([{"name": "v", "nfs": {}, "$retainKeys": ["name", "nfs"]}]),
            Ok(json!([{"name": "v", "nfs": {}}])),
        ),
        ("volumes", json!([{"name": "v", "nfs": {}, "$retainKeys": ["name"]}]), Err(400)),
        ("volumes", json!([{"nfs": {}}]), Err(500)),
    ];
    for (field, change, wanted) in cases {
        assert_eq!(merged(spec.clone(), json!({field: change})).map(|mut spec| spec[field].take()), wanted, "{change}");
    }

    let mut object = json!({"metadata": {"finalizers": ["a", "b"]}});
    let patch = json!({"metadata": {"finalizers": ["b", "c"], "$deleteFromPrimitiveList/finalizers": ["a"]}});
    strategic_patch(layout(), &mut object, &patch).unwrap();
    assert_eq!(object, json!({"metadata": {"finalizers": ["b", "c"]}}));
}

#[test]
fn a_strategic_patch_can_be_large_but_cannot_visit_a_large_list_again_and_again() {
    let variables: Value = (0..10_000).map(|index| json!({"name": index.to_string()})).collect();
    let spec = json!({"containers": [{"name": "a", "env": variables}]});
    assert_eq!(merged(spec.clone(), spec.clone()).as_ref(), Ok(&spec));
    let again = vec![json!({"name": "a", "env": [{"name": "0"}]}); 10_000];
    assert_eq!(merged(spec, json!({"containers": again})), Err(413));
}
