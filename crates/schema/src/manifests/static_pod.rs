//! Reads the manifest of a static pod: one Pod that needs nothing from an API server.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, Volume};
use serde_json::Value;

use super::kinds::{self, Treatment};
use super::reader::{admit_pod, check_object, identify};
use super::{Manifest, Problem, Problems, parse_document};
use crate::field_path::{At, FieldError, collect};
use crate::fields::Struct;
use minke_model::formats::data_key;

/// The one Pod in `bytes`: defaulted, valid, and with a namespace. Messages call the file `name`.
///
/// It has the name that was written, a UID only if one was written, and no service account or node name. A reference
/// to a Secret, a ConfigMap or any other API object is an error.
pub fn parse_static_pod(name: &str, bytes: &[u8]) -> Result<Manifest<Pod>, Problems> {
    let Some(Manifest { object, origin }) = parse_document(name, bytes)? else {
        let cause = "the file is empty; a static manifest holds one Pod".into();
        return Err([Problem { file: name.into(), cause, ..Problem::default() }].into_iter().collect());
    };
    read(object)
        .map(|object| Manifest { object, origin: origin.clone() })
        .map_err(|errors| errors.iter().map(|error| origin.problem(&error.path, &error.cause)).collect())
}

fn read(mut value: Value) -> Result<Pod, Vec<FieldError>> {
    let uid = value["metadata"]["uid"].as_str().filter(|uid| !uid.is_empty()).map(String::from);
    let mut is_pod = false;
    let mut errors = collect(|at| match kinds::classify(&value, at) {
        Some(Treatment::Read(kind)) if kind.fields == Struct::Pod => {
            is_pod = true;
            check_object(&mut value, kind, at);
        }
        Some(_) => at.field("kind").error(format_args!("a static manifest holds one Pod, not a {}", value["kind"])),
        None => {}
    });
    if !is_pod {
        return Err(errors);
    }
    // A generated name would make another pod at each reading.
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("generateName");
    }
    identify(&mut value);
    let mut pod = Pod::default();
    let later = collect(|at| match serde_json::from_value(value) {
        Ok(written) => pod = admit(written, uid, at),
        Err(_) => at.error("is not a well-formed Pod"),
    });
    let later: Vec<_> = later.into_iter().filter(|error| !errors.iter().any(|e| e.explains(&error.path))).collect();
    errors.extend(later);
    if errors.is_empty() { Ok(pod) } else { Err(errors) }
}

fn admit(mut pod: Pod, uid: Option<String>, at: &At) -> Pod {
    // It becomes the name of a directory.
    if let Some(Err(requirement)) = uid.as_deref().map(data_key) {
        at.field("metadata.uid").error(requirement);
    }
    pod.spec.iter().for_each(|spec| refuse_references(spec, &at.field("spec")));
    admit_pod(&mut pod, at);
    pod.metadata.uid = uid;
    if let Some(spec) = &mut pod.spec {
        (spec.service_account, spec.service_account_name) = (None, None);
    }
    pod
}

fn refuse(used: bool, what: &str, at: At) {
    at.require(!used, format_args!("a static pod runs without an API server, so it cannot use {what}"));
}

fn refuse_references(spec: &PodSpec, at: &At) {
    for (field, name) in [("serviceAccountName", &spec.service_account_name), ("serviceAccount", &spec.service_account)]
    {
        refuse(name.as_ref().is_some_and(|name| !name.is_empty()), "a service account", at.field(field));
    }
    at.each("imagePullSecrets", &spec.image_pull_secrets).for_each(|(_, at)| refuse(true, "a Secret", at));
    at.each("resourceClaims", &spec.resource_claims).for_each(|(_, at)| refuse(true, "a ResourceClaim", at));
    at.each("volumes", &spec.volumes).for_each(|(volume, at)| refuse_in_volume(volume, &at));
    let containers = at.each("initContainers", &spec.init_containers).chain(at.each_of("containers", &spec.containers));
    containers.for_each(|(container, at)| refuse_in_environment(container, &at));
}

fn refuse_in_environment(container: &Container, at: &At) {
    for (source, at) in at.each("envFrom", &container.env_from) {
        refuse(source.config_map_ref.is_some(), "a ConfigMap", at.field("configMapRef"));
        refuse(source.secret_ref.is_some(), "a Secret", at.field("secretRef"));
    }
    for (variable, at) in at.each("env", &container.env) {
        if let Some((source, at)) = at.set("valueFrom", &variable.value_from) {
            refuse(source.config_map_key_ref.is_some(), "a ConfigMap", at.field("configMapKeyRef"));
            refuse(source.secret_key_ref.is_some(), "a Secret", at.field("secretKeyRef"));
        }
    }
}

fn refuse_in_volume(volume: &Volume, at: &At) {
    refuse(volume.config_map.is_some(), "a ConfigMap", at.field("configMap"));
    refuse(volume.secret.is_some(), "a Secret", at.field("secret"));
    refuse(volume.persistent_volume_claim.is_some(), "a volume claim", at.field("persistentVolumeClaim"));
    refuse(volume.ephemeral.is_some(), "a volume claim", at.field("ephemeral"));
    refuse(volume.csi.is_some(), "a CSIDriver", at.field("csi"));
    let Some((projected, at)) = at.set("projected", &volume.projected) else { return };
    for (source, at) in at.each("sources", &projected.sources) {
        refuse(source.config_map.is_some(), "a ConfigMap", at.field("configMap"));
        refuse(source.secret.is_some(), "a Secret", at.field("secret"));
        refuse(source.service_account_token.is_some(), "a service account", at.field("serviceAccountToken"));
        refuse(source.cluster_trust_bundle.is_some(), "a ClusterTrustBundle", at.field("clusterTrustBundle"));
        refuse(source.pod_certificate.is_some(), "a pod certificate", at.field("podCertificate"));
    }
}
