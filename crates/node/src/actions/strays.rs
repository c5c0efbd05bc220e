//! What a failed call may have made all the same. It holds a name in the runtime that the next try needs.

use minke_cri::{ContainerFilter, ContainerMetadata, PodSandboxFilter, Result};

use crate::context::PodContext;
use crate::pod::PodExt;
use crate::requests::POD_UID_LABEL;

/// Removes the pod's sandboxes from this attempt on.
pub(super) async fn remove_sandboxes(context: &PodContext, from_attempt: u32) -> Result<()> {
    let (node, label_selector) = (&context.node, [(POD_UID_LABEL.into(), context.pod.uid().into())].into());
    let filter = PodSandboxFilter { label_selector, ..Default::default() };
    for stray in node.ask(node.runtime.list_pod_sandboxes(&filter)).await? {
        if stray.metadata.is_some_and(|metadata| metadata.uid == context.pod.uid() && metadata.attempt >= from_attempt)
        {
            let runtime = context.runtime();
            node.change(async move {
                runtime.stop_pod_sandbox(&stray.id).await?;
                runtime.remove_pod_sandbox(&stray.id).await
            })
            .await?;
        }
    }
    Ok(())
}

/// Whatever this cannot remove goes with the sandbox.
pub(super) async fn remove_container(context: &PodContext, sandbox: &str, name: &str, attempt: u32) {
    let (node, wanted) = (&context.node, Some(ContainerMetadata { name: name.into(), attempt }));
    let filter = ContainerFilter { pod_sandbox_id: sandbox.into(), ..Default::default() };
    let listed = node.ask(node.runtime.list_containers(&filter)).await.unwrap_or_default();
    for stray in listed.into_iter().filter(|row| row.pod_sandbox_id == sandbox && row.metadata == wanted) {
        let runtime = context.runtime();
        let _ = node.change(async move { runtime.remove_container(&stray.id).await }).await;
    }
}
