//! The default StorageClass, and the folders of its volumes.

use std::io::{self, ErrorKind};
use std::path::Path;

use minke_controllers::Folders;
use minke_model::classes::{LOCAL_PROVISIONER, STORAGE, is_provisioned_locally};
use minke_model::{Json, time};
use minke_store::{Durability, Key, Store};
use serde_json::json;

use crate::layout::Layout;
use crate::terminal;

const CLASS: &str = "standard";
/// A resource that the API does not serve. It is in the store so that a backup has it too.
const DONE_ONCE: &str = "done.minke";

pub(super) struct LocalFolders {
    pub layout: Layout,
    pub node_name: String,
}

impl Folders for LocalFolders {
    fn node_name(&self) -> &str {
        &self.node_name
    }

    fn make(&self, parent: Option<&str>, volume: &str, claim: &str) -> io::Result<String> {
        let parent = parent.map_or(self.layout.volumes(), Into::into);
        if parent.is_absolute() {
            self.layout
                .refuse_own(&parent)
                .map_err(|error| io::Error::new(ErrorKind::InvalidInput, error.to_string()))?;
        }
        Ok(minke_volumes::provision(&parent, volume, claim, &self.layout.root)?.display().to_string())
    }

    fn remove(&self, volume: &str, path: &str) -> io::Result<()> {
        remove(&self.layout, volume, path)
    }
}

fn remove(layout: &Layout, volume: &str, path: &str) -> io::Result<()> {
    let is_in_use = |path: &Path| minke_node::mounts_of(&layout.node_root(), path).next().is_some();
    minke_volumes::remove_provisioned(path.as_ref(), volume, &layout.root, &is_in_use)
}

/// Once in a cluster's life. From then on the class is the user's, to change or to delete.
pub(super) async fn add_default_class(store: &Store) {
    let (done, key) = (Key::new(DONE_ONCE, "", "storage-class"), Key::new(STORAGE.resource, "", CLASS));
    if store.get(&done).is_some() {
        return;
    }
    let is_first = !store.list(STORAGE.resource, "").iter().any(|class| STORAGE.is_default(&class.value()));
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {
            "name": CLASS, "uid": minke_model::uid(), "creationTimestamp": time::now(),
            "annotations": {STORAGE.marks[0]: is_first.to_string()},
        },
        "provisioner": LOCAL_PROVISIONER, "reclaimPolicy": "Delete", "volumeBindingMode": "Immediate",
        "allowVolumeExpansion": true,
    });
    // In this order, and in one commit if they are quick enough.
    let class = store.get(&key).is_none().then_some((key, class));
    let writes = class.into_iter().chain([(done, json!({"metadata": {"name": "storage-class"}}))]);
    let writes = writes.map(|(key, object)| store.put(key, None, object, Durability::Disk));
    if let Err(error) = futures_util::future::try_join_all(writes).await {
        tracing::warn!("cannot add the default StorageClass, which the next start will try again: {error}");
    }
}

/// For `minke reset`, once no pod is left: removes the folders whose policy is `Delete`, and tells of the others.
pub(crate) fn reclaim_all(layout: &Layout) {
    let store = minke_store::exists(&layout.store()).then(|| Store::open(&layout.store())).transpose();
    let store = store.inspect_err(|error| terminal::warning(format_args!("no volume is removed: {error}")));
    for stored in store.iter().flatten().flat_map(|store| store.list("persistentvolumes", "")) {
        let volume = stored.value();
        if !is_provisioned_locally(&volume) {
            continue;
        }
        let (name, path) = (volume.name(), volume["spec"]["local"]["path"].text());
        if volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete" {
            terminal::note(format_args!("{path:?} stays, since the policy of its volume is not Delete"));
        } else if let Err(error) = remove(layout, name, path) {
            terminal::warning(format_args!("the volume {name} stays: {error}"));
        }
    }
    if std::fs::remove_dir(layout.volumes()).is_err_and(|error| error.kind() == ErrorKind::DirectoryNotEmpty) {
        terminal::note(format_args!("retained volumes stay in {}", layout.volumes().display()));
    }
}
