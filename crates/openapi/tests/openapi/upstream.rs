//! Holds the documents to kube-apiserver's, and to kubectl.

use minke_model::Json;
use minke_testbed::{Upstream, wait_until};
use serde_json::{Value, json};

use crate::{all_paths, gadget_schema, kinds_with, kubectl, read, schemas};

#[test]
#[ignore = "needs kube-apiserver; scripts/test-cluster runs it"]
fn openapi_says_what_upstreams_does_and_kubectl_reads_it() {
    let upstream = Upstream::start();
    define_gadgets(&upstream);
    let mut kinds = kinds_with(gadget_schema());
    // Upstream leaves that group to an add-on.
    kinds.retain(|kind| kind.group != "metrics.k8s.io");
    let mut differences = Vec::new();
    for path in all_paths(&kinds) {
        let (ours, theirs) = (read(&path, &kinds), fetch(&upstream, &path));
        // Each of our documents has the types that deletes and patches need, whether or not it has those.
        let is_spare = |name: &str| name.contains(".meta.v1.") && schemas(&theirs).get(name).is_none();
        for (name, schema) in schemas(&ours).entries().filter(|(name, _)| !is_spare(name)) {
            let (ours, theirs) = (essence(schema, name), essence(&schemas(&theirs)[name], name));
            differences.extend((ours != theirs).then(|| format!("{path} {name}:\n{ours}\n{theirs}")));
        }
        let [ours, theirs] = [&ours, &theirs].map(operations);
        differences.extend(ours.iter().filter(|each| !theirs.contains(each)).map(|each| format!("only ours: {each}")));
        differences
            .extend(theirs.iter().filter(|each| !ours.contains(each)).map(|each| format!("only theirs: {each}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    kubectl::check(&upstream, &kinds);
}

fn fetch(upstream: &Upstream, path: &str) -> Value {
    serde_json::from_slice(&upstream.call("GET", path, &[], b"").1).unwrap_or_default()
}

fn define_gadgets(upstream: &Upstream) {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": gadget_schema()}});
    let names = json!({"kind": "Gadget", "plural": "gadgets"});
    let spec = json!({"group": "tools.example.com", "names": names, "scope": "Namespaced", "versions": [version]});
    let definition = json!({"metadata": {"name": "gadgets.tools.example.com"}, "spec": spec}).to_string();
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let (code, answer) = upstream.call("POST", path, &["Content-Type: application/json"], definition.as_bytes());
    assert_eq!(code, 201, "{}", String::from_utf8_lossy(&answer));
    for path in ["/openapi/v3/apis/tools.example.com/v1", "/openapi/v2"] {
        wait_until(path, || schemas(&fetch(upstream, path)).get("com.example.tools.v1.Gadget").is_some());
    }
}

/// A schema without its words, and without what only spells out what would hold anyway.
fn essence(schema: &Value, name: &str) -> Value {
    let mut schema = schema.clone();
    // A reference alone may or may not be wrapped.
    if let [only] = schema["allOf"].items() {
        schema.put("$ref", only["$ref"].clone());
        schema.remove("allOf");
    }
    schema.as_object_mut().into_iter().for_each(|keywords| {
        keywords.retain(|keyword, value| match keyword.as_str() {
            "description" | "x-kubernetes-unions" => false,
            "x-kubernetes-list-type" => value != "atomic",
            "x-kubernetes-group-version-kind" => !name.ends_with(".DeleteOptions"),
            "default" => *value != json!({}),
            _ => true,
        });
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("properties", Value::Object(all)) => all.values_mut().for_each(|each| *each = essence(each, name)),
                ("items" | "additionalProperties", each) => {
                    *each = essence(each, name);
                    each.remove("default");
                }
                ("required" | "oneOf", Value::Array(all)) => all.sort_by_key(Value::to_string),
                _ => {}
            }
        }
    });
    schema
}

/// What clients look at in each operation on objects.
fn operations(document: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for (path, item) in
        document["paths"].entries().filter(|(path, _)| !path.contains("/watch/") && !path.ends_with("/log"))
    {
        for (method, operation) in item.entries() {
            let (action, kind) =
                (operation["x-kubernetes-action"].text(), &operation["x-kubernetes-group-version-kind"]);
            if ["", "connect"].contains(&action) {
                continue;
            }
            let mut media_types: Vec<_> = operation["requestBody"]["content"].entries().map(|(name, _)| name).collect();
            media_types.extend(operation["consumes"].texts());
            media_types.retain(|name| name.contains("patch"));
            media_types.sort_unstable();
            let parameters = || [operation, item].into_iter().flat_map(|holder| holder["parameters"].items());
            let takes = |name| parameters().any(|parameter| parameter["name"] == name);
            // Upstream leaves out a dry run that custom resources do have.
            let options = [takes("dryRun") || action == "deletecollection", takes("fieldValidation")];
            all.push(format!(
                "{method} {path} {action} {kind} {} {media_types:?} {options:?}",
                operation["operationId"]
            ));
        }
    }
    all
}
