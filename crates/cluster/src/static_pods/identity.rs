//! Turns a manifest into a pod of this node, with a name and a uid that every reading agrees on.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Toleration};
use minke_node::{SEEN_ANNOTATION, SOURCE_ANNOTATION, Surroundings, Treatment};
use minke_schema::{Manifest, Problems, parse_document, parse_static_pod, parse_static_pod_loosely};
use sha2::{Digest, Sha256};

pub(crate) const HASH_ANNOTATION: &str = "kubernetes.io/config.hash";
const MAX_NAME_BYTES: usize = 253;

/// The error has the file, the line, the field and the cause.
pub(super) fn read(file: &str, bytes: &[u8], node_name: &str) -> Result<Pod, String> {
    let manifest = parse_static_pod(file, bytes).map_err(explain)?;
    // A version that the node would reject must not displace one that runs.
    let findings = minke_node::findings(&manifest.object, Surroundings::Cluster);
    if let Some(refused) = findings.iter().find(|finding| finding.treatment == Treatment::Refuse) {
        return Err(manifest.origin.problem(&refused.field, &refused.cause).to_string());
    }
    identified(manifest, file, bytes, node_name)
}

/// What the kubelet would make of a manifest that [`read`] refuses.
pub(super) fn read_loosely(file: &str, bytes: &[u8], node_name: &str) -> Option<Pod> {
    identified(parse_static_pod_loosely(file, bytes).ok()?, file, bytes, node_name).ok()
}

fn explain(problems: Problems) -> String {
    problems.to_string().lines().collect::<Vec<_>>().join("; ")
}

fn identified(manifest: Manifest<Pod>, file: &str, bytes: &[u8], node_name: &str) -> Result<Pod, String> {
    let mut pod = manifest.object;
    let name = format!("{}-{node_name}", pod.metadata.name.take().unwrap_or_default());
    if name.len() > MAX_NAME_BYTES {
        return Err(manifest.origin.problem("metadata.name", "is too long once the node's name is added").to_string());
    }
    // Of what was written, so that neither a comment nor a newer minke's defaults make it another pod.
    let written = parse_document(file, bytes).map_err(explain)?.map(|document| document.object).unwrap_or_default();
    let hash = hex::encode(&Sha256::digest(format!("{node_name} {written}"))[..16]);

    pod.metadata.name = Some(name);
    pod.metadata.uid.get_or_insert_with(|| hash.clone());
    // Its mirror's says nothing of it.
    pod.metadata.generation = None;
    let marks = [(SOURCE_ANNOTATION.into(), "file".into()), (HASH_ANNOTATION.into(), hash)];
    pod.metadata.annotations.get_or_insert_default().extend(marks);
    let spec = pod.spec.get_or_insert_default();
    spec.node_name = Some(node_name.into());
    let any_eviction =
        Toleration { operator: Some("Exists".into()), effect: Some("NoExecute".into()), ..Default::default() };
    let tolerations = spec.tolerations.get_or_insert_default();
    if !tolerations.contains(&any_eviction) {
        tolerations.push(any_eviction);
    }
    Ok(pod)
}

pub(super) fn hash_of(pod: &Pod) -> Option<&String> {
    pod.metadata.annotations.as_ref()?.get(HASH_ANNOTATION)
}

/// The kubelet's hash of a pod is its uid.
pub(super) fn rename(pod: &mut Pod, uid: &str) {
    pod.metadata.uid = Some(uid.into());
    pod.metadata.annotations.get_or_insert_default().insert(HASH_ANNOTATION.into(), uid.into());
}

pub(super) fn stamped(mut pod: Pod) -> Pod {
    pod.metadata.annotations.get_or_insert_default().insert(SEEN_ANNOTATION.into(), Timestamp::now().to_string());
    pod
}

#[cfg(test)]
mod tests {
    /// With another uid, an upgrade would restart every static pod.
    #[test]
    fn the_uid_is_the_one_that_earlier_builds_gave() {
        let text = "{kind: Pod, apiVersion: v1, metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}";
        let pod = super::read("a.yaml", format!("# A comment.\n{text}").as_bytes(), "node").unwrap();
        assert_eq!(pod.metadata.uid.unwrap(), "f2ee0bcbeb90c5e2ec5ec8e54b1759f3");
    }
}
