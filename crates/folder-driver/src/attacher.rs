//! Answers the driver's VolumeAttachments. Every instance answers those of every node, so one that is cut off is no loss.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use minke_client::{Client, Kubeconfig, Watch, escaped, meta};
use minke_model::Json;
use minke_throttle::Rate;
use serde_json::{Value, json};

use crate::{Failure, Options};

const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
const FINALIZER: &str = "minke.test/attacher";
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn run(options: &Options) -> Result<(), Failure> {
    let Some(kubeconfig) = &options.kubeconfig else { return Ok(()) };
    let client = Client::of(Kubeconfig::read(kubeconfig)?, "folder-driver", Rate::UNLIMITED);
    let mut changes = Watch::of_all(client.clone(), ATTACHMENTS.into());
    loop {
        changes.next().await;
        while answer_all(options, &client).await.is_err() {
            tokio::time::sleep(PAUSE).await;
        }
    }
}

async fn answer_all(options: &Options, client: &Client) -> Result<(), Failure> {
    let (all, mut outcome) = (client.get(ATTACHMENTS).await?, Ok(()));
    for attachment in all["items"].items().iter().filter(|it| it["spec"]["attacher"] == options.name) {
        outcome = outcome.and(answer(options, client, attachment).await);
    }
    outcome
}

/// Takes one step. The change that it makes brings the next.
async fn answer(options: &Options, client: &Client, attachment: &Value) -> Result<(), Failure> {
    let (spec, path) = (&attachment["spec"], format!("{ATTACHMENTS}/{}", escaped(attachment.name())));
    let (volume, node) = (escaped(spec["source"]["persistentVolumeName"].text()), spec["nodeName"].text());
    let volume = client.get(&format!("/api/v1/persistentvolumes/{volume}")).await?;
    let link = options.store.join("attached").join(volume["spec"]["csi"]["volumeHandle"].text().replace('/', "_"));
    let version = meta(attachment, "resourceVersion");
    let with = |finalizers: &[&str]| json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
    let is_own = || link.read_link().is_ok_and(|holder| holder == Path::new(node));
    if attachment.is_deleting() {
        if is_own() {
            fs::remove_file(&link)?;
        }
        client.merge(&path, &with(&[])).await?;
    } else if attachment["metadata"]["finalizers"].items().is_empty() {
        client.merge(&path, &with(&[FINALIZER])).await?;
    } else if attachment["status"]["attached"] != true {
        let is_shared = volume["spec"]["accessModes"].texts().any(|mode| mode.ends_with("Many"));
        let status = match is_shared || symlink(node, &link).is_ok() || is_own() {
            true => json!({"attached": true, "attachError": null, "attachmentMetadata": {"node": node}}),
            false if !attachment["status"]["attachError"].is_null() => return Ok(()),
            false => json!({"attached": false, "attachError": {"message": "another node has the volume"}}),
        };
        let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
        client.merge(&format!("{path}/status"), &patch).await?;
    }
    Ok(())
}
