//! What the differential test cannot see of custom resources.

use serde_json::json;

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
