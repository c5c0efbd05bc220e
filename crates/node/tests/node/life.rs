//! Starting, restarting and stopping.

use std::fs;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use crate::rig::{Rig, eventually, pod};

const MAIN: &str = "/web/containerStatuses/0";

#[tokio::test]
async fn a_pod_runs_in_order_and_keeps_its_logs_until_it_is_deleted() {
    let rig = Rig::new();
    let init = json!({"name": "init", "image": "app:1", "command": ["exit", "0"]});
    rig.add("web", json!({"command": ["exit", "0"]}), json!({"initContainers": [init]}));
    rig.status("/web/phase", "Succeeded").await;
    rig.status("/web/qosClass", "BestEffort").await;
    rig.status(&format!("{MAIN}/containerID"), "fake://web/main/0").await;
    rig.reported("main: waiting for init").await;
    let lines = rig.record.lines.borrow().clone();
    let starts: Vec<_> = lines.iter().filter(|line| line.contains("log of") || line.contains("Started")).collect();
    assert_eq!(
        starts,
        [
            "web log of init 0",
            "web Started: Started container init",
            "web log of main 0",
            "web Started: Started container main"
        ]
    );
    assert!(rig.root.path().join("logs/default_web_web/main/0.log").exists());
    rig.finish("web").await;
}

#[tokio::test]
async fn a_crashing_container_keeps_only_its_last_runs() {
    let rig = Rig::new();
    rig.add("web", json!({"terminationMessagePath": "/dev/why"}), json!({"restartPolicy": "Always"}));
    for attempt in 0..4 {
        rig.called(&format!("start web/main/{attempt}")).await;
        let id = format!("web/main/{attempt}");
        fs::write(rig.mounted(&id, "/dev/why"), format!("crash {attempt}")).unwrap();
        rig.runtime.exit(&id, 1);
        rig.status(&format!("{MAIN}/lastState/terminated/message"), format!("crash {attempt}")).await;
    }
    rig.status(&format!("{MAIN}/restartCount"), 4).await;
    let count = |path| fs::read_dir(rig.root.path().join(path)).unwrap().count();
    eventually(|| count("logs/default_web_web/main") == 2 && count("pods/web/containers/main") == 2).await;
    assert_eq!(rig.runtime.state.borrow().containers.len(), 2);
    rig.finish("web").await;
}

#[tokio::test]
async fn a_failure_without_a_message_shows_the_end_of_the_log() {
    let rig = Rig::new();
    rig.add("web", json!({"terminationMessagePolicy": "FallbackToLogsOnError"}), json!({}));
    rig.status("/web/phase", "Running").await;
    fs::write(rig.root.path().join("logs/default_web_web/main/0.log"), "2025-01-01T00:00:00Z stderr F why\n").unwrap();
    rig.runtime.exit("web/main/0", 3);
    rig.status(&format!("{MAIN}/state/terminated/message"), "why\n").await;
    rig.status("/web/phase", "Failed").await;
}

#[tokio::test]
async fn a_program_that_cannot_start_fails_the_pod() {
    let rig = Rig::new();
    rig.add("web", json!({"command": ["fail"]}), json!({}));
    rig.status(&format!("{MAIN}/state/terminated/reason"), "StartError").await;
    rig.finish("web").await;
}

#[tokio::test]
async fn a_second_delete_shortens_the_grace_period() {
    let rig = Rig::new();
    let mut web = pod("web", json!({"command": ["ignore"]}), json!({}));
    rig.node.update(web.clone()).unwrap();
    rig.status("/web/phase", "Running").await;
    web.metadata.deletion_timestamp = Some(Time(jiff::Timestamp::now()));
    web.metadata.deletion_grace_period_seconds = Some(36_000);
    rig.node.update(web).unwrap();
    rig.called("signal web/main/0").await;
    rig.node.remove("web");
    rig.node.delete("web", Some(Duration::from_secs(36_000)));
    rig.status(&format!("{MAIN}/state/terminated/exitCode"), 137).await;
    rig.finish("web").await;
}

