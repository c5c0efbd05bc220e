//! PersistentVolumes and their claims.
//!
//! A binding is two references, which are written one after the other: the volume's `claimRef`, and then the claim's
//! `volumeName`. Each decision is of one write, from what is stored alone, so a restart goes on where it stopped.
//!
//! | Module | Has |
//! |---|---|
//! | `matching` | which volume suits a claim, for the scheduler too |
//! | `claims`, `volumes` | the next step for each: pure functions |
//! | `binder` | takes those steps |
//! | `local` | the built-in provisioner |
//! | `reclaim` | what becomes of a released volume |
//! | `protection` | the finalizers that hold what is in use |
//! | `ephemeral` | the claims that pods' templates ask for |
//! | `attachments` | CSI volumes attached to the nodes of their pods |

mod attachments;
mod binder;
mod claims;
mod ephemeral;
mod local;
pub(crate) mod matching;
mod protection;
mod reclaim;
#[cfg(test)]
mod tests;
mod volumes;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub use local::Folders;
use minke_client::Error;
use minke_model::classes::{LOCAL_PROVISIONER, PROVISIONED_BY};
use minke_model::{Json, time};
use serde_json::{Value, json};

use crate::framework::{Cache, Cluster, Key, Next};

const SOURCE: &str = "persistentvolume-controller";

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
/// On a reference that no user wrote, and that may therefore be taken back.
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(crate) async fn run(cluster: Arc<Cluster>, folders: Option<Arc<dyn Folders>>) {
    tokio::join!(
        binder::run(cluster.clone(), folders.clone()),
        reclaim::run(cluster.clone(), folders),
        protection::run(cluster.clone()),
        ephemeral::run(cluster.clone()),
        attachments::run(cluster),
    );
}

/// Empty if it has none.
pub(crate) fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].text()
}

/// The names of a pod's claims, and whether each is made for it from a template.
pub(crate) fn claims_of(pod: &Value) -> impl Iterator<Item = (String, bool)> {
    pod["spec"]["volumes"].items().iter().filter_map(|volume| match volume["ephemeral"] {
        Value::Null => Some((volume["persistentVolumeClaim"]["claimName"].as_str()?.into(), false)),
        _ => Some((ephemeral::claim_name(pod, volume), true)),
    })
}

pub(crate) fn has_been_bound(claim: &Value) -> bool {
    !annotation(claim, BIND_COMPLETED).is_empty()
}

pub(crate) fn is_made_for(claim: &Value, pod: &Value) -> bool {
    crate::pods::controller_of(claim).is_some_and(|owner| owner["uid"] == pod.uid())
}

/// The claim that a volume is reserved for, or was.
fn claimant(volume: &Value) -> Option<Key> {
    let reference = &volume["spec"]["claimRef"];
    reference.is_object().then(|| Key::new(reference["namespace"].text(), reference["name"].text()))
}

/// As the server has it now, or null. A `claimRef` is not validated, so it may be no name at all.
async fn read_claim(claims: &Cache, key: &Key) -> Result<Value, Error> {
    if [key.namespace(), key.name()].iter().any(|name| minke_schema::dns_subdomain(name).is_err()) {
        return Ok(Value::Null);
    }
    claims.read(key).await.map(Option::unwrap_or_default)
}

fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    object["metadata"]["finalizers"].texts().any(|each| each == finalizer)
}

async fn add_finalizer(cache: &Cache, object: &Value, finalizer: &str) -> Result<(), Error> {
    let all = Vec::from_iter(object["metadata"]["finalizers"].texts().chain([finalizer]));
    cache.merge(object, "", json!({"metadata": {"finalizers": all}})).await
}

/// For trouble whose end no watch tells of. The longer it has lasted, the longer the wait.
fn again_later(since: &Value) -> Next {
    let lasted = time::read(since).map_or(0, |since| Timestamp::now().as_second().saturating_sub(since.as_second()));
    Next::After(Duration::from_millis(250) * u32::try_from(lasted.clamp(1, 240)).unwrap_or(1))
}
