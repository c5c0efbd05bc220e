//! An API on a store of its own, with the controllers running.
#![allow(clippy::unwrap_used, clippy::panic, reason = "it is all test code")]

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use minke_api::{Api, ServiceRanges};
use minke_client::{Client, Transport};
use minke_model::{Json, User};
use minke_pki::{Names, Pki};
use minke_store::Store;
use minke_throttle::Rate;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use crate::storage::Folders;

pub(crate) const NODES: &str = "/api/v1/nodes";
pub(crate) const NAMESPACES: &str = "/api/v1/namespaces";
pub(crate) const PODS: &str = "/api/v1/namespaces/default/pods";
pub(crate) const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub(crate) const EVENTS: &str = "/api/v1/namespaces/default/events";
pub(crate) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub(crate) const WIDGETS: &str = "/apis/a.test/v1/namespaces/default/widgets";

pub(crate) struct Rig {
    pub client: Client,
    pub ca_pem: String,
    pub folders: Arc<Folders>,
    api: Api,
    /// The method and the path of each of the controllers' calls.
    calls: Arc<Mutex<Vec<String>>>,
    controllers: Option<AbortOnDropHandle<()>>,
    _directory: TempDir,
}

fn client(api: &Api, calls: Arc<Mutex<Vec<String>>>) -> Client {
    let (api, user) = (api.clone(), Arc::new(User::new("tester", "system:masters")));
    let service = tower::service_fn(move |request: Request<Full<Bytes>>| {
        calls.lock().unwrap().push(format!("{} {}", request.method(), request.uri()));
        let (api, user) = (api.clone(), user.clone());
        async move { Ok(api.call(user, request).await) }
    });
    Client::new(move || Transport::new(service.clone()), Rate::UNLIMITED)
}

impl Rig {
    pub(crate) async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(&directory.path().join("store")).unwrap();
        let names =
            Names { node_name: "own".into(), hosts: vec!["localhost".into()], server: "https://localhost".into() };
        let pki = Pki::open(directory.path(), names).unwrap();
        let ca_pem = pki.ca_pem().to_owned();
        let services = ServiceRanges { addresses: "10.96.0.0/16".parse().unwrap(), node_ports: 30000..=32767 };
        let (advertised, node_name) = ("192.0.2.1:6443".parse().unwrap(), "own".into());
        let config = minke_api::Config { store, pki, services, advertised, node_name, node_host: None };
        let api = Api::start(config).await.unwrap();
        let (client, calls) = (client(&api, Arc::default()), Arc::default());
        let mut rig =
            Self { client, ca_pem, folders: Arc::default(), api, calls, controllers: None, _directory: directory };
        rig.start();
        rig.appears("/api/v1/namespaces/default/serviceaccounts/default").await;
        rig
    }

    pub(crate) fn start(&mut self) {
        let api = self.api.clone();
        let config = minke_controllers::Config {
            ca_pem: self.ca_pem.clone(),
            pod_range: Some("10.1.0.0/23".parse().unwrap()),
            sign_secret_token: Arc::new(move |account, secret| api.access().sign_secret_token(account, secret)),
            folders: Some(self.folders.clone()),
        };
        let run = minke_controllers::run(client(&self.api, self.calls.clone()), config);
        self.controllers = Some(AbortOnDropHandle::new(tokio::spawn(run)));
    }

    pub(crate) async fn stop(&mut self) {
        let controllers = self.controllers.take().unwrap();
        controllers.abort();
        assert!(controllers.await.unwrap_err().is_cancelled());
    }

    /// Those since it was last asked.
    pub(crate) fn calls(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// Null if there is nothing there.
    pub(crate) async fn get(&self, path: &str) -> Value {
        match self.client.get(path).await {
            Err(error) if error.code() == Some(404) => Value::Null,
            answer => answer.unwrap(),
        }
    }

    pub(crate) async fn post(&self, path: &str, object: Value) -> Value {
        self.client.post(path, &object).await.unwrap()
    }

    pub(crate) async fn merge(&self, path: &str, patch: Value) -> Value {
        self.client.merge(path, &patch).await.unwrap()
    }

    pub(crate) async fn delete(&self, path: &str, options: Value) {
        self.client.delete(path, &options).await.unwrap();
    }

    pub(crate) async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + minke_testbed::patience();
        loop {
            let found = self.get(path).await;
            if holds(&found) {
                return found;
            }
            let has_ended = self.controllers.as_ref().is_some_and(AbortOnDropHandle::is_finished);
            assert!(Instant::now() < deadline && !has_ended, "gave up waiting for {path}: {found}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub(crate) async fn appears(&self, path: &str) -> Value {
        self.until(path, |found| !found.is_null()).await
    }

    pub(crate) async fn goes(&self, path: &str) {
        self.until(path, Value::is_null).await;
    }

    /// Waits until the slowest of the controllers has had its turn at all that came before.
    pub(crate) async fn settle(&self) {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"});
        self.post(MAPS, json!({"metadata": {"name": "marker", "ownerReferences": [owner]}})).await;
        self.goes(&format!("{MAPS}/marker")).await;
    }

    /// With one CPU.
    pub(crate) async fn add_node(&self, name: &str) {
        let room = json!({"cpu": "1", "memory": "1Gi", "pods": "110"});
        let status =
            json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
        self.post(NODES, json!({"metadata": {"name": name}, "status": status})).await;
        self.until(&format!("{NODES}/{name}"), |node| taints(node).is_empty()).await;
    }

    /// Bound to `node`, with the label `app: web`.
    pub(crate) async fn add_ready_pod(&self, name: &str, node: &str, address: &str, metadata: Value) {
        let mut pod = pod(name, json!({"nodeName": node}));
        metadata.entries().for_each(|(field, value)| pod["metadata"][field] = value.clone());
        self.post(PODS, pod).await;
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let status = json!({"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "conditions": ready});
        self.merge(&format!("{PODS}/{name}/status"), json!({"status": status})).await;
    }

    pub(crate) async fn define_widgets(&self) {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let spec = json!({
            "group": "a.test", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        self.post(DEFINITIONS, json!({"metadata": {"name": "widgets.a.test"}, "spec": spec})).await;
    }
}

/// Moves the controllers' clock on at a stroke, as if the process had been frozen.
pub(crate) async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
    tokio::task::yield_now().await;
}

pub(crate) fn pod(name: &str, mut spec: Value) -> Value {
    let ports = json!([{"name": "http", "containerPort": 8080}]);
    spec.or_set("containers", json!([{"name": "main", "image": "app", "ports": ports}]));
    json!({"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec})
}

pub(crate) fn widget(metadata: Value) -> Value {
    json!({"apiVersion": "a.test/v1", "kind": "Widget", "metadata": metadata})
}

pub(crate) fn reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "blockOwnerDeletion": true,
    })
}

/// As in `not-ready:NoSchedule`.
pub(crate) fn taints(node: &Value) -> Vec<String> {
    let short =
        |taint: &Value| format!("{}:{}", taint["key"].text().rsplit('/').next().unwrap(), taint["effect"].text());
    node["spec"]["taints"].items().iter().map(short).collect()
}

pub(crate) fn has_event(list: &Value, name: &str, reason: &str) -> bool {
    list["items"].items().iter().any(|event| event["involvedObject"]["name"] == name && event["reason"] == reason)
}
