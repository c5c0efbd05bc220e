//! A node in a temporary directory, and a record of all that it reports.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_node::{Backoff, Config, Event, LocalObjects, Node, Objects, Settings, Sink, Surroundings, Wait};
use minke_testbed::patience;
use serde_json::{Value, from_value, json};
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::fake_runtime::FakeRuntime;

const NEVER: Backoff = Backoff { first: Duration::from_secs(36_000), max: Duration::from_secs(36_000) };

pub(crate) struct Rig {
    pub node: Node,
    pub runtime: Arc<FakeRuntime>,
    pub objects: Arc<LocalObjects>,
    pub record: Arc<Record>,
    pub root: TempDir,
}

#[derive(Default)]
pub(crate) struct Record {
    /// Everything but statuses, as `<pod> <what>`.
    pub lines: watch::Sender<Vec<String>>,
    statuses: watch::Sender<serde_json::Map<String, Value>>,
}

impl Record {
    fn add(&self, pod: &Pod, line: String) {
        self.lines.send_modify(|lines| lines.push(format!("{} {line}", pod.metadata.name.as_ref().unwrap())));
    }
}

impl Sink for Record {
    fn status(&self, pod: &Pod, status: &PodStatus) {
        self.statuses.send_modify(|all| {
            assert_ne!(all.insert(pod.metadata.name.clone().unwrap(), json!(status)), Some(json!(status)));
        });
    }

    fn waiting(&self, pod: &Pod, container: &str, wait: Option<&Wait>) {
        wait.iter().for_each(|wait| self.add(pod, format!("{container}: {}", wait.reason)));
    }

    fn event(&self, pod: &Pod, event: Event) {
        self.add(pod, format!("{}: {}", event.reason, event.message));
    }

    fn log(&self, pod: &Pod, container: &str, restart_count: u32, path: &Path) {
        assert!(path.is_file());
        self.add(pod, format!("log of {container} {restart_count}"));
    }

    fn gone(&self, pod: &Pod) {
        self.add(pod, "gone".into());
    }
}

