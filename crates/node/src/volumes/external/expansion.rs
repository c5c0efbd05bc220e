//! The node's part in growing a CSI volume, once its controller has done its own.

use minke_csi::Code;
use minke_csi::protocol::{Capability, EXPAND, ExpandRequest};

use super::csi::{Subject, secrets};
use super::{claim_of, is_only_read, publication};
use crate::objects::ask;
use crate::{Expansion, Severity};

/// An error is one that another try may mend. The pod is warned of any other, and goes on with the old size.
pub(super) async fn grow(subject: &Subject<'_>) -> Result<(), String> {
    let Subject { context, volume, found, source, .. } = *subject;
    let (size, claim) = (&found.size, claim_of(&context.pod, volume, true));
    let Some(claim) = claim.filter(|_| subject.capabilities.has(Capability::Expand)) else { return Ok(()) };
    let own_bytes = *subject.shared.turn().await.bytes.get_or_insert(size.shown_bytes);
    let is_first = size.is_nodes_turn && size.shown_bytes < size.bytes;
    let follows_another = size.is_for_each_node && size.bytes <= size.shown_bytes && own_bytes < size.bytes;
    if !is_first && !follows_another {
        return Ok(());
    }
    let about = |outcome: &str| format!("MountVolume.NodeExpandVolume {outcome} for volume {:?}", found.name);
    if is_only_read(&context.pod, volume) {
        context.warn(None, "FileSystemResizeFailed", about("failed") + " : requested read-only file system");
        return Ok(());
    }
    let note = async |step: Expansion<'_>| match is_first {
        true => (ask(context.node.objects.note_expansion(&context.pod, &claim, step)).await)
            .map_err(|error| format!("cannot update the status of the claim {:?}: {error}", claim.name)),
        false => Ok(()),
    };
    let request = ExpandRequest {
        volume_id: source.id.handle.clone(),
        volume_path: publication(context, found).target().to_string_lossy().into(),
        required_bytes: Some(size.bytes),
        staging_path: subject.staging_path(),
        capability: Some(subject.capability()),
        secrets: secrets(context, &source.expand_secret).await?,
    };
    note(Expansion::Began).await?;
    let driver = subject.driver.clone();
    let call = subject.shared.in_turn(|mut turn| async move {
        let outcome = driver.call(EXPAND, &request).await;
        turn.bytes = request.required_bytes.filter(|_| outcome.is_ok()).or(turn.bytes);
        Ok(outcome)
    });
    let Err(error) = call.await? else {
        note(Expansion::Done(size)).await?;
        context.tell(Severity::Normal, None, "FileSystemResizeSuccessful", about("succeeded"));
        return Ok(());
    };
    let is_infeasible = matches!(error.code, Code::InvalidArgument | Code::OutOfRange | Code::NotFound);
    if error.is_final() {
        // The driver's error is the one to tell of.
        let _ = note(Expansion::Failed { message: &error.to_string(), is_infeasible }).await;
    }
    // The last of these says that the driver grows no volume that is in use.
    if is_infeasible || error.code == Code::FailedPrecondition {
        context.warn(None, "VolumeResizeFailed", format!("{} : {error}", about("failed")));
        return Ok(());
    }
    Err(error.into())
}
