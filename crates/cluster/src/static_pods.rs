//! Pods from files on the node, as a source for it. They run whether or not there is an API.

mod changes;
mod folder;
mod identity;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use k8s_openapi::api::core::v1::Pod;
use minke_node::{Node, Pods, Severity, is_cut_short_by_shutdown, is_static};
use tokio::sync::watch;

use self::changes::Changes;
use self::folder::Folder;
pub(crate) use self::identity::HASH_ANNOTATION;
use self::identity::{hash_of, stamped};
use crate::StaticPods;
use crate::mirrors::{Mirrors, name_of};
use crate::reports::Reports;

/// One that the node has.
struct Present {
    pod: Arc<Pod>,
    file: PathBuf,
    is_leaving: bool,
}

pub(crate) async fn follow(
    config: &StaticPods,
    node_name: &str,
    (node, reports, mirrors): (&Node, &Reports, &Mirrors),
    is_read: &watch::Sender<bool>,
) {
    let (mut changes, mut folder) = (Changes::of(config), Folder::new(config, node_name));
    // By uid.
    let mut present = BTreeMap::<String, Present>::new();
    let mut leaving = FuturesUnordered::new();
    let mut revivals = FuturesUnordered::new();
    let gone = |uid: String| async move { (node.gone(&uid).await, uid) };
    loop {
        changes.rearm();
        let scanned = tokio::task::spawn_blocking(move || (folder.scan(), folder)).await;
        let Ok((complaints, returned)) = scanned else { return };
        folder = returned;
        complaints.into_iter().for_each(|text| reports.about_the_node(Severity::Warning, "FailedValidation", text));

        if folder.has_been_read() && !*is_read.borrow() {
            folder.adopt(|pod, file| node.kubelets_uid(pod, file));
            // These cannot wait for the API: one may be an API server that is in the way of its successor.
            let is_wanted = |found: &Pod| folder.pods().any(|(_, pod)| pod.metadata.uid == found.metadata.uid);
            for pod in node.disown(|found| is_static(found) && !is_wanted(found)) {
                let uid = pod.metadata.uid.clone().unwrap_or_default();
                leaving.push(gone(uid.clone()));
                present.insert(uid, Present { pod, file: PathBuf::new(), is_leaving: true });
            }
        }
        for (uid, old) in present.iter_mut().filter(|(_, old)| !old.is_leaving) {
            match folder.pods().find(|(_, pod)| hash_of(pod) == hash_of(&old.pod)) {
                Some((file, _)) => file.clone_into(&mut old.file),
                None => {
                    old.is_leaving = true;
                    node.delete(uid, None);
                    leaving.push(gone(uid.clone()));
                }
            }
        }
        for (file, pod) in folder.pods() {
            let uid = pod.metadata.uid.clone().unwrap_or_default();
            // Its earlier version stops first: they want the same ports and files.
            let is_in_the_way = |other: &Present| other.file == file || name_of(&other.pod) == name_of(pod);
            if present.contains_key(&uid) || present.values().any(is_in_the_way) {
                continue;
            }
            let pod = Arc::new(stamped(pod.clone()));
            reports.statuses.track(&uid, true);
            mirrors.add_original(pod.clone());
            if let Err(error) = node.update(pod.clone()) {
                tracing::error!("cannot run the pod in {}: {error}", file.display());
            }
            revivals.push(revival(node, uid.clone()));
            present.insert(uid, Present { pod, file: file.into(), is_leaving: false });
        }
        is_read.send_if_modified(|is_read| !std::mem::replace(is_read, folder.has_been_read()));

        tokio::select! {
            () = changes.next() => {}
            Some(revived) = revivals.next() => {
                // Once it is gone, its file brings it back.
                if let Some(uid) = revived
                    && let Some(old) = present.get_mut(&uid).filter(|old| !old.is_leaving)
                {
                    old.is_leaving = true;
                    node.delete(&uid, None);
                    leaving.push(gone(uid));
                }
            }
            Some(((), uid)) = leaving.next() => {
                present.remove(&uid).into_iter().for_each(|old| mirrors.remove_original(name_of(&old.pod)));
            }
        }
    }
}

/// Gives the uid back if a shutdown ends the pod and is then cancelled, since no controller would replace it.
async fn revival(node: &Node, uid: String) -> Option<String> {
    node.watch(&uid)?.wait_for(is_cut_short_by_shutdown).await.ok()?;
    node.shutting_down().wait_for(|is_shutting_down| !is_shutting_down).await.ok()?;
    Some(uid)
}
