//! The volume behind a claim. A node may read both by name, and watch neither.

use k8s_openapi::api::core::v1::Pod;
use minke_model::{Json, classes, placement, time};
use minke_node::{Backing, Claim, PersistentVolume};
use serde_json::Value;

use super::{drivers, growth};
use crate::api::{self, Backoff, Client, Error, escaped};

/// The fields of a volume's spec that do not say where its data is.
const NOT_SOURCES: [&str; 3] = ["capacity", "claimRef", "nodeAffinity"];
/// An older way to give `mountOptions`, which comes first.
const OPTIONS_ANNOTATION: &str = "volume.beta.kubernetes.io/mount-options";
const GROUP_ANNOTATION: &str = "pv.beta.kubernetes.io/gid";

pub(super) fn path(pod: &Pod, claim: &Claim) -> String {
    api::object(pod.metadata.namespace.as_deref().unwrap_or_default(), "persistentvolumeclaims", &claim.name)
}

pub(super) async fn volume(
    client: &Client,
    pod: &Pod,
    asked: &Claim,
) -> Result<Result<PersistentVolume, String>, Error> {
    let (claim, Claim { name, is_ephemeral, is_mounted }) = (read(client, &path(pod, asked)).await?, asked);
    if let Some(why) = fault_of_claim(&claim, pod, *is_ephemeral) {
        return Ok(Err(format!("the claim {name:?} {why}")));
    }
    let name = claim["spec"]["volumeName"].text();
    let volume = read(client, &format!("/api/v1/persistentvolumes/{}", escaped(name))).await?;
    let node = match pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()) {
        Some(node) if !is_mounted && !volume["spec"]["nodeAffinity"].is_null() => {
            read(client, &format!("/api/v1/nodes/{}", escaped(node))).await?
        }
        _ => Value::Null,
    };
    Ok(describe(&volume, &claim, &node).map_err(|why| format!("the PersistentVolume {name:?} {why}")))
}

/// Null if there is none.
pub(super) async fn read(client: &Client, path: &str) -> Result<Value, Error> {
    let mut backoff = Backoff::default();
    loop {
        match client.get(path).await {
            Err(error) if error.code() == Some(404) => return Ok(Value::Null),
            // The server's own caches may not have the pod yet.
            Err(error) if error.code() == Some(403) && !backoff.has_lasted() => backoff.wait_after(&error).await,
            answer => return answer,
        }
    }
}

fn fault_of_claim(claim: &Value, pod: &Pod, is_ephemeral: bool) -> Option<&'static str> {
    let is_pod = |owner: &Value| owner["controller"] == true && owner["uid"].as_str() == pod.metadata.uid.as_deref();
    // An older pod holds its claim, and may need it again after a reboot.
    let created = pod.metadata.creation_timestamp.as_ref().and_then(|created| time::read(&serde_json::json!(created)));
    let came_late = time::read(&claim["metadata"]["deletionTimestamp"]).is_some_and(|deleted| Some(deleted) < created);
    Some(match () {
        () if claim.is_null() => "does not exist",
        () if came_late => "is being deleted",
        () if is_ephemeral && !claim["metadata"]["ownerReferences"].items().iter().any(is_pod) => {
            "was not created for this pod"
        }
        () if claim["status"]["phase"] != "Bound" || claim["spec"]["volumeName"].text().is_empty() => "is not bound",
        () => return None,
    })
}

