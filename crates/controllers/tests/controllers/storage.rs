//! Claims and volumes, with folders that are only names.
#![allow(clippy::unwrap_used, reason = "it is all test code")]

use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{EVENTS, PODS, Rig, has_event, pod};

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const VOLUMES: &str = "/api/v1/persistentvolumes";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

#[derive(Default)]
pub(crate) struct Folders(Mutex<BTreeSet<String>>);

impl minke_controllers::Folders for Folders {
    fn node_name(&self) -> &str {
        "own"
    }

    fn make(&self, _: Option<&str>, volume: &str, _: &str) -> io::Result<String> {
        self.0.lock().unwrap().insert(format!("/{volume}"));
        Ok(format!("/{volume}"))
    }

    fn remove(&self, _: &str, path: &str) -> io::Result<()> {
        self.0.lock().unwrap().remove(path);
        Ok(())
    }
}

fn claim(name: &str, class: Option<&str>) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, "storageClassName": class});
    json!({"metadata": {"name": name}, "spec": spec})
}

fn is(phase: &str) -> impl Fn(&Value) -> bool {
    move |object| object["status"]["phase"] == phase
}

fn folders(rig: &Rig) -> usize {
    rig.folders.0.lock().unwrap().len()
}

#[tokio::test]
async fn claims_that_come_together_each_get_a_volume_and_a_retained_one_can_be_bound_again() {
    let mut rig = Rig::new().await;
    rig.stop().await;
    for index in 0..5 {
        let spec =
            json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/v"}});
        rig.post(VOLUMES, json!({"metadata": {"name": format!("v{index}")}, "spec": spec})).await;
        rig.post(CLAIMS, claim(&format!("c{index}"), None)).await;
    }
    rig.start();
    let all = rig.until(CLAIMS, |list| list["items"].items().iter().all(is("Bound"))).await;
    let taken = Vec::from_iter(all["items"].items().iter().map(|claim| claim["spec"]["volumeName"].text()));
    assert_eq!(BTreeSet::from_iter(&taken).len(), 5);

    let volume = format!("{VOLUMES}/{}", taken[0]);
    rig.post(CLAIMS, claim("late", None)).await;
    rig.until(EVENTS, |events| has_event(events, "late", "FailedBinding")).await;
    rig.delete(&format!("{CLAIMS}/c0"), json!({})).await;
    rig.until(&volume, is("Released")).await;
    rig.merge(&volume, json!({"spec": {"claimRef": null}})).await;
    assert_eq!(rig.until(&format!("{CLAIMS}/late"), is("Bound")).await["spec"]["volumeName"], taken[0]);

    rig.merge(&volume, json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}})).await;
    rig.delete(&format!("{CLAIMS}/late"), json!({})).await;
    rig.until(&volume, is("Failed")).await;
}

#[tokio::test]
async fn a_folder_is_made_for_the_first_pod_and_goes_only_after_it() {
    let rig = Rig::new().await;
    rig.add_node("own").await;
    rig.merge("/api/v1/nodes/own", json!({"metadata": {"labels": {"kubernetes.io/hostname": "own"}}})).await;
    let (path, metadata) = (format!("{CLAIMS}/c"), json!({"storageclass.kubernetes.io/is-default-class": "true"}));
    rig.post(CLAIMS, claim("c", None)).await;
    let class = json!({
        "metadata": {"name": "s", "annotations": metadata},
        "provisioner": minke_model::classes::LOCAL_PROVISIONER, "volumeBindingMode": "WaitForFirstConsumer",
    });
    rig.post(CLASSES, class).await;
    rig.until(EVENTS, |events| has_event(events, "c", "WaitForFirstConsumer")).await;
    assert_eq!(folders(&rig), 0);

    let own = json!({"name": "own", "ephemeral": {"volumeClaimTemplate": {"spec": claim("", None)["spec"]}}});
    rig.post(PODS, pod("p", json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}, own]})))
        .await;
    rig.until(&format!("{PODS}/p"), |pod| pod["spec"]["nodeName"] == "own").await;
    let volume = format!("{VOLUMES}/pvc-{}", rig.get(&path).await.uid());
    rig.delete(&volume, json!({})).await;
    rig.delete(&path, json!({})).await;
    rig.settle().await;
    assert!(is("Bound")(&rig.get(&path).await) && is("Bound")(&rig.get(&volume).await) && folders(&rig) == 2);

    rig.delete(&format!("{PODS}/p"), json!({"gracePeriodSeconds": 0})).await;
    rig.until(VOLUMES, |list| list["items"].items().is_empty()).await;
    assert_eq!((folders(&rig), rig.get(CLAIMS).await["items"].items().len()), (0, 0));
}

#[tokio::test]
async fn a_volume_moves_to_another_node_only_once_the_first_has_let_it_go() {
    const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
    let rig = Rig::new().await;
    let csi = json!({"driver": "d.example", "volumeHandle": "h"});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi});
    rig.post(VOLUMES, json!({"metadata": {"name": "v"}, "spec": spec})).await;
    rig.post(CLAIMS, claim("data", Some(""))).await;
    let add_pod_on = async |node: &str| {
        rig.add_node(node).await;
        let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
        rig.post(PODS, pod(node, json!({"nodeName": node, "volumes": volumes}))).await;
    };
    let is_only_on = |node| move |all: &Value| matches!(all["items"].items(), [one] if one["spec"]["nodeName"] == node);
    let (first, name) = ("/api/v1/nodes/first", "kubernetes.io/csi/d.example^h");

    add_pod_on("first").await;
    let all = rig.until(ATTACHMENTS, is_only_on("first")).await;
    rig.merge(&format!("{first}/status"), json!({"status": {"volumesInUse": [name]}})).await;
    rig.merge(&format!("{ATTACHMENTS}/{}/status", all["items"][0].name()), json!({"status": {"attached": true}})).await;
    rig.until(first, |node| node["status"]["volumesAttached"][0]["name"] == name).await;

    rig.delete(&format!("{PODS}/first"), json!({"gracePeriodSeconds": 0})).await;
    add_pod_on("second").await;
    rig.until(EVENTS, |events| has_event(events, "second", "FailedAttachVolume")).await;
    rig.settle().await;
    assert!(is_only_on("first")(&rig.get(ATTACHMENTS).await));

    rig.merge(&format!("{first}/status"), json!({"status": {"volumesInUse": null}})).await;
    rig.until(ATTACHMENTS, is_only_on("second")).await;
    assert!(rig.get(first).await["status"]["volumesAttached"].items().is_empty());
}
