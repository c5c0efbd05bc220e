//! A cluster of one node as it would be run in earnest, unlike the cases': every controller, and the usual periods.

use std::{fs, thread};

use minke_testbed::{Image, Layer, Registry, shell};
use serde_json::{Value, json};

use super::{pods, usage};
use crate::harness::worker::{self, Pace};
use crate::harness::{Authority, Daemon, Identity, NODE, NODE_IP, Network, Stack};
use crate::harness::{api, condition, control_plane, machine, minke_under_test, tail, tool, wait_until};

/// The program of every pod that needs no shell. No daemon is started by this name.
pub(super) const WORKLOAD: &str = "/workload";
const MAX_PODS: usize = 1100;
/// So that no log is rotated away before it is read.
const MAX_LOG: &str = "1Gi";

pub(super) struct Rig {
    pub(super) stack: Stack,
    pub(super) registry: Registry,
    pub(super) authority: Authority,
    pub(super) admin: Identity,
    /// In MiB, before any daemon was started.
    pub(super) available_before: f64,
    pub(super) workload: Image,
    workload_name: String,
    busybox_name: String,
    _daemons: Vec<Daemon>,
}

impl Rig {
    /// Returns when both of its images are on the node, and there is no pod.
    pub(super) fn start(stack: Stack) -> Self {
        machine::prepare();
        let (authority, admin) = control_plane::configure(stack);
        let registry = Registry::start();
        let program = fs::read(workload_program()).unwrap();
        let image = |path: &str| {
            Image::new().layer(Layer::new().file(&path[1..], &program).mode(0o755)).config("Entrypoint", [path])
        };
        worker::configure(stack, &authority, &registry.push("pause:1", &image("/pause")), Pace::Usual);
        let rig = Self {
            workload_name: registry.push("workload:1", &image(WORKLOAD)),
            busybox_name: registry.push("busybox:1", &Image::busybox()),
            workload: image(WORKLOAD),
            available_before: usage::settled_available(),
            _daemons: if stack.is_solo { start_solo() } else { start_parts(stack, &authority) },
            stack,
            registry,
            authority,
            admin,
        };
        wait_until("the node to be ready, and the namespace to be furnished", || {
            let find = |path: &str| api::client().find(&format!("/api/v1/{path}"));
            let (node, furniture) =
                (find(&format!("nodes/{NODE}")), ["serviceaccounts/default", "configmaps/kube-root-ca.crt"]);
            condition(&node, "Ready")["status"] == "True"
                && node["spec"]["taints"].is_null()
                && furniture.iter().all(|object| find(&format!("namespaces/default/{object}")).is_object())
        });
        let (first, init) = (["first".to_owned()], rig.busybox("init", &["true"]));
        pods::start(&first, &json!({"initContainers": [init], "containers": [rig.workload(&[])]}), pods::is_ready);
        pods::remove(&first);
        rig
    }

    /// A container that runs `workload.c`.
    pub(super) fn workload(&self, arguments: &[&str]) -> Value {
        json!({"name": "main", "image": self.workload_name, "args": arguments})
    }

    pub(super) fn busybox(&self, name: &str, command: &[&str]) -> Value {
        json!({"name": name, "image": self.busybox_name, "command": command})
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            eprint!("{}", ["API server", "runtime", "node"].map(|part| tail(part, "")).concat());
        }
    }
}

/// Where the machine itself has it, compiled at the first call.
pub(super) fn workload_program() -> &'static str {
    const PATH: &str = "/tmp/workload";
    if !fs::exists(PATH).unwrap() {
        fs::write(format!("{PATH}.c"), include_str!("workload.c")).unwrap();
        shell(&format!("cc -static -O2 -s -o {PATH} {PATH}.c"));
    }
    PATH
}

fn start_solo() -> Vec<Daemon> {
    let mut command = tool(&minke_under_test());
    command.args(["up", "--node-ip", &NODE_IP.to_string(), "--", "--config", worker::CONFIG]);
    command.args([format!("--max-pods={MAX_PODS}"), format!("--container-log-max-size={MAX_LOG}")]);
    vec![Daemon::start("node", &mut command).until("the API server", api::is_ready)]
}

fn start_parts(stack: Stack, authority: &Authority) -> Vec<Daemon> {
    let [etcd, server, scheduler, mut controllers] = control_plane::upstream(authority, "/var/lib/etcd");
    controllers.1.args(["--controllers=*", "--cluster-cidr=10.244.0.0/16", "--node-cidr-mask-size=21"]);
    let start = |(name, mut command)| Daemon::start(name, &mut command);
    vec![
        start(etcd),
        start(server).until("the API server", api::is_ready),
        start(scheduler),
        start(controllers),
        worker::start_runtime(stack, Network::Usual),
        worker::launch_node(stack, json!({"maxPods": MAX_PODS, "containerLogMaxSize": MAX_LOG})),
    ]
}
