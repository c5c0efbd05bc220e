//! Static pods that the kubelet started.
//!
//! It derives their uids from its own data structures, so no other program can work them out from a manifest. But each
//! sandbox says when the kubelet read the manifest, and a file that has not changed since then is what it read.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use minke_cri::PodSandbox;

use crate::actions::Listed;
use crate::layout::{PODS, RECORD, entries, is_file_name};
use crate::pod::PodExt;
use crate::requests::{HASH_ANNOTATION, container_hash, sandbox_labels};
use crate::{Node, SEEN_ANNOTATION, SOURCE_ANNOTATION};

/// In an adopted pod's directory: the uid that minke would have given it.
const ALIAS: &str = "minke-alias";

impl Node {
    /// The uid that the kubelet gave to the pod in this manifest, if the node has anything left of it. It blocks.
    ///
    /// Once given, the answer holds for as long as that pod exists, whatever is done to the file.
    pub fn kubelets_uid(&self, pod: &Pod, manifest: &Path) -> Option<String> {
        let pods = self.context.config.root_dir.join(PODS);
        let is_alias = |directory: &Path| fs::read(directory.join(ALIAS)).is_ok_and(|uid| uid == pod.uid().as_bytes());
        if let Some(directory) = entries(&pods).find(|directory| is_alias(directory)) {
            return directory.file_name()?.to_str().map(str::to_owned);
        }
        let changed = last_change(manifest)?;
        let roster = self.context.roster();
        let (uid, _) = roster.unclaimed.iter().find(|(uid, listed)| {
            let is_kubelets = || *uid != pod.uid() && is_file_name(uid) && !pods.join(uid).join(RECORD).exists();
            listed.sandboxes.iter().any(|it| was_read_since(it, pod, changed))
                && has_images(listed, pod)
                && is_kubelets()
        })?;
        if let Err(error) = fs::write(pods.join(uid).join(ALIAS), pod.uid()) {
            tracing::warn!("static pod {} will restart with the node: cannot note its uid: {error}", pod.name());
        }
        Some(uid.clone())
    }
}

/// Of the file, or of the link that leads to it. Nobody can set this time, as one can that of a modification.
fn last_change(file: &Path) -> Option<Timestamp> {
    let time = |found: fs::Metadata| Timestamp::new(found.ctime(), found.ctime_nsec().try_into().ok()?).ok();
    Some(time(fs::metadata(file).ok()?)?.max(time(fs::symlink_metadata(file).ok()?)?))
}

fn was_read_since(sandbox: &PodSandbox, pod: &Pod, changed: Timestamp) -> bool {
    let annotation = |key| sandbox.annotations.get(key).map(String::as_str);
    let mut labels = sandbox_labels(pod).into_iter().filter(|(_, value)| value != pod.uid());
    annotation(SOURCE_ANNOTATION) == Some("file")
        && annotation(SEEN_ANNOTATION).and_then(|seen| seen.parse().ok()).is_some_and(|seen: Timestamp| changed <= seen)
        && labels.all(|(key, value)| sandbox.labels.get(&key) == Some(&value))
}

fn has_images(listed: &Listed, pod: &Pod) -> bool {
    let hashes = Vec::from_iter(pod.containers().map(|it| container_hash(&it.name, it.image.as_deref().unwrap_or(""))));
    listed.containers.iter().all(|row| row.annotations.get(HASH_ANNOTATION).is_some_and(|hash| hashes.contains(hash)))
}
