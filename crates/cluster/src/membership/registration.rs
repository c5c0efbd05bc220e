//! Creates the Node object, or takes over the one that is there.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use minke_node::Placement;
use serde_json::{Value, json};

use super::NodeObject;
use super::machine::ARCHITECTURE;
use crate::api::{Backoff, Client, Error};
use crate::{Config, Registration};

pub(crate) fn initial_placement(config: &Config) -> Placement {
    let mut labels = standard_labels(config);
    labels.extend(config.registration.labels.clone());
    Placement { name: config.name.clone(), labels, taints: config.registration.taints.clone(), ..Placement::default() }
}

fn standard_labels(config: &Config) -> BTreeMap<String, String> {
    let platform = [("os", "linux"), ("arch", ARCHITECTURE)];
    let labels = ["", "beta."]
        .into_iter()
        .flat_map(|age| platform.map(|(key, value)| (format!("{age}kubernetes.io/{key}"), value)));
    let hostname = config.registration.labels.get("kubernetes.io/hostname").unwrap_or(&config.name);
    labels
        .chain([("kubernetes.io/hostname".into(), hostname.as_str())])
        .map(|(key, value)| (key, value.into()))
        .collect()
}

/// A null is one that must not be there.
fn annotations(config: &Config) -> Value {
    let registration = &config.registration;
    let given: Vec<_> = registration.given_addresses.iter().map(ToString::to_string).collect();
    let is_for_a_cloud = registration.external_cloud && !given.is_empty();
    json!({
        "volumes.kubernetes.io/controller-managed-attach-detach": registration.controller_attach_detach.then_some("true"),
        "alpha.kubernetes.io/provided-node-ip": is_for_a_cloud.then(|| given.join(",")),
    })
}

/// Tries until it has succeeded. `status` is asked for anew at each try.
pub(crate) async fn register(config: &Config, client: &Client, object: &NodeObject, status: impl Fn() -> Value) {
    let mut backoff = Backoff::default();
    let mut told = None;
    while let Err(error) = try_once(config, client, object, status()).await {
        if backoff.has_lasted() && told.replace(error.clone()).as_ref() != Some(&error) {
            tracing::warn!("cannot register the Node {}, and will go on trying: {error}", config.name);
        }
        backoff.wait_after(&error).await;
    }
    tracing::info!("registered as the Node {}", config.name);
}

async fn try_once(config: &Config, client: &Client, object: &NodeObject, status: Value) -> Result<(), Error> {
    let (Placement { name, labels, mut taints, .. }, mut annotations) =
        (initial_placement(config), annotations(config));
    // Labels and taints are the cluster's to change once a Node exists, but for those that describe the machine.
    let patch = json!({"metadata": {"labels": standard_labels(config), "annotations": annotations}});
    let node = match client.get(&object.path()).await {
        Ok(_) => client.patch(&object.path(), patch.to_string()).await?,
        Err(error) if error.code() == Some(404) && config.registration.is_own_duty => {
            taints.extend(config.registration.external_cloud.then(|| Taint {
                key: "node.cloudprovider.kubernetes.io/uninitialized".into(),
                value: Some("true".into()),
                effect: "NoSchedule".into(),
                time_added: None,
            }));
            annotations.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
            let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
            let Registration { provider_id, pod_cidr, .. } = &config.registration;
            let ranges = pod_cidr.as_ref().map(|range| [range]);
            let spec = json!({"taints": taints, "providerID": provider_id, "podCIDR": pod_cidr, "podCIDRs": ranges});
            let node =
                json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status});
            client.post("/api/v1/nodes", &node).await?
        }
        Err(error) => return Err(error),
    };
    object.see(node);
    Ok(())
}
