//! Sets the pods going again that a shutdown or `minke down` stopped, and that no controller will replace.
//!
//! The API lets no pod leave a final phase, so this is done in the store, before the API starts. The node then takes
//! each up as it would after a power cut.

use std::fs;

use anyhow::Result;
use futures_util::future::try_join_all;
use minke_model::Json;
use minke_model::pod::{REJECTED_IN_SHUTDOWN, is_cut_short};
use minke_store::{Durability, Store};
use serde_json::Value;

use super::tenancy;
use crate::layout::Layout;

/// A failure leaves some pods as they are until the next start, and is no reason not to start.
pub(super) async fn revive(store: &Store, layout: &Layout) {
    if let Err(error) = once_for_each_shutdown(store, layout).await {
        tracing::warn!("cannot bring back the pods that the last shutdown stopped: {error:#}");
    }
}

/// After a shutdown that was cancelled, clients have seen its pods end. A mere restart of minke does not undo that.
async fn once_for_each_shutdown(store: &Store, layout: &Layout) -> Result<()> {
    let boot = fs::read("/proc/sys/kernel/random/boot_id")?;
    if fs::read(layout.revival_mark()).is_ok_and(|mark| mark == boot) {
        return Ok(());
    }
    let pods = store.list("pods", "");
    if !tenancy::has_pods() {
        // On a full disk, `minke down` may have left a pod's end in the node's record alone. A reboot voids those too.
        for pod in pods.iter().map(|stored| stored.value()).filter(|pod| pod["status"]["phase"] == "Running") {
            minke_node::forget(&layout.node_root(), pod.uid())?;
        }
    }
    let writes =
        pods.iter().filter_map(|stored| Some((stored, revived(stored.value())?))).map(async |(stored, pod)| {
            tracing::info!("bringing back the pod {}/{}", pod.namespace(), pod.name());
            minke_node::forget(&layout.node_root(), pod.uid())?;
            anyhow::Ok(store.put(stored.key.clone(), Some(stored.version), pod, Durability::Disk).await?)
        });
    try_join_all(writes).await?;
    crate::machine::make_private_directory(&layout.up())?;
    // Without it, the next start only looks again.
    let _ = fs::write(layout.revival_mark(), boot);
    Ok(())
}

fn revived(mut pod: Value) -> Option<Value> {
    let has_controller = pod["metadata"]["ownerReferences"].items().iter().any(|owner| owner["controller"] == true);
    if !is_cut_short(&pod) || has_controller || pod.is_deleting() {
        return None;
    }
    let was_rejected = pod["status"]["reason"] == REJECTED_IN_SHUTDOWN;
    let status = pod.at("status");
    status.put("phase", "Pending".into());
    for field in ["reason", "message"].into_iter().chain(was_rejected.then_some("startTime")) {
        status.remove(field);
    }
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        conditions.retain(|condition| condition["type"] != "DisruptionTarget");
    }
    Some(pod)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pod_that_would_have_gone_on_and_that_nothing_replaces_comes_back() {
        let owned = json!({"ownerReferences": [{"controller": true}]});
        for (reason, phase, policy, metadata, comes_back) in [
            ("Terminated", "Succeeded", "Always", json!({}), true),
            ("Terminated", "Failed", "OnFailure", json!({"ownerReferences": [{}]}), true),
            ("NodeShutdown", "Failed", "Never", json!({}), true),
            ("Terminated", "Failed", "Never", json!({}), false),
            ("Evicted", "Failed", "Always", json!({}), false),
            ("Terminated", "Failed", "Always", owned, false),
            ("Terminated", "Failed", "Always", json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}), false),
        ] {
            let status = json!({"reason": reason, "phase": phase});
            let pod = json!({"metadata": metadata, "spec": {"restartPolicy": policy}, "status": status});
            let expected = comes_back.then(|| json!({"phase": "Pending"}));
            assert_eq!(revived(pod.clone()).map(|mut pod| pod.remove("status")), expected, "{pod}");
        }
    }
}
