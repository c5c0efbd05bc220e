//! `minke why`, on the node's machine.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Case, IDLE, Scene, Session, api, case, minke_under_test, output_of, wait_for};

pub(super) const CASES: &[Case] = &[
    case!(why_tells_a_pods_waits_and_its_life_and_no_secret).needs_minke_node(),
    case!(why_tells_what_the_runtime_kept_after_the_node_restarts).needs_minke_node().alone(),
];

fn why(scene: &Scene, name: &str) -> Command {
    let mut command = Command::new(minke_under_test());
    command.args(["why", "-n", &scene.namespace, name]).env_remove("CLICOLOR_FORCE");
    command
}

fn until_told(scene: &Scene, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let told = || serde_json::from_str(&Session::start(why(scene, name).arg("--json")).finish().stdout).ok();
    wait_for(&format!("`minke why` to tell {what}"), || told().filter(&holds))
}

fn kinds<'a>(told: &'a Value, container: &str) -> Vec<&'a str> {
    let own = told["timeline"].as_array().unwrap().iter().filter(|entry| entry["container"] == container);
    own.map(|entry| entry["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_fails(command: &mut Command, error: &str) {
    let ended = Session::start(command).finish();
    assert!(ended.code == Some(1) && ended.stdout.is_empty() && ended.stderr.contains(error), "{ended:?}");
}

fn why_tells_a_pods_waits_and_its_life_and_no_secret(scene: &Scene) {
    api::create(&scene.path("secrets"), json!({"metadata": {"name": "s"}, "stringData": {"P": "hunter2"}}));
    let secret = json!({"envFrom": [{"secretRef": {"name": "s"}}]});
    let probe = json!({"exec": {"command": ["sh", "-c", "echo $P; exit 1"]}, "timeoutSeconds": 60});
    let unready = scene.pod("unready", "trap exit TERM; echo up; sleep inf & wait").container(secret.clone());
    let unready = unready.container(json!({"imagePullPolicy": "Always", "readinessProbe": probe})).create();
    let mut broken = scene.pod("broken", "").container(secret).never_restarted();
    broken.manifest["spec"]["containers"][0]["command"] = json!(["/$(P)"]);
    broken.create();
    let odd = json!({"hostPath": {"path": "/absent\u{1b}[2J\u{9b}", "type": "Directory"}});
    scene.pod("odd", IDLE).volume("odd", odd).create();

    let is_failing = |told: &Value| told["containers"][0]["waiting"]["lastFailure"].is_string();
    let told = until_told(scene, "unready", "a probe's failure", is_failing);
    assert_eq!((&told["version"], &told["containers"][0]["waiting"]["reason"]), (&json!(1), &json!("probe")));
    until_told(scene, "broken", "a failed start", |told| told["pod"]["phase"] == "Failed");
    until_told(scene, "odd", "a volume's error", |told| told["timeline"].to_string().contains("absent"));
    unready.until_logged("up");
    unready.delete(30);
    let told = until_told(scene, "unready", "a removal", |told| told["pod"]["stage"] == "removed");
    let life = Vec::from_iter(kinds(&told, "main").into_iter().filter(|kind| *kind != "readinessProbe"));
    assert_eq!(life, ["pullImage", "create", "start", "stop", "signal", "exit"]);

    for (name, expected) in [("unready", "sent the stop signal"), ("broken", "withheld"), ("odd", "failed to set up")] {
        let (drawn, json) = (output_of(&mut why(scene, name)), output_of(why(scene, name).arg("--json")));
        assert!(drawn.contains(expected) && drawn.lines().all(|line| line.chars().count() <= 80), "{drawn}");
        for text in [drawn, json] {
            assert!(!text.contains("hunter2") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
        }
    }
    assert_fails(&mut why(scene, "unread"), &format!("Did you mean:\n  {}/unready (removed)", scene.namespace));

    let socket = std::fs::metadata("/run/minke/why.sock").unwrap();
    assert_eq!((socket.uid(), socket.mode() & 0o777), (0, 0o600));
    // Another user may have no way to the build's directory.
    let binary = std::fs::File::open(minke_under_test()).unwrap();
    let mut as_nobody = Command::new("/proc/self/fd/0");
    let ended = as_nobody.args(["why", "odd"]).stdin(binary).uid(65534).output().unwrap();
    assert!(
        ended.status.code() == Some(1) && String::from_utf8_lossy(&ended.stderr).contains("needs root"),
        "{ended:?}"
    );
}

fn why_tells_what_the_runtime_kept_after_the_node_restarts(scene: &Scene) {
    let init = json!({"name": "init", "image": scene.cluster.image, "command": ["true"]});
    scene.pod("a", IDLE).spec(json!({"initContainers": [init]})).start();
    scene.cluster.kill_node();
    assert_fails(&mut why(scene, "a"), "`minke node` is running");
    scene.cluster.restart_node(json!({}));
    let told = until_told(scene, "a", "that it is taken up", |told| told["pod"]["stage"] == "active");
    let all = Vec::from_iter(told["timeline"].as_array().unwrap().iter().map(|entry| entry["kind"].as_str().unwrap()));
    assert_eq!(all[..5], ["startSandbox", "start", "exit", "start", "resumed"]);
    assert_eq!((kinds(&told, "main"), &told["pod"]["ready"]), (vec!["start"], &json!(true)));
}
