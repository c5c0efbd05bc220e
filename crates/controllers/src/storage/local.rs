//! The built-in provisioner: a folder on the node for each claim.

use std::io;
use std::sync::Arc;

use minke_model::Json;
use serde_json::{Value, json};

use super::reclaim::FINALIZER;
use super::{LOCAL_PROVISIONER, PROVISIONED_BY, again_later, matching};
use crate::framework::{Cluster, Event, Key, Next, Outcome};

/// The one parameter of its classes: where its volumes are.
const FOLDER: &str = "folder";
const HOST_NAME: &str = "kubernetes.io/hostname";

/// The disk of the node that the controllers run on. Its calls may block.
pub trait Folders: Send + Sync + 'static {
    fn node_name(&self) -> &str;

    /// Makes a volume's folder durably, unless it is there, and returns its path. `parent` is what its class asks for.
    fn make(&self, parent: Option<&str>, volume: &str, claim: &str) -> io::Result<String>;

    /// It fails with `InvalidInput` for a path that `make` did not give this volume, and with `ResourceBusy` while a
    /// pod has it.
    fn remove(&self, volume: &str, path: &str) -> io::Result<()>;
}

/// The folder comes first, so that no volume ever lacks one that has not lost it.
pub(super) async fn provision(cluster: &Cluster, folders: &Arc<dyn Folders>, claim: &Value, class: &Value) -> Outcome {
    let tell = |event| cluster.recorder.record(&cluster.claims.resource, claim, event);
    let warn = |why: &str| {
        let message = format!("failed to provision volume with StorageClass {:?}: {why}", class.name());
        tell(Event::warning(LOCAL_PROVISIONER, "ProvisioningFailed", &message));
    };
    if let Some(why) = refusal(claim, class) {
        warn(&why);
        return Ok(Next::Rest);
    }
    let (name, node) = (format!("pvc-{}", claim.uid()), folders.node_name());
    let labels = cluster.nodes.value(&Key::global(node)).unwrap_or_default().at("metadata").remove("labels");
    let made = if matching::allows(class, &labels) {
        let parent = class["parameters"][FOLDER].as_str().map(String::from);
        let (folders, name, claim) = (folders.clone(), name.clone(), Key::of(claim).to_string());
        blocking(move || folders.make(parent.as_deref(), &name, &claim)).await
    } else {
        Err(io::Error::other(format!("its allowedTopologies leave out the node {node}")))
    };
    let path = match made {
        Ok(path) => path,
        Err(error) => {
            warn(&error.to_string());
            return Ok(again_later(&claim["metadata"]["creationTimestamp"]));
        }
    };
    let host = labels[HOST_NAME].as_str().unwrap_or(node);
    let created = cluster.volumes.create(volume(&name, &path, host, claim, class)).await;
    created.inspect_err(|error| warn(&error.to_string()))?;
    tell(Event::normal(LOCAL_PROVISIONER, "ProvisioningSucceeded", &format!("Successfully provisioned volume {name}")));
    Ok(Next::Rest)
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// What is asked for that a new folder cannot give.
pub(super) fn refusal(claim: &Value, class: &Value) -> Option<String> {
    let spec = &claim["spec"];
    if let Some((name, _)) = class["parameters"].entries().find(|(name, _)| *name != FOLDER) {
        return Some(format!("it has the parameter {name:?}, and the only one is {FOLDER:?}"));
    }
    let why = match () {
        () if spec["volumeMode"] == "Block" => "volumeMode is Block, and a folder is no block device",
        () if !spec["dataSourceRef"].is_null() => "a folder cannot be filled from a dataSource",
        () if spec["selector"].entries().next().is_some() => "no volume has the selector's labels, nor would a new one",
        () if !spec["volumeAttributesClassName"].text().is_empty() => "a folder has no volume attributes",
        () => return None,
    };
    Some(why.into())
}

fn volume(name: &str, path: &str, host: &str, claim: &Value, class: &Value) -> Value {
    let here = json!({"matchExpressions": [{"key": HOST_NAME, "operator": "In", "values": [host]}]});
    let finalizers = Vec::from_iter((class["reclaimPolicy"] == "Delete").then_some(FINALIZER));
    json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: LOCAL_PROVISIONER}, "finalizers": finalizers},
        "spec": {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
            "claimRef": matching::reference(claim),
            "local": {"path": path},
            "mountOptions": class["mountOptions"].items(),
            "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "storageClassName": class.name(),
        },
    })
}
