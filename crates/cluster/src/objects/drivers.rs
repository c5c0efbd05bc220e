//! What the API holds for CSI: a volume's source, its driver's object, and its attachment.

use std::collections::BTreeMap;

use minke_csi::VolumeId;
use minke_model::Json;
use minke_node::{CsiSource, DriverPolicy, SecretName};
use serde_json::Value;

use super::claims::read;
use crate::api::{Client, Error, escaped};

/// The kinds of volume that Kubernetes has handed to CSI drivers: each with its old plugin's name, and its driver's.
pub(crate) const MIGRATED: [(&str, &str, &str); 7] = [
    ("awsElasticBlockStore", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("azureDisk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("azureFile", "kubernetes.io/azure-file", "file.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("portworxVolume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
    ("vsphereVolume", "kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
];

pub(super) fn refusal(volume: &str, kind: &str) -> String {
    let advice = match MIGRATED.iter().find(|(migrated, ..)| *migrated == kind) {
        Some((_, _, driver)) => format!("which is not translated: make it a csi volume of the CSI driver {driver}"),
        None => "and only csi, nfs, local and hostPath are supported".into(),
    };
    format!("the PersistentVolume {volume:?} is of the kind {kind}, {advice}")
}

pub(super) fn source(csi: &Value) -> CsiSource {
    let secret = |field: &str| {
        let [namespace, name] = ["namespace", "name"].map(|part| csi[field][part].text().to_owned());
        (!name.is_empty()).then_some(SecretName { namespace, name })
    };
    CsiSource {
        id: VolumeId { driver: csi["driver"].text().into(), handle: csi["volumeHandle"].text().into() },
        is_inline: false,
        fs_type: csi["fsType"].text().into(),
        attributes: texts(&csi["volumeAttributes"]),
        stage_secret: secret("nodeStageSecretRef"),
        publish_secret: secret("nodePublishSecretRef"),
        expand_secret: secret("nodeExpandSecretRef"),
    }
}

pub(super) async fn policy(client: &Client, name: &str) -> Result<Option<DriverPolicy>, Error> {
    let driver = read(client, &format!("/apis/storage.k8s.io/v1/csidrivers/{}", escaped(name))).await?;
    let (spec, modes) = (&driver["spec"], &driver["spec"]["volumeLifecycleModes"]);
    let token = |request: &Value| (request["audience"].text().into(), request["expirationSeconds"].as_i64());
    Ok((!driver.is_null()).then(|| DriverPolicy {
        needs_attachment: spec["attachRequired"] != false,
        wants_pod_info: spec["podInfoOnMount"] == true,
        wants_republishing: spec["requiresRepublish"] == true,
        serves_persistent: modes.items().is_empty() || modes.texts().any(|mode| mode == "Persistent"),
        serves_inline: modes.texts().any(|mode| mode == "Ephemeral"),
        fs_group_policy: spec["fsGroupPolicy"].text().into(),
        tokens: spec["tokenRequests"].items().iter().map(token).collect(),
    }))
}

pub(super) async fn attachment(client: &Client, name: &str) -> Result<Result<BTreeMap<String, String>, String>, Error> {
    let attachment = read(client, &format!("/apis/storage.k8s.io/v1/volumeattachments/{}", escaped(name))).await?;
    let status = &attachment["status"];
    Ok(match status["attachError"]["message"].as_str() {
        _ if attachment.is_null() => Err("does not exist".into()),
        _ if attachment.is_deleting() => Err("is being deleted".into()),
        _ if status["attached"] == true => Ok(texts(&status["attachmentMetadata"])),
        Some(error) => Err(format!("has failed: {error}")),
        None => Err("is not attached".into()),
    })
}

fn texts(map: &Value) -> BTreeMap<String, String> {
    map.entries().map(|(key, value)| (key.into(), value.text().into())).collect()
}
