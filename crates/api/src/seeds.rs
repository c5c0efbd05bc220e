//! The objects that every cluster has. They are made at each start if they are missing, and brought up to date.

use futures_util::future::try_join_all;
use minke_model::{Findings, Json, Kind, Status, Write, time};
use minke_store::{Durability, Key, Store};
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::objects::{Decoder, outcome, prepare};
use crate::{Config, Result};

/// The fields that follow the server's configuration. The rest of an object that exists is the user's.
const FOLLOWED: [&str; 6] = ["spec", "subsets", "addressType", "endpoints", "ports", "data"];

/// All in one commit.
pub(crate) async fn plant(config: &Config, catalog: &Catalog) -> Result<()> {
    let mut writes = Vec::new();
    for seed in seeds(config, catalog) {
        let is_of_seed =
            |kind: &&std::sync::Arc<Kind>| seed["kind"] == kind.kind && seed["apiVersion"] == kind.api_version();
        let kind = catalog.built_in.iter().find(is_of_seed).ok_or_else(|| Status::internal("a seed has no kind"))?;
        writes.push(plant_one(&config.store, kind, seed));
    }
    try_join_all(writes).await.map(drop)
}

/// Whether the cluster cannot do without it until the next start.
pub(crate) fn comes_back(key: &Key) -> bool {
    matches!(
        (&*key.resource, &*key.namespace, &*key.name),
        ("namespaces", _, "kube-node-lease")
            | ("services" | "endpoints" | "endpointslices.discovery.k8s.io", "default", "kubernetes")
    )
}

async fn plant_one(store: &Store, kind: &Kind, mut seed: Value) -> Result<()> {
    let key = Key::new(&kind.stored_as, seed.namespace(), seed.name());
    let status = seed.remove("status");
    Decoder::of(kind).normalize(&mut seed).map_err(Status::internal)?;
    kind.rules.default(&mut seed);
    prepare(kind, &mut seed, Write { old: None, subresource: "" }, &Findings::default())?;
    if !status.is_null() {
        seed.put("status", status);
    }
    let stored = store.get(&key);
    if let Some(old) = stored.as_ref().map(|stored| stored.value()) {
        seed = updated(old.clone(), &seed);
        if seed == old {
            return Ok(());
        }
    }
    outcome(store.put(key, stored.map(|stored| stored.version), seed, Durability::Disk).await).map(drop)
}

fn updated(mut object: Value, seed: &Value) -> Value {
    if seed["kind"] != "Namespace" {
        FOLLOWED.iter().filter(|name| !seed[name].is_null()).for_each(|name| object.put(name, seed[name].clone()));
    }
    // A default role or binding gets back what it lacks, unless its annotation says otherwise. A controller owns the
    // rules of an aggregated role.
    let is_kept = object["metadata"]["annotations"]["rbac.authorization.kubernetes.io/autoupdate"] == "false";
    if !is_kept && seed["aggregationRule"].is_null() {
        for name in ["rules", "subjects"] {
            let missing = Vec::from_iter(seed[name].items().iter().filter(|item| !object[name].items().contains(item)));
            missing.into_iter().for_each(|item| object.at(name).push(item.clone()));
        }
    }
    object
}

fn seeds(config: &Config, catalog: &Catalog) -> Vec<Value> {
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let class = |name, value: i64, description| {
        json!({
            "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
            "value": value, "description": description,
        })
    };
    let mut all = Vec::from(["default", "kube-node-lease", "kube-public", "kube-system"].map(namespace));
    all.extend([
        class("system-cluster-critical", 2_000_000_000, "For pods that the cluster cannot do without."),
        class("system-node-critical", 2_000_001_000, "For pods that their node cannot do without."),
        // Webhooks and other servers that pass authentication on to this one read it.
        json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"client-ca-file": config.pki.ca_pem()},
            "metadata": {"namespace": "kube-system", "name": "extension-apiserver-authentication"},
        }),
    ]);
    all.extend(own_service(config));
    let versions =
        std::collections::BTreeSet::from_iter(catalog.built_in.iter().map(|kind| (&kind.group, &kind.version)));
    all.extend(versions.into_iter().map(|(group, version)| local_api_service(group, version)));
    all.extend(minke_access::default_objects());
    all
}

/// The way from a pod to this server.
fn own_service(config: &Config) -> [Value; 4] {
    let (address, cluster_ip, port) =
        (config.advertised.ip(), config.services.first_address(), config.advertised.port());
    let family = |address: std::net::IpAddr| if address.is_ipv4() { "IPv4" } else { "IPv6" };
    let metadata = |labels| json!({"namespace": "default", "name": "kubernetes", "labels": labels});
    let ports = json!([{"name": "https", "port": port, "protocol": "TCP"}]);
    [
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": metadata(json!({"component": "apiserver", "provider": "kubernetes"})),
            "spec": {
                "clusterIP": cluster_ip, "clusterIPs": [cluster_ip],
                "ipFamilies": [family(cluster_ip)], "ipFamilyPolicy": "SingleStack",
                "ports": [{"name": "https", "port": 443, "targetPort": port}],
            },
        }),
        json!({
            "apiVersion": "v1", "kind": "Endpoints",
            "metadata": metadata(json!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
            "subsets": [{"addresses": [{"ip": address}], "ports": ports}],
        }),
        json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
            "metadata": metadata(json!({"kubernetes.io/service-name": "kubernetes"})),
            "addressType": family(address), "ports": ports,
            "endpoints": [{"addresses": [address], "conditions": {"ready": true}}],
        }),
        json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", "metadata": {"name": "kubernetes"},
            "spec": {"cidrs": [config.services.addresses.to_string()]},
            "status": {"conditions": [holds("Ready", "", "Services get their addresses from it")]},
        }),
    ]
}

fn local_api_service(group: &str, version: &str) -> Value {
    let labels = json!({"kube-aggregator.kubernetes.io/automanaged": "onstart"});
    let priority = if group.is_empty() { 18_000 } else { 17_000 };
    json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": format!("{version}.{group}"), "labels": labels},
        "spec": {"group": group, "version": version, "groupPriorityMinimum": priority, "versionPriority": 15},
        "status": {"conditions": [holds("Available", "Local", "This server has it built in")]},
    })
}

fn holds(kind: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": time::now()})
}
