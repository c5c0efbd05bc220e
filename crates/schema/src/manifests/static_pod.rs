//! Reads the manifest of a static pod: one Pod that needs nothing from an API server.

use k8s_openapi::api::core::v1::Pod;
use minke_model::At;
use minke_model::formats::data_key;
use serde_json::Value;

use super::admit::admit;
use super::kinds::{self, Treatment};
use super::reader::{check_object, identify};
use super::{Manifest, Problem, Problems, parse_document};
use crate::field_path::{FieldError, collect};
use crate::fields::Struct;
use crate::validation::{Checks, containers};

/// The one Pod in `bytes`: defaulted, valid, and with a namespace. Messages call the file `name`.
///
/// It has the name that was written, a UID only if one was written, and no service account or node name. A reference
/// to a Secret, a ConfigMap or any other API object is an error.
pub fn parse_static_pod(name: &str, bytes: &[u8]) -> Result<Manifest<Pod>, Problems> {
    parse(name, bytes, true)
}

/// The same, but it drops the fields that it cannot read, as the kubelet does with unknown ones.
pub fn parse_static_pod_loosely(name: &str, bytes: &[u8]) -> Result<Manifest<Pod>, Problems> {
    parse(name, bytes, false)
}

fn parse(name: &str, bytes: &[u8], is_strict: bool) -> Result<Manifest<Pod>, Problems> {
    let Some(Manifest { object, origin }) = parse_document(name, bytes)? else {
        let cause = "the file is empty; a static manifest holds one Pod".into();
        return Err([Problem { file: name.into(), cause, ..Problem::default() }].into_iter().collect());
    };
    read(object, is_strict)
        .map(|object| Manifest { object, origin: origin.clone() })
        .map_err(|errors| errors.iter().map(|error| origin.problem(&error.path, &error.cause)).collect())
}

fn read(mut value: Value, is_strict: bool) -> Result<Pod, Vec<FieldError>> {
    let uid = value["metadata"]["uid"].as_str().filter(|uid| !uid.is_empty()).map(String::from);
    let mut is_pod = false;
    let mut errors = collect(|at| match kinds::classify(&value, at) {
        Some(Treatment::Read(kind)) if kind.fields == Struct::Pod => {
            is_pod = true;
            check_object(&mut value, kind, at);
        }
        Some(_) => at.field("kind").wrong(format_args!("a static manifest holds one Pod, not a {}", value["kind"])),
        None => {}
    });
    if !is_pod {
        return Err(errors);
    }
    errors.retain(|_| is_strict);
    // A generated name would make another pod at each reading.
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("generateName");
    }
    identify(&mut value);
    let mut later = collect(|root| {
        // It becomes the name of a directory.
        if let Some(Err(requirement)) = uid.as_deref().map(data_key) {
            root.field("metadata.uid").wrong(requirement);
        }
        refuse_references(&root.holding(&value).field("spec"));
    });
    let (mut pod, invalid) = admit::<Pod>(Struct::Pod, value);
    later.extend(invalid);
    later.retain(|error| !errors.iter().any(|earlier| earlier.explains(&error.path)));
    errors.extend(later);
    pod.metadata.uid = uid;
    if let Some(spec) = &mut pod.spec {
        (spec.service_account, spec.service_account_name) = (None, None);
    }
    if errors.is_empty() { Ok(pod) } else { Err(errors) }
}

/// The fields that name an object of the API, and what each names.
const REFERENCES: [(&str, &str); 14] = [
    ("serviceAccountName", "a service account"),
    ("serviceAccount", "a service account"),
    ("serviceAccountToken", "a service account"),
    ("configMap", "a ConfigMap"),
    ("configMapRef", "a ConfigMap"),
    ("configMapKeyRef", "a ConfigMap"),
    ("secret", "a Secret"),
    ("secretRef", "a Secret"),
    ("secretKeyRef", "a Secret"),
    ("persistentVolumeClaim", "a volume claim"),
    ("ephemeral", "a volume claim"),
    ("csi", "a CSIDriver"),
    ("clusterTrustBundle", "a ClusterTrustBundle"),
    ("podCertificate", "a pod certificate"),
];

fn refuse_references(spec: &At) {
    let refuse =
        |at: At, what| at.wrong(format_args!("a static pod runs without an API server, so it cannot use {what}"));
    spec.each("imagePullSecrets").for_each(|at| refuse(at, "a Secret"));
    spec.each("resourceClaims").for_each(|at| refuse(at, "a ResourceClaim"));
    let volumes = spec.each("volumes").flat_map(|volume| volume.field("projected").each("sources").chain([volume]));
    let sources = containers(spec).flat_map(|container| {
        container.each("envFrom").chain(container.each("env").map(|variable| variable.field("valueFrom")))
    });
    for owner in [spec.clone()].into_iter().chain(volumes).chain(sources) {
        for (name, what) in REFERENCES {
            owner.set(name).into_iter().filter(|at| !at.is_blank()).for_each(|at| refuse(at, what));
        }
    }
}
