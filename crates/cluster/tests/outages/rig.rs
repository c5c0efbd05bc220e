//! A node whose process can be killed and started again, on a throwaway machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use minke_cluster::{Config, Member, Offer, Registration, StaticPods};
use minke_node::{Backoff, Node, Pressure, Surroundings};
use minke_throttle::Rate;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::api::{Api, merge};
use crate::fake_runtime::FakeRuntime;

pub(crate) const ROOT: &str = "/var/lib/node";
pub(crate) const CHECKPOINT: &str = "/var/lib/node/checkpoint";
pub(crate) const MANIFESTS: &str = "/var/lib/manifests";
pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const MAIN: &str = "/status/containerStatuses/0";

#[derive(Default)]
pub(crate) struct Rig {
    pub api: Api,
    pub runtime: Arc<FakeRuntime>,
    /// Whether the next process gets no client.
    pub is_standalone: bool,
    process: Option<JoinHandle<()>>,
}

/// Only the lifecycle's deadlines go by the real clock, and none is long enough to be waited for.
pub(crate) fn with_a_node(test: impl AsyncFnOnce(&mut Rig)) {
    minke_testbed::isolated(|| {
        fs::create_dir_all(MANIFESTS).unwrap();
        tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap().block_on(
            async {
                let mut rig = Rig::default();
                rig.restart().await;
                test(&mut rig).await;
            },
        );
    });
}

impl Rig {
    pub(crate) async fn kill(&mut self) {
        if let Some(process) = self.process.take() {
            process.abort();
            assert!(process.await.unwrap_err().is_cancelled());
        }
    }

    pub(crate) async fn restart(&mut self) {
        self.kill().await;
        let (api, runtime) = ((!self.is_standalone).then(|| self.api.clone()), self.runtime.clone());
        self.process = Some(tokio::spawn(async move {
            let (life, (of_node, of_cluster)) = (Arc::new(()), configs());
            let member = Member::new(of_cluster, api.map(|api| api.client(Arc::downgrade(&life))), drop);
            let node = Node::start(of_node, runtime.clone(), member.objects(), member.sink()).unwrap();
            node.survey().await.unwrap();
            member.run(&node, &*runtime, watch::channel(Pressure::default()).1).await;
        }));
    }

    /// Its uid is its name. `main` holds the fields of its one app.
    pub(crate) fn create(&self, name: &str, main: Value, more: Value) {
        let mut container = json!({"name": "main", "image": "app:1", "imagePullPolicy": "IfNotPresent"});
        merge(&mut container, main);
        let mut spec = json!({"containers": [container], "restartPolicy": "Always", "dnsPolicy": "None"});
        merge(&mut spec, more);
        self.api.patch("pods", name, json!({"spec": spec}));
    }

    pub(crate) async fn start(&self, name: &str, main: Value, spec: Value) {
        self.create(name, main, spec);
        self.shown(name, "/status/phase", "Running").await;
    }

    /// With a grace period that never ends.
    pub(crate) fn delete(&self, name: &str) {
        let marks = json!({"deletionTimestamp": "2200-01-01T00:00:00Z", "deletionGracePeriodSeconds": 36_000});
        self.api.patch("pods", name, json!({"metadata": marks}));
    }

    pub(crate) async fn shown(&self, pod: &str, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        let holds = || self.api.get("pods", pod).pointer(pointer) == Some(&expected);
        assert!(eventually(holds).await, "no {expected} at {pointer}: {:#}", self.api.get("pods", pod));
    }

    pub(crate) async fn called(&self, call: &str) {
        assert!(eventually(|| self.calls().contains(&call.into())).await, "no {call:?} in {:#?}", self.calls());
    }

    /// Returns its last version.
    pub(crate) async fn gone(&self, pod: &str) -> Value {
        assert!(eventually(|| self.api.get("pods", pod).is_null()).await, "{:#}", self.api.get("pods", pod));
        self.api.versions("pods", pod).pop().unwrap()
    }

    pub(crate) fn calls(&self) -> Vec<String> {
        self.runtime.state.borrow().calls.clone()
    }

    pub(crate) fn variable(&self, container: &str, name: &str) -> Option<String> {
        let all = self.runtime.container(container).unwrap().config.envs;
        all.into_iter().find(|variable| variable.key == name).map(|variable| variable.value)
    }
}

pub(crate) fn volume(pod: &str, kind: &str, name: &str) -> PathBuf {
    Path::new(ROOT).join(format!("pods/{pod}/volumes/kubernetes.io~{kind}/{name}"))
}

pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let began = std::time::Instant::now();
    while !condition() && began.elapsed() < minke_testbed::patience() {
        sleep(Duration::from_millis(10)).await;
    }
    condition()
}

fn configs() -> (minke_node::Config, Config) {
    let mut node = minke_node::Config::new("node", [127, 0, 0, 1].into(), ROOT);
    (node.surroundings, node.capacity.milli_cpu) = (Surroundings::Cluster, 2000);
    node.lifecycle.crash_backoff = Backoff { first: Duration::ZERO, max: Duration::ZERO };
    (node.lifecycle.min_grace, node.lifecycle.min_signal_to_kill) = (Duration::ZERO, Duration::from_millis(1));
    let offer = Offer { amounts: node.capacity, pods: 110, has_storage: false };
    let folder =
        StaticPods { path: MANIFESTS.into(), copies: Path::new(ROOT).join("copies"), rescan_period: MINUTE * 10 };
    let cluster = Config {
        name: "node".into(),
        version: "v1".into(),
        addresses: node.addresses(),
        port: 0,
        capacity: offer,
        allocatable: offer,
        registration: Registration { is_own_duty: true, ..Registration::default() },
        pod_cidrs: Vec::new(),
        status_update_period: Duration::from_secs(10),
        status_report_period: MINUTE * 5,
        lease_duration: Duration::from_secs(40),
        max_images: 0,
        event_rate: Rate::UNLIMITED,
        static_pods: Some(folder),
        checkpoint: Some(CHECKPOINT.into()),
    };
    (node, cluster)
}
