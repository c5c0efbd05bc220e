//! The node's two sockets for devices: the plugins', and the one that tells which pod has which.

use std::path::Path;
use std::sync::Arc;

use minke_cluster::Member;
use minke_devices::{Config, Devices};
use minke_node::{Node, Severity};
use tokio::sync::watch;

pub(super) fn open(config: Config, member: &Arc<Member>) -> Arc<Devices> {
    let member = member.clone();
    Devices::open(config, move |fault| member.record(Severity::Warning, "DevicePluginFault", fault))
}

pub(super) fn serve(
    devices: Arc<Devices>,
    root_dir: &Path,
    node: Arc<Node>,
    mut pods_are_known: watch::Receiver<bool>,
) -> impl Future<Output = ()> + use<> {
    let known = async move { drop(pods_are_known.wait_for(|are_known| *are_known).await) };
    let lister = devices.clone().serve_pod_resources(root_dir.into(), move || node.outlines(), known);
    async {
        tokio::join!(devices.serve_plugins(), lister);
    }
}