/// With a null `node`, its place is not checked.
fn describe(volume: &Value, claim: &Value, node: &Value) -> Result<PersistentVolume, String> {
    let spec = &volume["spec"];
    let terms = &spec["nodeAffinity"]["required"]["nodeSelectorTerms"];
    let is_here = |term| placement::meets(term, node.name(), &node["metadata"]["labels"]);
    let source = spec.entries().find(|(name, value)| value.is_object() && !NOT_SOURCES.contains(name));
    let backing = match source {
        None => return Err("does not exist".into()),
        _ if spec["claimRef"]["uid"] != claim.uid() => return Err("is bound to another claim".into()),
        _ if !terms.is_null() && !node.is_null() && !terms.items().iter().any(is_here) => {
            return Err("has a nodeAffinity that this node does not match".into());
        }
        Some(("local", local)) => Backing::Local {
            path: local["path"].text().into(),
            is_provisioned: classes::is_provisioned_locally(volume),
            fs_type: local["fsType"].text().into(),
        },
        Some(("hostPath", host)) => {
            Backing::HostPath { path: host["path"].text().into(), type_: host["type"].text().into() }
        }
        Some(("nfs", nfs)) => Backing::Nfs {
            server: nfs["server"].text().into(),
            path: nfs["path"].text().into(),
            is_read_only: nfs["readOnly"] == true,
        },
        Some(("csi", csi)) => Backing::Csi(Box::new(drivers::source(csi))),
        Some((kind, _)) => Backing::Unsupported(drivers::refusal(volume.name(), kind)),
    };
    let mount_options = match volume["metadata"]["annotations"][OPTIONS_ANNOTATION].as_str() {
        Some(list) => list.split(',').filter(|option| !option.is_empty()).map(String::from).collect(),
        None => spec["mountOptions"].texts().map(String::from).collect(),
    };
    let mut modes = spec["accessModes"].texts().chain(claim["spec"]["accessModes"].texts());
    Ok(PersistentVolume {
        name: volume.name().into(),
        backing,
        mount_options,
        access_modes: spec["accessModes"].texts().map(String::from).collect(),
        is_for_one_pod: modes.any(|mode| mode == "ReadWriteOncePod"),
        is_block: spec["volumeMode"] == "Block",
        group: volume["metadata"]["annotations"][GROUP_ANNOTATION].text().parse().ok(),
        size: growth::size(volume, claim),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_must_be_bound_and_the_pods_to_use() {
        let pod = json!({"metadata": {"uid": "p", "creationTimestamp": "2030-01-02T00:00:00Z"}});
        let pod: Pod = serde_json::from_value(pod).unwrap();
        for (metadata, phase, is_ephemeral, fault) in [
            (json!({}), "Bound", false, None),
            (json!({}), "Lost", false, Some("is not bound")),
            (json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}), "Bound", false, Some("is being deleted")),
            (json!({"deletionTimestamp": "2030-01-03T00:00:00Z"}), "Bound", false, None),
            (json!({"ownerReferences": [{"uid": "p"}]}), "Bound", true, Some("was not created for this pod")),
            (json!({"ownerReferences": [{"uid": "p", "controller": true}]}), "Bound", true, None),
        ] {
            let claim = json!({"metadata": metadata, "spec": {"volumeName": "v"}, "status": {"phase": phase}});
            assert_eq!(fault_of_claim(&claim, &pod, is_ephemeral), fault, "{claim}");
        }
    }

    #[test]
    fn a_volume_that_cannot_be_mounted_says_why() {
        let (claim, node) = (json!({"metadata": {"uid": "c"}}), json!({"metadata": {"labels": {"zone": "x"}}}));
        let within = |zone: &str| {
            let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]);
            json!({"local": {"path": "/v"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})
        };
        for (mut spec, expected) in [
            (within("x"), r#"Local { path: "/v", is_provisioned: false,"#),
            (within("y"), "nodeAffinity"),
            (json!({"hostPath": {"path": "/v"}, "claimRef": {"uid": "other"}}), "another claim"),
            (json!({"capacity": {"storage": "1"}, "iscsi": {}}), "the kind iscsi"),
            (json!({"awsElasticBlockStore": {}}), "the CSI driver ebs.csi.aws.com"),
        ] {
            spec.or_set("claimRef", json!({"uid": "c"}));
            let said = format!("{:?}", describe(&json!({"spec": spec}), &claim, &node));
            assert!(said.contains(expected), "{said}");
        }
    }
}
