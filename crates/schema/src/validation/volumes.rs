//! A pod's volumes.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::formats::{dns_label, dns_subdomain};
use minke_model::{At, Json};
use serde_json::Value;

use super::checks::{Checks, descending, needs_one, only_one, those_set};
use super::{files, labels, storage};

/// In the order in which upstream looks for them.
const SOURCES: [&str; 30] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
    "image",
];

pub(super) type Volumes<'a> = BTreeMap<&'a str, &'a Value>;

/// Returns those that can be mounted, by name. For upstream, that leaves out any with a fault.
pub(super) fn volumes<'a>(spec: &At<'a>, pod_name: &str) -> Volumes<'a> {
    let claim_of = |volume: &Value| format!("{pod_name}-{}", volume["name"].text());
    let is_claimed = |volume: &Value| !pod_name.is_empty() && !volume["ephemeral"].is_null();
    let own_claims: BTreeSet<_> =
        spec["volumes"].items().iter().filter(|each| is_claimed(each)).map(claim_of).collect();
    let mut usable = Volumes::new();
    for volume in spec.each("volumes") {
        let (faults_before, name) = (volume.fault_count(), volume.field("name"));
        volume.field("name").needs(dns_label);
        if usable.contains_key(name.text()) {
            name.duplicate();
        }
        source(&volume, !pod_name.is_empty());
        if is_claimed(&volume) && dns_subdomain(&claim_of(&volume)).is_err() {
            name.invalid("must make a claim's name, after the pod's name and a dash");
        }
        if volume.is_exact() || volume.fault_count() == faults_before {
            usable.insert(name.value.text(), volume.value);
        }
        if own_claims.contains(volume["persistentVolumeClaim"]["claimName"].text()) {
            volume.field("persistentVolumeClaim").field("claimName").invalid("is made for an ephemeral volume");
        }
    }
    usable
}

fn source(volume: &At, is_pod: bool) {
    let set = those_set(volume, &SOURCES);
    let Some((&name, extras)) = set.split_first() else { return volume.required(needs_one(&SOURCES)) };
    for &extra in extras {
        let upstreams = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            other => other,
        };
        volume.reported_at(&volume.field(upstreams)).forbidden(only_one(&set));
    }
    let source = volume.field(name);
    match name {
        "emptyDir" if source["sizeLimit"].text().starts_with('-') => {
            source.field("sizeLimit").unwanted("must not be negative")
        }
        "configMap" => files::of_object(&source, "name"),
        "secret" => files::of_object(&source, "secretName"),
        "downwardAPI" => files::of_pod(&source),
        "projected" => files::projected(&source),
        "persistentVolumeClaim" => _ = source.field("claimName").require(),
        "gitRepo" => {
            source.field("repository").require();
            source.field("directory").may_be(descending);
        }
        "image" => {
            // A template may leave it to whatever makes its pods.
            if is_pod {
                source.field("reference").require();
            }
            source.field("pullPolicy").needs_one_of(&["Always", "IfNotPresent", "Never"]);
        }
        "csi" => inline_driver(&source),
        "ephemeral" => claim_template(&source.field("volumeClaimTemplate")),
        "gcePersistentDisk" => storage::storage_source(name, &source.reported_at(&volume.field("persistentDisk"))),
        _ => storage::storage_source(name, &source),
    }
}

fn inline_driver(source: &At) {
    let driver = source.field("driver");
    driver.require();
    driver.at_most_bytes(63);
    driver.conforms(|name| dns_subdomain(&name.to_ascii_lowercase()));
    source.set("nodePublishSecretRef").inspect(|secret| secret.field("name").needs(dns_subdomain));
}

/// Its `spec` is left to the API, which knows claims.
fn claim_template(template: &At) {
    if !template.require() {
        return;
    }
    let metadata = template.field("metadata");
    for (name, _) in metadata.entries() {
        match name {
            "labels" => labels::labels(&metadata.field(name)),
            "annotations" => labels::annotations(&metadata.field(name)),
            _ => metadata.field(name).unwanted("cannot be set in a claim's template"),
        }
    }
}
