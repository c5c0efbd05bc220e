//! Holds the table, and all that goes by it, to kube-apiserver.
//!
//! To write the table afresh: `UPDATE_FIELD_TABLE=1 scripts/test-cluster reference the_table`.

use std::fs;

use minke_fields::{Struct, from_protobuf};
use minke_model::Json;
use minke_testbed::Upstream;
use serde_json::{Value, json};

use crate::generator::{Schemas, generate};
use crate::samples::{Filling, normalized, sample};

const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/table.txt");
const PROTOBUF: &str = "Accept: application/vnd.kubernetes.protobuf";

/// Where upstream's defaults, conversions and controllers change an object: parts of a kind's name and a path.
const REWRITTEN: [(&str, &str); 16] = [
    ("", " .metadata.managedFields: None"),
    ("", " .metadata.resourceVersion:"),
    ("", ".serviceAccount:"),
    ("APIService", ".status"),
    ("AutoscalingV1", ".metadata.annotations"),
    ("CustomResourceDefinition", ".status"),
    ("DaemonSet", ".metadata.annotations"),
    ("FlowSchema", ".status"),
    ("Job", " .metadata.labels"),
    ("Namespace", ".metadata.labels"),
    ("Node", ".spec.podCIDRs"),
    ("Pod", ".status.podIPs"),
    ("ReplicationController", " .metadata.labels"),
    ("Secret", ".data"),
    ("Secret", ".stringData"),
    ("ServiceCIDR", ".status"),
];

#[test]
#[ignore = "needs kube-apiserver; scripts/test-cluster runs it"]
fn the_table_and_its_decoders_agree_with_upstream() {
    let upstream = Upstream::start();
    let index = get(&upstream, "/openapi/v3");
    let is_group_version =
        |path: &&str| *path == "api/v1" || path.starts_with("apis/") && path.matches('/').count() == 2;
    let prefixes: Vec<_> = index["paths"].entries().map(|(path, _)| path).filter(is_group_version).collect();
    let generated = table(&upstream, &prefixes);
    if std::env::var_os("UPDATE_FIELD_TABLE").is_some() {
        return fs::write(TABLE, generated).unwrap();
    }
    assert!(include_str!("../../table.txt") == generated, "{TABLE} is out of date; run this with UPDATE_FIELD_TABLE=1");

    let (mut compared, mut differences) = (0, Vec::new());
    for prefix in prefixes {
        for resource in get(&upstream, &format!("/{prefix}"))["resources"].items() {
            if resource["verbs"].texts().any(|verb| verb == "deletecollection") || resource["name"] == "namespaces" {
                compared += 1;
                for filling in [Filling::Distinct, Filling::Zeros] {
                    differences.extend(check_decoders(&upstream, prefix, resource, filling));
                }
            }
        }
    }
    assert!(differences.is_empty() && compared > 50, "in {compared} kinds:\n{}", differences.join("\n"));
}

fn get(upstream: &Upstream, path: &str) -> Value {
    let (code, body) = upstream.call("GET", path, &[], b"");
    assert_eq!(code, 200, "{path}: {}", String::from_utf8_lossy(&body));
    serde_json::from_slice(&body).unwrap()
}

fn table(upstream: &Upstream, prefixes: &[&str]) -> String {
    let mut schemas = Schemas::new();
    for prefix in prefixes {
        let document = get(upstream, &format!("/openapi/v3/{prefix}"));
        schemas.extend(document["components"]["schemas"].as_object().unwrap().clone());
    }
    generate(&Upstream::tool("kube-apiserver"), &schemas)
}

/// An object that has every field is not valid, so it is put straight into etcd. Upstream then decodes it, gives it
/// defaults, and encodes it both ways.
fn check_decoders(upstream: &Upstream, prefix: &str, resource: &Value, filling: Filling) -> Vec<String> {
    let (api_version, plural) = (prefix.split_once('/').unwrap().1, resource["name"].text());
    let of = Struct::of(api_version, resource["kind"].text()).unwrap();
    let mut given = sample(of, filling);
    let name = format!("{}-{filling:?}", api_version.replace('/', "-")).to_lowercase();
    // One kind is enough to show all of the metadata, and the server would act on some of it.
    if of != Struct::ConfigMap {
        given.put("metadata", json!({}));
    }
    given.at("metadata").put("name", name.as_str().into());
    let (scope, folder) = if resource["namespaced"] == true { ("/namespaces/samples", "/samples") } else { ("", "") };
    upstream.store(&format!("/registry/{}{folder}/{name}", stored_as(plural)), given.to_string().as_bytes());

    let path = format!("/{prefix}{scope}/{plural}/{name}");
    // The same version in both forms, though a controller may be writing to it.
    let (served, decoded) = loop {
        let served = get(upstream, &path);
        let decoded = from_protobuf(&upstream.call("GET", &path, &[PROTOBUF], b"").1).unwrap();
        if decoded["metadata"]["resourceVersion"] == served["metadata"]["resourceVersion"] {
            break (served, decoded);
        }
    };
    let differences = |what: &str, ours: Value| {
        let mut found = Vec::new();
        compare(&format!("{of:?} {filling:?} {what} "), &normalized(of, ours), &served, &mut found);
        // Only JSON names the kind of a nested object.
        found.retain(|line| !["apiVersion", "kind"].iter().any(|name| line.contains(&format!("Templates[].{name}:"))));
        found
    };
    let mut found = [differences("from protobuf", decoded), differences("normalized again", served.clone())].concat();
    if filling == Filling::Distinct {
        let is_rewritten =
            |line: &String| REWRITTEN.iter().any(|(kind, path)| line.starts_with(kind) && line.contains(path));
        found.extend(differences("normalized", given).into_iter().filter(|line| !is_rewritten(line)));
    }
    found
}

fn stored_as(plural: &str) -> &str {
    match plural {
        "apiservices" => "apiregistration.k8s.io/apiservices",
        "customresourcedefinitions" => "apiextensions.k8s.io/customresourcedefinitions",
        "endpoints" => "services/endpoints",
        "ingresses" => "ingress",
        "nodes" => "minions",
        "replicationcontrollers" => "controllers",
        "services" => "services/specs",
        _ => plural,
    }
}

fn compare(path: &str, ours: &Value, theirs: &Value, found: &mut Vec<String>) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for name in ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name))) {
                match (ours.get(name), theirs.get(name)) {
                    (Some(ours), Some(theirs)) => compare(&format!("{path}.{name}"), ours, theirs, found),
                    (ours, theirs) => found.push(format!("{path}.{name}: {ours:?}, but upstream has {theirs:?}")),
                }
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).for_each(|(ours, theirs)| compare(&format!("{path}[]"), ours, theirs, found));
        }
        _ => found.extend((ours != theirs).then(|| format!("{path}: {ours}, but upstream has {theirs}"))),
    }
}
