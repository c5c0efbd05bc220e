//! The heartbeat by which the control plane knows that the node is alive.

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::NodeObject;
use crate::Config;
use crate::api::{Backoff, Client, Error, escaped};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// `client` must have no rate limit: a busy node is not a dead one.
pub(crate) async fn keep_lease(config: &Config, client: Client, node: &NodeObject) {
    let period = config.lease_duration / 4;
    let mut backoff = Backoff::default();
    loop {
        let owner = node.reference().await;
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": config.name, "ownerReferences": [owner]},
            "spec": {
                "holderIdentity": config.name,
                "leaseDurationSeconds": config.lease_duration.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        let renewal = async {
            match client.patch(&format!("{LEASES}/{}", escaped(&config.name)), lease.to_string()).await {
                Err(error) if error.code() == Some(404) => client.post(LEASES, &lease).await,
                result => result,
            }
        };
        let late = |_| Err(Error::Unreachable(format!("no answer within {period:?}")));
        match timeout(period, renewal).await.unwrap_or_else(late) {
            Ok(_) => {
                backoff = Backoff::default();
                sleep(period.mul_f32(1.0 - fastrand::f32() / 25.0)).await;
            }
            Err(error) => {
                if backoff.has_just_lasted() {
                    tracing::warn!("cannot renew the node's lease: {error}");
                }
                sleep(backoff.after(&error).min(period)).await;
            }
        }
    }
}