#[tokio::test]
async fn hung_work_blocks_neither_other_pods_nor_its_own_deletion() {
    let rig = Rig::new();
    rig.add("pull", json!({"image": "registry.test/stalled"}), json!({}));
    rig.add("hook", json!({"lifecycle": {"postStart": {"exec": {"command": ["hang"]}}}}), json!({}));
    rig.called("hanging pull").await;
    rig.called("hanging exec").await;
    rig.add("web", json!({"command": ["exit", "0"]}), json!({}));
    rig.status("/web/phase", "Succeeded").await;
    for (name, work) in [("pull", "pull"), ("hook", "exec")] {
        rig.node.delete(name, None);
        rig.called(&format!("abandoned {work}")).await;
        rig.gone(name).await;
    }
    rig.finish("web").await;
}

#[tokio::test]
async fn exits_and_losses_are_found_after_the_event_stream_breaks() {
    let rig = Rig::new();
    for name in ["web", "lost"] {
        rig.add(name, json!({}), json!({}));
        rig.status(&format!("/{name}/phase"), "Running").await;
    }
    rig.runtime.break_events();
    rig.runtime.exit("web/main/0", 7);
    rig.runtime.state.send_modify(|state| drop(state.containers.remove("lost/main/0")));
    rig.status(&format!("{MAIN}/state/terminated/exitCode"), 7).await;
    rig.status("/lost/containerStatuses/0/state/terminated/reason", "ContainerStatusUnknown").await;
}

#[tokio::test]
async fn a_dead_sandbox_is_replaced() {
    let rig = Rig::new();
    rig.add("web", json!({}), json!({"restartPolicy": "Always"}));
    rig.status("/web/phase", "Running").await;
    rig.runtime.kill_sandbox("web/0");
    rig.called("start web/main/1").await;
    assert_eq!(rig.runtime.container("web/main/1").unwrap().sandbox, "web/1");
    rig.finish("web").await;
}

#[tokio::test]
async fn a_host_port_is_held_until_its_pod_has_finished() {
    let rig = Rig::new();
    let add = |name| rig.add(name, json!({"ports": [{"containerPort": 80, "hostPort": 8080}]}), json!({}));
    add("first");
    add("second");
    rig.status("/second/reason", "NodePorts").await;
    rig.status("/first/phase", "Running").await;
    rig.runtime.exit("first/main/0", 0);
    rig.status("/first/phase", "Succeeded").await;
    add("third");
    rig.status("/third/phase", "Running").await;
    assert!(!rig.runtime.state.borrow().sandboxes.contains_key("second/0"));
}

#[tokio::test]
async fn the_nodes_own_logins_serve_every_pod() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let logins = json!({"auths": {"registry.test": {"username": "me", "password": "right"}}});
    std::fs::write(&file, logins.to_string()).unwrap();
    let rig = Rig::with(|config| config.login_files = vec!["/nowhere/config.json".into(), file.path().into()]);
    rig.add("web", json!({"image": "registry.test/private"}), json!({}));
    rig.status("/web/phase", "Running").await;
}

#[tokio::test]
async fn pull_secrets_are_tried_in_turn_and_a_missing_one_only_warns() {
    let rig = Rig::new();
    let login = |password| json!({"auths": {"registry.test": {"username": "me", "password": password}}}).to_string();
    rig.put_secret("old", ".dockerconfigjson", &login("wrong"));
    rig.add(
        "web",
        json!({"image": "registry.test/app"}),
        json!({"imagePullSecrets": [{"name": "old"}, {"name": "new"}]}),
    );
    rig.reported("FailedToRetrieveImagePullSecret: Unable to use image pull secret new").await;
    rig.reported("main: ErrImagePull: unauthorized").await;
    rig.put_secret("new", ".dockerconfigjson", &login("right"));
    rig.status("/web/phase", "Running").await;
}

#[tokio::test]
async fn bad_names_are_refused() {
    let rig = Rig::new();
    rig.add("web", json!({"image": "not an image"}), json!({}));
    rig.status(&format!("{MAIN}/state/waiting/reason"), "InvalidImageName").await;
    let error = rig.node.update(pod("../up", json!({}), json!({}))).unwrap_err();
    assert_eq!(error.to_string(), "\"../up\" cannot be part of a file name");
}
