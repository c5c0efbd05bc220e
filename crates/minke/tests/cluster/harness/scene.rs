//! What one case has to itself: a namespace, and a directory on the machine.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use minke_testbed::patience;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::control_plane::ADMIN_KUBECONFIG;
use super::stack::tool;
use super::{Draft, NODE, Pod, api, daemon, machine};

const MAX_EVENTS_SHOWN: usize = 100;

pub(crate) struct Scene<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) namespace: String,
    /// Each pod's first container has it as `/shared`.
    pub(crate) directory: PathBuf,
}

impl<'a> Scene<'a> {
    pub(super) fn new(cluster: &'a Cluster, number: usize) -> Self {
        let namespace = format!("case-{number:02}");
        Self { cluster, directory: PathBuf::from("/var/lib/cases").join(&namespace), namespace }
    }

    pub(super) fn set_up(&self) {
        fs::create_dir_all(&self.directory).unwrap();
        api::create("/api/v1/namespaces", json!({"metadata": {"name": self.namespace}}));
        wait_until("the namespace's service account and CA", || {
            ["serviceaccounts/default", "configmaps/kube-root-ca.crt"]
                .iter()
                .all(|o| api::find(&self.path(o)).is_some())
        });
    }

    pub(super) fn tear_down(&self) {
        api::delete(&self.path("pods?gracePeriodSeconds=1"));
    }

    /// The API path of something in this namespace, such as `secrets` or `pods/a`.
    pub(crate) fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/{rest}", self.namespace)
    }

    /// A pod with one container, `main`, that runs a shell script.
    pub(crate) fn pod(&self, name: &str, script: &str) -> Draft<'_> {
        Draft::new(self, name, script)
    }

    /// A pod that something else makes.
    pub(crate) fn pod_named(&self, name: &str) -> Pod<'_> {
        Pod { scene: self, name: name.into() }
    }

    pub(crate) fn node(&self) -> Value {
        api::get(&format!("/api/v1/nodes/{NODE}"))
    }

    /// The API path that leads to a path on the node's HTTPS port.
    pub(crate) fn on_node(&self, path: &str) -> String {
        format!("/api/v1/nodes/{NODE}/proxy{path}")
    }

    /// A program whose kubectl is the administrator's. `arguments` are split at spaces.
    pub(crate) fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = tool(program);
        command.env("KUBECONFIG", ADMIN_KUBECONFIG).args(arguments.split_whitespace());
        command
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> Command {
        self.command("kubectl", &format!("--namespace={} {arguments}", self.namespace))
    }

    /// Writes a file in the shared directory, or at an absolute path.
    pub(crate) fn write(&self, name: &str, content: &str) {
        machine::write(self.directory.join(name), content);
    }

    /// Waits for a file in the shared directory to end in a newline, and returns what is before that.
    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        let whole = || Some(fs::read_to_string(self.directory.join(name)).ok()?.strip_suffix('\n')?.to_owned());
        wait_for(&format!("the file {name}"), whole)
    }

    /// What the cluster knows of this namespace, for the report of a failure.
    pub(super) fn evidence(&self) -> String {
        let items = |kind| {
            let list = api::try_text(&self.path(kind)).and_then(|text| serde_json::from_str::<Value>(&text).ok());
            list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default().into_iter()
        };
        let pods = items("pods").map(|pod| format!("  pod {}: {}\n", pod["metadata"]["name"], pod["status"]));
        let events = items("events").take(MAX_EVENTS_SHOWN).map(|event| {
            let (pod, count) = (&event["involvedObject"]["name"], &event["count"]);
            format!("  event of {pod} (x{count}): {} {}\n", event["reason"], event["message"])
        });
        pods.chain(events).chain(["node", "runtime"].map(|part| daemon::tail(part, &self.namespace))).collect()
    }
}

/// Returns the first thing that `look` finds. It looks less often than the test bed does, as each look is a request.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience();
    let mut pause = Duration::from_millis(10);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up after {:?} waiting for {what}", patience());
        thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(300));
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
