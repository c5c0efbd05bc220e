//! The scheduler and the controllers: plain clients of the API.
//!
//! ```text
//! API ─► one watch and one cache for each resource ─► queues of keys ─► a pure decision ─► writes ─► API
//! ```
//!
//! | Module | Keeps |
//! |---|---|
//! | `framework` | caches, queues and events, for all the rest |
//! | `furnishings` | each namespace's default ServiceAccount and root certificate |
//! | `scheduler` | pods bound to nodes |
//! | `workloads` | the pods of Deployments, StatefulSets, DaemonSets, Jobs and the like |
//! | `nodes` | Nodes' address ranges, taints and heartbeats, and pods off the nodes that they do not tolerate |
//! | `endpoints` | Services' Endpoints and EndpointSlices |
//! | `garbage` | nothing that has outlived its owner, node, namespace, definition or hour |
//! | `storage` | claims bound to volumes, and volumes provisioned, attached and reclaimed |
//! | `budgets` | PodDisruptionBudgets' status |
//! | `registers` | Services' IPAddresses, and definitions' APIServices |
//! | `roles` | aggregated ClusterRoles' rules |
//! | `tokens` | the contents of token Secrets |

mod budgets;
mod endpoints;
mod framework;
mod furnishings;
mod garbage;
mod nodes;
mod pods;
mod registers;
mod roles;
mod scheduler;
mod storage;
mod tokens;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use minke_client::Client;
use minke_model::Status;
use serde_json::Value;
use tokio::task::JoinSet;

use crate::framework::{Cluster, Inventory};
pub use crate::storage::Folders;

/// What a first pod does not need starts this much later, since it opens a watch for every resource.
const HEAD_START: Duration = Duration::from_millis(300);

/// Takes a ServiceAccount and a Secret, and makes the token that the Secret is to hold.
pub type SignToken = dyn Fn(&Value, &Value) -> Result<String, Status> + Send + Sync;

pub struct Config {
    pub ca_pem: String,
    /// What Nodes' `podCIDR` comes from.
    pub pod_range: Option<ipnet::IpNet>,
    pub sign_secret_token: Arc<SignToken>,
    /// Without them no volume is provisioned.
    pub folders: Option<Arc<dyn Folders>>,
}

/// Runs them all, until it is dropped.
pub async fn run(client: Client, config: Config) {
    let (cluster, events) = Cluster::new(client);
    let mut tasks = JoinSet::new();
    for cache in cluster.caches() {
        tasks.spawn(cache.clone().follow());
    }
    tasks.spawn(events.run());
    tasks.spawn(furnishings::run(cluster.clone(), config.ca_pem.clone()));
    tasks.spawn(scheduler::run(cluster.clone()));
    tasks.spawn(storage::run(cluster.clone(), config.folders.clone()));
    workloads::start(&cluster, &mut tasks);
    tasks.spawn(endpoints::run(cluster.clone()));
    tasks.spawn(nodes::taints::run(cluster.clone()));
    if let Some(range) = config.pod_range {
        tasks.spawn(nodes::ranges::run(cluster.clone(), range));
    }

    tokio::time::sleep(HEAD_START).await;
    let inventory = Inventory::new(cluster.clone());
    tasks.spawn(inventory.clone().run());
    tasks.spawn(nodes::heartbeats::run(cluster.clone()));
    tasks.spawn(nodes::evictions::run(cluster.clone()));
    tasks.spawn(garbage::owners::run(cluster.clone(), inventory.clone()));
    tasks.spawn(garbage::orphans::run(cluster.clone(), inventory.clone()));
    tasks.spawn(garbage::namespaces::run(cluster.clone(), inventory.clone()));
    tasks.spawn(garbage::definitions::run(cluster.clone(), inventory.clone()));
    tasks.spawn(garbage::pods::run(cluster.clone()));
    tasks.spawn(garbage::events::run(cluster.clone()));
    tasks.spawn(budgets::run(cluster.clone(), inventory));
    tasks.spawn(registers::addresses::run(cluster.clone()));
    tasks.spawn(registers::api_services::run(cluster.clone()));
    tasks.spawn(roles::run(cluster.clone()));
    tasks.spawn(tokens::run(cluster, config));

    // A cluster that lacks one of them must not seem to be well.
    while let Some(ended) = tasks.join_next().await {
        if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
            std::panic::resume_unwind(panic);
        }
    }
}
