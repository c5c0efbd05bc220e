//! CSI volumes that need more after they are mounted: those that can grow, and those that are published again.
//!
//! A node may not watch a claim, so this is the one thing about volumes that is done by the clock.

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Volume;
use tokio::time::timeout;

use super::csi::{self, Subject};
use super::{describe, expansion, find, is_external, lock};
use crate::Backing;
use crate::context::PodContext;
use crate::pod::PodExt;

/// Returns once no volume of the pod needs it.
pub(crate) async fn tend(context: PodContext) {
    let volumes = crate::volumes::in_use(&context.pod).into_iter().filter(|volume| is_external(volume));
    join_all(volumes.map(|volume| keep(&context, volume))).await;
}

async fn keep(context: &PodContext, volume: &Volume) {
    let held = &context.external;
    let (root, uid) = (&context.node.config.root_dir, context.pod.uid());
    if find(&context.paths, volume).is_some_and(|place| place.publication(root, uid).is_none()) {
        return;
    }
    // Of one that was adopted this is not known, so it is looked at at once.
    let mut is_needed = lock(&held.needs_tending).get(&volume.name).copied();
    while is_needed != Some(false) {
        if is_needed.is_some() {
            let _ = timeout(context.node.config.volume_check_period, held.pod_changed.notified()).await;
        }
        is_needed = Box::pin(look_at(context, volume)).await.or(Some(true));
    }
}

/// Returns whether it needs another look. `None` if the API or the driver is away, which harms no running pod.
async fn look_at(context: &PodContext, volume: &Volume) -> Option<bool> {
    let found = describe(context, volume, true).await.ok()?.ok()?;
    let Backing::Csi(source) = &found.backing else { return Some(false) };
    find(&context.paths, volume)?;
    let policy = csi::policy(context, source).await.ok()?;
    let (wants_republishing, is_growing) = (policy.wants_republishing, found.size.shown_bytes < found.size.bytes);
    let warn = |reason, step: &str, error: String| {
        context.warn(None, reason, format!("{step} failed for volume {:?} : {error}", volume.name));
    };
    let shared = context.node.storage.ledger.join(context.pod.uid(), source.id.unique_name());
    // One that was adopted is listed only while the Node's status has it, which a Node that is made anew does not.
    if policy.needs_attachment && !source.is_inline {
        context.node.storage.ledger.report(&shared);
    }
    let subject = Subject::new(context, (volume, &found, source), policy, shared).await;
    let subject = subject.map_err(|error| match (wants_republishing, is_growing) {
        (true, _) => warn("FailedMount", "MountVolume.SetUp", error),
        (_, true) => warn("VolumeResizeFailed", "NodeExpandVolume", error),
        _ => {}
    });
    let subject = subject.ok()?;
    if wants_republishing && let Err(error) = subject.publish(false).await {
        warn("FailedMount", "MountVolume.SetUp", error);
    }
    if let Err(error) = expansion::grow(&subject).await {
        warn("VolumeResizeFailed", "NodeExpandVolume", error);
    }
    Some(subject.needs_tending())
}
