//! What the differential test cannot see of custom resources.

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::Rig;

#[test]
fn a_deprecated_version_warns_its_readers_and_writers_once() {
    let rig = Rig::new();
    let version = json!({
        "name": "v1", "served": true, "storage": true, "deprecated": true, "deprecationWarning": "old",
        "schema": {"openAPIV3Schema": {"type": "object"}},
    });
    let names = json!({"plural": "toys", "kind": "Toy"});
    let spec = json!({"group": "minke.test", "scope": "Cluster", "names": names, "versions": [version]});
    let definition = json!({"metadata": {"name": "toys.minke.test"}, "spec": spec});
    rig.admin.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    let toy = json!({"apiVersion": "minke.test/v1", "kind": "Toy", "metadata": {"name": "a"}}).to_string();
    for (method, body) in [("POST", &*toy), ("GET", ""), ("DELETE", "")] {
        let answer = rig.send(method, "/apis/minke.test/v1/toys", &[], body);
        let warnings = answer.headers.iter().filter(|(name, _)| name == "warning").map(|(_, text)| text);
        assert_eq!(Vec::from_iter(warnings), [r#"299 - "old""#], "{method}");
    }
}

#[test]
fn fields_are_selected_in_the_version_that_is_asked_for() {
    let rig = Rig::new();
    let version = |name: &str, field: &str| {
        json!({
            "name": name, "served": true, "storage": name == "v1", "selectableFields": [{"jsonPath": format!(".{field}")}],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {field: {"type": "string"}}}},
        })
    };
    let client = json!({"service": {"namespace": "default", "name": "absent"}});
    let spec = json!({
        "group": "minke.test", "scope": "Cluster", "names": {"plural": "toys", "kind": "Toy"},
        "versions": [version("v1", "colour"), version("v2", "hue")],
        "conversion": {"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}},
    });
    let definition = json!({"metadata": {"name": "toys.minke.test"}, "spec": spec});
    rig.admin.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    for (name, colour) in [("a", "blue"), ("b", "red"), ("c", "blue"), ("d", "red"), ("e", "blue")] {
        let toy = json!({"apiVersion": "minke.test/v1", "kind": "Toy", "metadata": {"name": name}, "colour": colour});
        rig.admin.call("POST", "/apis/minke.test/v1/toys", &toy);
    }
    let page = |rest: &str| {
        let list =
            rig.admin.find(&format!("/apis/minke.test/v1/toys?fieldSelector=colour=red&limit=1&continue={rest}"));
        (
            String::from_iter(list["items"].items().iter().map(Value::name)),
            list["metadata"]["continue"].text().to_owned(),
        )
    };
    let (first, rest) = page("");
    assert_eq!((&*first, page(&rest)), ("b", ("d".into(), String::new())));

    // Only the webhook could tell which of them have a hue.
    for query in ["", "&watch=true&timeoutSeconds=5"] {
        let answer = rig.send("GET", &format!("/apis/minke.test/v2/toys?fieldSelector=hue=red{query}"), &[], "");
        assert!(answer.text().contains("conversion webhook for minke.test/v1"), "{}", answer.text());
    }
}
