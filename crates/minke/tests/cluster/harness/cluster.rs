//! A running cluster of one node, with a registry.

use std::sync::Mutex;

use minke_testbed::{Image, Registry};
use serde_json::{Value, json};

use super::daemon::{self, Daemon};
use super::{Authority, Identity, NODE, Network, Stack, api, condition, control_plane, machine, wait_until, worker};

pub(crate) struct Cluster {
    pub(crate) stack: Stack,
    pub(crate) authority: Authority,
    pub(crate) admin: Identity,
    pub(crate) registry: Registry,
    /// Busybox, in that registry.
    pub(crate) image: String,
    node: Mutex<Part<Value>>,
    runtime: Mutex<Part<Network>>,
    _control_plane: Vec<Daemon>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NodeProgram {
    Minke,
    Kubelet,
}

/// A daemon that cases can restart, and what it was last started with.
struct Part<T> {
    daemon: Option<Daemon>,
    setup: T,
}

impl Cluster {
    pub(super) fn start(stack: Stack) -> Self {
        machine::prepare();
        let (authority, admin) = control_plane::configure(stack);
        let registry = Registry::start();
        let sandbox_image = registry.push("pause:1", &Image::busybox().config("Cmd", ["sleep", "inf"]));
        worker::configure(stack, &authority, &sandbox_image, worker::Pace::Hurried);
        let cluster = Self {
            _control_plane: control_plane::start(stack, &authority),
            image: registry.push("busybox:1", &Image::busybox()),
            node: Mutex::new(Part { daemon: None, setup: json!({}) }),
            runtime: Mutex::new(Part { daemon: None, setup: Network::Usual }),
            stack,
            authority,
            admin,
            registry,
        };
        cluster.restore();
        cluster
    }

    /// Undoes what a case did to the node and the runtime, and waits until the node is empty and takes pods.
    pub(super) fn restore(&self) {
        if !self.stack.is_solo && !self.runtime.lock().unwrap().runs_with(&Network::Usual) {
            self.restart_runtime(Network::Usual);
        }
        if !self.node.lock().unwrap().runs_with(&json!({})) {
            self.restart_node(json!({}));
        }
        wait_until("the earlier cases' pods to be gone", || api::list("/api/v1/pods").is_empty());
        wait_until("the node to be ready, with a range of addresses and no taint", || {
            let node = api::find(&format!("/api/v1/nodes/{NODE}")).unwrap_or_default();
            let spec = &node["spec"];
            condition(&node, "Ready")["status"] == "True" && spec["podCIDR"].is_string() && spec["taints"].is_null()
        });
    }

    pub(crate) fn kill_node(&self) {
        self.node.lock().unwrap().daemon = None;
    }

    /// Kills the node, and starts it with these changes to its usual configuration.
    pub(crate) fn restart_node(&self, changes: Value) {
        self.relaunch_node(changes);
        wait_until("the node to know its pods again", knows_running_pods);
    }

    /// The same, but it waits only for the node's port, and so needs no API.
    pub(crate) fn relaunch_node(&self, changes: Value) {
        self.kill_node();
        let daemon = Some(worker::start_node(self.stack, changes.clone()));
        *self.node.lock().unwrap() = Part { daemon, setup: changes };
    }

    /// Kills the node, and starts minke or the kubelet in its place. The next case gets the stack's own again.
    pub(crate) fn swap_node(&self, to: NodeProgram) {
        self.kill_node();
        let stack = Stack { minke_node: to == NodeProgram::Minke, ..self.stack };
        let daemon = Some(worker::start_node(stack, json!({})));
        let setup = if stack.minke_node == self.stack.minke_node { json!({}) } else { Value::Null };
        *self.node.lock().unwrap() = Part { daemon, setup };
        wait_until("the node to know its pods", knows_running_pods);
    }

    pub(crate) fn kill_runtime(&self) {
        assert!(!self.stack.is_solo, "the case needs a runtime that is a process of its own");
        self.runtime.lock().unwrap().daemon = None;
    }

    pub(crate) fn restart_runtime(&self, network: Network) {
        self.kill_runtime();
        let daemon = Some(worker::start_runtime(self.stack, network));
        *self.runtime.lock().unwrap() = Part { daemon, setup: network };
    }

    /// Starts whichever of the two has been killed, and waits for neither.
    pub(crate) fn revive(&self) {
        let (mut node, mut runtime) = (self.node.lock().unwrap(), self.runtime.lock().unwrap());
        let (changes, network) = (node.setup.clone(), runtime.setup);
        runtime.daemon.get_or_insert_with(|| worker::launch_runtime(self.stack, network));
        node.daemon.get_or_insert_with(|| worker::launch_node(self.stack, changes));
    }

    pub(crate) fn has_own_network(&self) -> bool {
        self.stack.minke_runtime && self.runtime.lock().unwrap().setup == Network::Usual
    }

    pub(crate) fn assert_running(&self) {
        self.pids();
    }

    /// Of the node and of the runtime. Fails if either has ended by itself.
    pub(crate) fn pids(&self) -> [u32; 2] {
        let node = self.node.lock().unwrap().daemon.as_mut().map(Daemon::pid);
        let runtime = self.runtime.lock().unwrap().daemon.as_mut().map(Daemon::pid);
        [node.unwrap(), runtime.unwrap()]
    }

    /// The most memory that any of minke's daemons has held, in MiB. 0 if there is none.
    pub(crate) fn peak_memory_of_minke(&self) -> u64 {
        let node = self.node.lock().unwrap().daemon.as_ref().map(Daemon::peak_memory);
        let runtime = self.runtime.lock().unwrap().daemon.as_ref().map(Daemon::peak_memory);
        node.filter(|_| self.stack.minke_node).max(runtime.filter(|_| self.stack.minke_runtime)).unwrap_or(0)
    }

    /// All that the node and the runtime have logged.
    pub(crate) fn log(&self) -> String {
        daemon::log("node") + &daemon::log("runtime")
    }
}

impl<T: PartialEq> Part<T> {
    fn runs_with(&self, setup: &T) -> bool {
        self.daemon.is_some() && self.setup == *setup
    }
}

/// A node opens its port before it has heard of its pods, and until then refuses their execs and logs.
fn knows_running_pods() -> bool {
    let identity = |pod: &Value| [pod["metadata"]["namespace"].clone(), pod["metadata"]["name"].clone()];
    let listed = api::try_text(&format!("/api/v1/nodes/{NODE}/proxy/pods")).unwrap_or_default();
    let listed = serde_json::from_str::<Value>(&listed).unwrap_or_default();
    let known = Vec::from_iter(listed["items"].as_array().into_iter().flatten().map(identity));
    api::list("/api/v1/pods?fieldSelector=status.phase=Running").iter().all(|pod| known.contains(&identity(pod)))
}
