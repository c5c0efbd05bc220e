//! From launch on an empty data directory until a first pod is Ready.

use std::process::Command;
use std::time::{Duration, Instant};

use minke_testbed::{Image, Kube, Registry};
use serde_json::{Value, json};

use super::figures::Sheet;
use super::{Minke, Plan, millis, poll};
use crate::harness::{Daemon, Network, Stack, api, condition, control_plane, machine, worker};

const NAME: &str = "Launch to a first pod Ready";
/// Long enough for the kernel to finish with one run before the next begins.
const PAUSE: Duration = Duration::from_millis(500);

pub(super) fn measure(plan: &Plan, sheet: &mut Sheet) {
    machine::prepare();
    let registry = Registry::start();
    let image = registry.push("busybox:1", &Image::busybox().config("Cmd", ["sleep", "inf"]));
    for _ in 0..plan.share(2) {
        std::thread::sleep(PAUSE);
        let began = Instant::now();
        let minke = Minke::launch();
        run_a_pod(&minke.client(), &image);
        sheet.headline(NAME, "ms", "solo", millis(began.elapsed()));
    }

    let commands = upstream_commands(&image);
    std::thread::sleep(PAUSE);
    let began = Instant::now();
    let _upstream = launch_upstream(commands);
    run_a_pod(api::client(), &image);
    sheet.headline(NAME, "ms", "upstream", millis(began.elapsed()));
}

/// Writes the files of all upstream's parts, and returns the commands of its control plane.
pub(super) fn upstream_commands(image: &str) -> [(&'static str, Command); 4] {
    let stack = Stack::named("upstream");
    let (authority, _) = control_plane::configure(stack);
    // With the pod's image as the sandbox's too, upstream has no more to pull than minke.
    worker::configure(stack, &authority, image, worker::Pace::Usual);
    control_plane::upstream(&authority, "/var/lib/etcd")
}

/// All at once.
pub(super) fn launch_upstream(control_plane: [(&'static str, Command); 4]) -> Vec<Daemon> {
    let stack = Stack::named("upstream");
    let mut all = Vec::from(control_plane.map(|(name, mut command)| Daemon::start(name, &mut command)));
    all.extend([worker::launch_runtime(stack, Network::Usual), worker::launch_node(stack, json!({}))]);
    all
}

/// An ordinary pod: it is scheduled, gets a token, and has its image pulled.
pub(super) fn run_a_pod(client: &Kube, image: &str) {
    let pod = json!({"metadata": {"name": "first"}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let pods = "/api/v1/namespaces/default/pods";
    poll(|| client.request("POST", pods, &pod).is_ok_and(|(status, _)| status == 201));
    let is_ready = |event: Value| condition(&event["object"], "Ready")["status"] == "True";
    poll(|| client.connect().unwrap().watch(&format!("{pods}?watch=true")).any(is_ready));
}
