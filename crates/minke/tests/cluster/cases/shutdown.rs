//! The machine shuts down, as a stand-in for logind says on the throwaway machine's own system bus.

use std::fs;
use std::path::Path;
use std::time::Duration;

use minke_testbed::{Bus, Logind, LogindState};
use serde_json::{Value, json};

use crate::harness::{Case, IDLE, MANIFESTS, NODE, Pod, Scene, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_shutdown_ends_pods_by_priority_and_reports_them_before_it_goes_on).alone().needs_minke_node(),
    case!(a_node_that_restarts_in_a_shutdown_carries_it_on_until_it_is_cancelled).alone().needs_minke_node(),
];

const TERMINATED: &str = "Pod was terminated in response to imminent node shutdown.";
/// Once it is asked to stop it says so, and ends when it is let.
const LINGERING: &str = "trap 'echo >>/shared/asked; until [ -e /shared/go ]; do sleep .1; done; exit 0' TERM
    echo up; sleep inf & wait";

fn settings() -> Value {
    json!({"shutdownGracePeriod": "20m", "shutdownGracePeriodCriticalPods": "10m"})
}

/// Restarts the node under a logind, and starts a lingering pod and a critical one.
fn prepare<'a>(scene: &'a Scene) -> (Bus, Logind, Pod<'a>, Pod<'a>) {
    let socket = Path::new("/run/dbus/system_bus_socket");
    let bus = Bus::start(socket);
    let logind = Logind::start(socket, LogindState { longest_delay: Duration::from_secs(3600), ..Default::default() });
    scene.cluster.restart_node(settings());
    let plain = scene.pod("plain", LINGERING).spec(json!({"terminationGracePeriodSeconds": 600})).create();
    let critical = json!({"priorityClassName": "system-node-critical", "terminationGracePeriodSeconds": 1});
    let vital = scene.pod("vital", "trap '' TERM; echo up; sleep inf & wait").spec(critical).create();
    for pod in [&plain, &vital] {
        pod.until_ready();
        pod.until_logged("up");
    }
    wait_until("the node to take a lock", || logind.locks() == [true]);
    (bus, logind, plain, vital)
}

#[track_caller]
fn check_terminated(pod: &Value, phase: &str) {
    let (status, disruption) = (&pod["status"], condition(pod, "DisruptionTarget"));
    assert_eq!([&status["phase"], &status["reason"], &status["message"]], [phase, "Terminated", TERMINATED]);
    assert_eq!([&disruption["status"], &disruption["reason"]], ["True", "TerminationByKubelet"]);
}

#[track_caller]
fn check_closed(scene: &Scene, name: &str) {
    wait_until("the node to say so", || condition(&scene.node(), "Ready")["message"] == "node is shutting down");
    assert_eq!(condition(&scene.node(), "Ready")["status"], "False");
    assert_eq!(scene.pod(name, IDLE).bound().create().until_phase("Failed")["status"]["reason"], "NodeShutdown");
}

fn a_shutdown_ends_pods_by_priority_and_reports_them_before_it_goes_on(scene: &Scene) {
    let (_bus, logind, plain, vital) = prepare(scene);
    logind.prepare_for_shutdown(true);
    scene.read("asked");
    check_closed(scene, "late");
    assert_eq!((vital.events("Killing"), logind.locks()), (vec![], vec![true]));

    scene.write("go", "");
    wait_until("the lock's release", || logind.locks() == [false]);
    check_terminated(&vital.get(), "Failed");
    check_terminated(&plain.get(), "Succeeded");
}

fn a_node_that_restarts_in_a_shutdown_carries_it_on_until_it_is_cancelled(scene: &Scene) {
    let (_bus, logind, plain, vital) = prepare(scene);
    let file = format!("{MANIFESTS}/{}.json", scene.namespace);
    scene.write(
        &file,
        &scene.pod("static", "trap exit TERM; echo >>/shared/runs; sleep inf & wait").manifest.to_string(),
    );
    let (mirror, process) = (scene.pod_named(&format!("static-{NODE}")), vital.until_process());
    scene.read("runs");
    logind.prepare_for_shutdown(true);
    scene.read("asked");
    mirror.until("to be terminated", |pod| pod["status"]["reason"] == "Terminated");

    scene.cluster.restart_node(settings());
    check_closed(scene, "late");
    assert_eq!(scene.read("runs"), "", "the static pod has run again");

    logind.prepare_for_shutdown(false);
    wait_until("a new lock", || logind.locks() == [false, true]);
    mirror
        .until("to run again", |pod| condition(pod, "Ready")["status"] == "True" && pod["status"]["reason"].is_null());
    scene.write("go", "");
    check_terminated(&plain.until_phase("Succeeded"), "Succeeded");
    scene.pod("after", IDLE).start();
    assert_eq!((vital.process(), vital.events("Killing")), (Some(process), vec![]));
    fs::remove_file(file).unwrap();
}
