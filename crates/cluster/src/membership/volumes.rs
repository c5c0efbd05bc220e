//! The Node's `volumesInUse`, which keeps the attach controller from detaching what may be mounted.

use std::collections::{BTreeSet, HashSet};

use minke_model::Json;
use minke_node::InUse;
use serde_json::Value;
use tokio::sync::watch;

const OF_CSI: &str = "kubernetes.io/csi/";

pub(super) struct VolumesInUse {
    of_node: watch::Receiver<Vec<InUse>>,
    /// As they were when the status was last worked out.
    offered: Vec<InUse>,
}

impl VolumesInUse {
    pub(super) fn new(of_node: watch::Receiver<Vec<InUse>>) -> Self {
        Self { of_node, offered: Vec::new() }
    }

    pub(super) async fn changed(&mut self) {
        if self.of_node.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Null for none.
    pub(super) fn wanted(&mut self, stored: &Value) -> Value {
        self.offered = self.of_node.borrow_and_update().clone();
        let (listed, attached) = (listed(stored), attached(stored));
        // Of one that was found mounted, only the status tells whether it is of the kind that is attached.
        let counts = |it: &&InUse| it.is_certain || listed.contains(&*it.name) || attached.contains(&*it.name);
        let own = self.offered.iter().filter(counts).map(|volume| &*volume.name);
        // The kubelet may have mounted a kind that minke cannot unmount.
        let foreign = listed.iter().copied().filter(|name| !name.starts_with(OF_CSI));
        let all: BTreeSet<_> = own.chain(foreign).collect();
        if all.is_empty() { Value::Null } else { all.into_iter().collect() }
    }

    /// Takes a stored status that is known to have what was last wanted.
    pub(super) fn confirm(&self, stored: &Value) {
        let (listed, attached) = (listed(stored), attached(stored));
        for volume in self.offered.iter().filter(|volume| listed.contains(&*volume.name)) {
            volume.is_reported(attached.contains(&*volume.name));
        }
    }
}

fn listed(status: &Value) -> HashSet<&str> {
    status["volumesInUse"].texts().collect()
}

fn attached(status: &Value) -> HashSet<&str> {
    status["volumesAttached"].items().iter().map(|volume| volume["name"].text()).collect()
}
