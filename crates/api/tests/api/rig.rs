//! An API server on a store of its own, with no controllers, on loopback.

use std::net::Ipv4Addr;

use minke_api::{Api, Config, ServiceRanges};
use minke_pki::{ADMIN_KUBECONFIG, Names, Pki};
use minke_serving::Listener;
use minke_store::Store;
use minke_testbed::{Answer, Kube};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub(crate) const MAPS: &str = "/api/v1/namespaces/default/configmaps";

pub(crate) struct Rig {
    pub admin: Kube,
    pub anonymous: Kube,
    _runtime: Runtime,
    _directory: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let (runtime, directory) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let anonymous = runtime.block_on(async {
            let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
            let server = format!("https://{}", listener.address);
            let names = Names { node_name: "own".into(), hosts: vec!["127.0.0.1".into()], server };
            let config = Config {
                store: Store::open(&directory.path().join("store")).unwrap(),
                pki: Pki::open(directory.path(), names).unwrap(),
                services: ServiceRanges { addresses: "10.96.0.0/16".parse().unwrap(), node_ports: 30000..=32767 },
                advertised: "192.0.2.1:6443".parse().unwrap(),
                node_name: "own".into(),
                node_host: Some(Ipv4Addr::LOCALHOST.into()),
            };
            let anonymous = Kube::anonymous(listener.address, config.pki.ca_pem().as_bytes());
            let api = Api::start(config).await.unwrap();
            tokio::spawn(async move { api.serve(listener).await });
            anonymous
        });
        let admin = Kube::from_kubeconfig(directory.path().join(ADMIN_KUBECONFIG));
        Self { admin, anonymous, _runtime: runtime, _directory: directory }
    }

    pub(crate) fn send(&self, method: &str, path: &str, headers: &[&str], body: &str) -> Answer {
        self.admin.connect().unwrap().exchange(method, path, headers, body.as_bytes()).unwrap()
    }

    pub(crate) fn add_map(&self, name: &str) -> Value {
        self.admin.call("POST", MAPS, &json!({"metadata": {"name": name}}))
    }
}
