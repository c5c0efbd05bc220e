//! All three ports, for a node with the one pod `ns/pod`.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use minke_logs::Logs;
use minke_node::PodView;
use minke_port::*;
use serde_json::{Value, from_value, json};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::client::Client;
use crate::fake_node::FakeNode;
use crate::fake_runtime::FakeRuntime;
use crate::pki::Authority;

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct Rig {
    pub node: Arc<FakeNode>,
    pub runtime: Arc<FakeRuntime>,
    pub authority: Authority,
    pub config: Config,
    pub addresses: Addresses,
    pub pods_are_known: watch::Sender<bool>,
    directory: TempDir,
}

impl Rig {
    /// Its ports are not open yet.
    pub(crate) fn new() -> Self {
        let (directory, authority) = (tempfile::tempdir().unwrap(), Authority::new());
        let client_ca = directory.path().join("ca.crt");
        fs::write(&client_ca, authority.pem()).unwrap();
        let address = "127.0.0.1:0".parse().unwrap();
        let https = Https {
            address,
            also_at: Vec::new(),
            certificate: Certificate::SelfSigned {
                directory: directory.path().join("pki"),
                addresses: vec![address.ip()],
            },
            min_version: TlsVersion::V1_2,
            cipher_suites: Vec::new(),
            authentication: Authentication { client_ca: Some(client_ca), token_ttl: Some(HOUR), anonymous: false },
            authorization: Authorization::Webhook { allowed_ttl: HOUR, denied_ttl: HOUR },
        };
        let config = Config {
            node_name: "node".into(),
            https: Some(https),
            healthz: Some(address),
            read_only: Some(address),
            debugging_handlers: true,
            configz: json!({"kubeletconfig": {}}),
        };
        let runtime = Arc::new(FakeRuntime { old_log: directory.path().join("app/0.log"), ..FakeRuntime::default() });
        let rig = Self {
            node: Arc::default(),
            runtime,
            authority,
            config,
            addresses: Addresses::default(),
            pods_are_known: watch::Sender::new(true),
            directory,
        };
        rig.add_pod("uid", |_| {});
        rig
    }

    pub(crate) fn started() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(adjust: impl FnOnce(&mut Https)) -> Self {
        let mut rig = Self::new();
        adjust(rig.config.https.as_mut().unwrap());
        rig.start().unwrap();
        rig
    }

    pub(crate) fn backend(&self) -> Backend {
        let node = self.node.clone();
        Backend {
            pods: node.clone(),
            pods_are_known: self.pods_are_known.subscribe(),
            runtime: self.runtime.clone(),
            logs: Logs::new(),
            reviewer: Some(node.clone()),
            reports: node.clone(),
            sync_loop: Box::new(
                move || if node.is_stuck.load(Ordering::Relaxed) { Err("stuck".into()) } else { Ok(()) },
            ),
        }
    }

    pub(crate) fn start(&mut self) -> Result<(), Error> {
        let ports = Ports::bind(self.config.clone(), self.backend())?;
        self.addresses = ports.addresses();
        tokio::spawn(ports.serve());
        Ok(())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn add_pod(&self, uid: &str, adjust: impl FnOnce(&mut PodView)) {
        let pod = json!({
            "metadata": {"namespace": "ns", "name": "pod", "uid": uid},
            "spec": {
                "containers": [{"name": "app", "tty": true}],
                "initContainers": [{"name": "init"}],
                "ephemeralContainers": [{"name": "debug"}],
            },
            "status": {"phase": "Pending"},
        });
        let mut view = PodView {
            pod: Arc::new(from_value(pod).unwrap()),
            status: Arc::new(from_value(json!({"phase": "Running"})).unwrap()),
            is_ending: false,
            is_released: false,
            sandbox_id: Some("box".into()),
            cgroup: None,
            directory: PathBuf::new(),
            log_directory: self.directory.path().into(),
            probes: Arc::default(),
        };
        adjust(&mut view);
        self.node.pods.lock().unwrap().push(watch::Sender::new(view));
    }

    pub(crate) fn set_status(&self, status: Value) {
        self.node.pods.lock().unwrap()[0].send_modify(|view| view.status = Arc::new(from_value(status).unwrap()));
    }

    pub(crate) fn stranger(&self) -> Client {
        let trusted = fs::read_to_string(self.path("pki/kubelet.crt")).unwrap_or_else(|_| self.authority.pem());
        Client { trusted: Some(trusted), ..Client::plain(self.addresses.https.unwrap()) }
    }

    pub(crate) fn admin(&self) -> Client {
        self.stranger().showing(self.authority.issue("admin", |_| {}))
    }
}
