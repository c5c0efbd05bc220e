//! Waits for a cluster that has just started to be of use.

use minke_model::Json;
use minke_store::Store;
use serde_json::Value;

/// Until the namespace `default` has what a pod needs.
pub(crate) async fn takes_pods(store: &Store) {
    until(store, ["serviceaccounts", "default", "default"], |_| true).await;
    until(store, ["configmaps", "default", "kube-root-ca.crt"], |_| true).await;
}

/// Until the Node says that it is ready, and its taints agree.
pub(crate) async fn node_is_ready(store: &Store, name: &str) {
    let is_ready = |node: &Value| {
        let says_otherwise = |taint: &Value| {
            ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].contains(&taint["key"].text())
        };
        node.condition("Ready")["status"] == "True" && !node["spec"]["taints"].items().iter().any(says_otherwise)
    };
    until(store, ["nodes", "", name], is_ready).await;
}

async fn until(store: &Store, [resource, namespace, name]: [&str; 3], holds: impl Fn(&Value) -> bool) {
    loop {
        let version = store.version();
        if store.read(resource, namespace, name).as_ref().is_some_and(&holds) {
            return;
        }
        // A change, or more changes than the history holds: either is a reason to look again.
        if let Ok(mut watch) = store.watch(resource, version) {
            let _ = watch.next().await;
        }
    }
}