/// Its uid is its name. `main` holds the fields of its one app.
pub(crate) fn pod(name: &str, main: Value, spec: Value) -> Pod {
    let merge = |mut base: Value, extra: Value| {
        base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        base
    };
    let main = merge(json!({"name": "main", "image": "app:1", "imagePullPolicy": "IfNotPresent"}), main);
    let spec = merge(json!({"containers": [main], "restartPolicy": "Never", "dnsPolicy": "None"}), spec);
    from_value(json!({"metadata": {"name": name, "namespace": "default", "uid": name}, "spec": spec})).unwrap()
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(|_| {})
    }

    /// No failure is retried by a timer, so whatever recovers was told to by news.
    pub(crate) fn with(adjust: impl FnOnce(&mut Config)) -> Self {
        let objects = Arc::new(LocalObjects::default());
        Self::start(tempfile::tempdir().unwrap(), Arc::default(), (objects.clone(), objects), adjust)
    }

    /// The node of a cluster, with two cores.
    pub(crate) fn in_cluster(source: Arc<dyn Objects>) -> Self {
        Self::start(tempfile::tempdir().unwrap(), Arc::default(), (Arc::default(), source), as_in_cluster)
    }

    /// Another node over the same runtime and files, which has made its survey.
    pub(crate) async fn restarted(self) -> Self {
        drop(self.node);
        let rig = Self::start(self.root, self.runtime, (self.objects.clone(), self.objects), as_in_cluster);
        rig.node.survey().await.unwrap();
        rig
    }

    fn start(
        root: TempDir,
        runtime: Arc<FakeRuntime>,
        (objects, source): (Arc<LocalObjects>, Arc<dyn Objects>),
        adjust: impl FnOnce(&mut Config),
    ) -> Self {
        let mut config = Config::new("node", [127, 0, 0, 1].into(), root.path());
        let short = Duration::from_millis(10);
        config.lifecycle = Settings {
            call_backoff: NEVER,
            pull_backoff: NEVER,
            crash_backoff: Backoff { first: short, max: short },
            min_grace: short,
            min_signal_to_kill: short,
            probe_amnesty: Duration::ZERO,
            ..Settings::default()
        };
        adjust(&mut config);
        let record = Arc::new(Record::default());
        let node = Node::start(config, runtime.clone(), source, record.clone()).unwrap();
        Self { node, runtime, objects, record, root }
    }

    pub(crate) fn add(&self, name: &str, main: Value, spec: Value) {
        self.node.update(pod(name, main, spec)).unwrap();
    }

    pub(crate) fn put_config_map(&self, name: &str, data: Value) {
        self.objects.put_config_map(from_value(json!({"metadata": {"name": name}, "data": data})).unwrap());
    }

    pub(crate) fn put_secret(&self, name: &str, key: &str, value: &str) {
        let data = json!({key: k8s_openapi::ByteString(value.into())});
        self.objects.put_secret(from_value(json!({"metadata": {"name": name}, "data": data})).unwrap());
    }

    /// Waits until a place in the statuses, such as `/web/phase`, has this value.
    pub(crate) async fn status(&self, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        until(
            &self.record.statuses,
            |all| json!(all).pointer(pointer) == Some(&expected),
            |all| format!("{expected} at {pointer}: {:#}", json!(all)),
        )
        .await;
    }

    pub(crate) fn last_status(&self, name: &str) -> Value {
        self.record.statuses.borrow()[name].clone()
    }

    pub(crate) fn calls(&self) -> Vec<String> {
        self.runtime.state.borrow().calls.clone()
    }

    pub(crate) async fn reported(&self, text: &str) {
        until(
            &self.record.lines,
            |lines| lines.iter().any(|line| line.contains(text)),
            |lines| format!("{text:?} in {lines:#?}"),
        )
        .await;
    }

    pub(crate) async fn called(&self, call: &str) {
        until(
            &self.runtime.state,
            |state| state.calls.iter().any(|each| each == call),
            |state| format!("{call:?} in {:#?}", state.calls),
        )
        .await;
    }

    /// The host's side of one of a container's mounts.
    pub(crate) fn mounted(&self, container: &str, at: &str) -> PathBuf {
        let mounts = self.runtime.container(container).unwrap().config.mounts;
        mounts.into_iter().find(|mount| mount.container_path == at).unwrap().host_path.into()
    }

    /// Deletes the last pod, and checks that nothing is left of any.
    pub(crate) async fn finish(&self, name: &str) {
        self.node.delete(name, None);
        self.gone(name).await;
        let state = self.runtime.state.borrow();
        assert_eq!((state.sandboxes.len(), state.containers.len()), (0, 0));
        for directory in ["pods", "logs", "links"] {
            assert_eq!(fs::read_dir(self.root.path().join(directory)).into_iter().flatten().count(), 0, "{directory}");
        }
    }

    pub(crate) async fn gone(&self, name: &str) {
        timeout(patience(), self.node.gone(name))
            .await
            .unwrap_or_else(|_| panic!("{:#?}", *self.record.lines.borrow()));
        let lines = self.record.lines.borrow();
        assert_eq!(lines.iter().rfind(|line| line.starts_with(name)), Some(&format!("{name} gone")));
    }
}

fn as_in_cluster(config: &mut Config) {
    (config.surroundings, config.capacity.milli_cpu) = (Surroundings::Cluster, 2000);
    config.log_link_dir = Some(config.root_dir.join("links"));
}

async fn until<T>(source: &watch::Sender<T>, condition: impl FnMut(&T) -> bool, describe: impl FnOnce(&T) -> String) {
    let met = timeout(patience(), source.subscribe().wait_for(condition)).await.is_ok();
    assert!(met, "gave up waiting for {}", describe(&source.borrow()));
}

/// For a test that must be root.
pub(crate) fn isolated(test: impl AsyncFnOnce()) {
    minke_testbed::isolated(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test())
    });
}

/// For what the node does without reporting it.
pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    timeout(patience(), polling).await.unwrap();
}
