//! What the node tells of a pod when it is asked why.

use std::time::Duration;

use minke_node::explanation::{Explanation, Kind, Outcome, Stage};
use serde_json::{Value, json};

use crate::rig::{Rig, eventually, pod};

fn explain(rig: &Rig, uid: &str) -> Explanation {
    rig.node.explain(uid).unwrap()
}

async fn until(rig: &Rig, uid: &str, holds: impl Fn(&Explanation) -> bool) -> Explanation {
    let mut found = None;
    eventually(|| {
        found = rig.node.explain(uid).filter(&holds);
        found.is_some()
    })
    .await;
    found.unwrap()
}

fn waits_for(explanation: &Explanation, reason: &str) -> bool {
    explanation.containers[0].waiting.as_ref().is_some_and(|waiting| waiting.reason == reason)
}

/// Each as its kind, with its outcome unless that is `Done`.
fn story(explanation: &Explanation, container: Option<&str>) -> String {
    let own = explanation.timeline.iter().filter(|entry| entry.container.as_deref() == container);
    let words = own.map(|entry| match entry.outcome {
        Outcome::Done => format!("{:?}", entry.kind),
        outcome => format!("{:?}:{outcome:?}", entry.kind),
    });
    Vec::from_iter(words).join(" ")
}

fn exec(command: &[&str]) -> Value {
    json!({"exec": {"command": command}})
}

#[tokio::test]
async fn a_whole_life_is_told_in_order_and_can_be_read_after_the_pod_has_gone() {
    let rig = Rig::new();
    let hooks = json!({"postStart": exec(&["true"]), "preStop": exec(&["true"])});
    let main = json!({"command": ["ignore"], "lifecycle": hooks, "startupProbe": exec(&["true"])});
    let init = json!({"name": "init", "image": "app:1", "imagePullPolicy": "Never", "command": ["exit", "0"]});
    rig.add("web", main, json!({"initContainers": [init], "terminationGracePeriodSeconds": 3600}));
    until(&rig, "web", |web| web.pod.ready).await;

    rig.node.delete("web", None);
    let is_signalled =
        |web: &Explanation| web.containers[1].waiting.as_ref().is_some_and(|it| it.reason == "signalled");
    let web = until(&rig, "web", is_signalled).await;
    let deadline = web.containers[1].waiting.as_ref().unwrap().until.unwrap();
    assert_eq!(web.pod.waiting.unwrap().until, Some(deadline));
    assert!((3000..=3600).contains(&deadline.since(web.now).as_secs()));

    rig.node.delete("web", Some(Duration::ZERO));
    rig.gone("web").await;
    let web = explain(&rig, "web");
    assert_eq!(story(&web, Some("init")), "FindImage Create Start Exit");
    assert_eq!(
        story(&web, Some("main")),
        "FindImage Create Start PostStartHook StartupProbe Stop PreStopHook Signal Kill Exit:Failed"
    );
    let of_pod = story(&web, None);
    assert!(of_pod.starts_with("Accepted StartSandbox MountVolumes Phase Readiness Deleted DeadlineMoved"), "{of_pod}");
    assert!(of_pod.ends_with("RemoveSandbox RemoveFiles"), "{of_pod}");
    assert!(web.timeline.is_sorted_by_key(|entry| entry.at));
    assert_eq!((web.pod.stage, web.containers[1].last_exit.as_ref().unwrap().code), (Stage::Removed, 137));
}

#[tokio::test]
async fn work_in_flight_and_timers_are_shown_while_they_last() {
    let rig = Rig::with(|config| config.lifecycle.crash_backoff = config.lifecycle.call_backoff);
    rig.add("pulling", json!({"image": "registry.test/stalled"}), json!({}));
    rig.add("sleeping", json!({"lifecycle": {"postStart": {"sleep": {"seconds": 3600}}}}), json!({}));
    rig.add("crashing", json!({"command": ["exit", "3"]}), json!({"restartPolicy": "Always"}));

    let crashing = until(&rig, "crashing", |pod| waits_for(pod, "backoff")).await;
    let run = "FindImage Create Start Exit:Failed";
    assert_eq!(story(&crashing, Some("main")), format!("{run} {run} Backoff:Underway"));
    rig.add("missing", json!({"command": ["fail"]}), json!({"restartPolicy": "Always"}));
    let waiting = until(&rig, "missing", |pod| waits_for(pod, "backoff")).await.containers.remove(0).waiting.unwrap();
    assert_eq!(waiting.last_failure.as_deref(), Some("no such program"));
    let sleeping = until(&rig, "sleeping", |pod| waits_for(pod, "postStartHook")).await;
    assert_eq!(story(&sleeping, Some("main")), "FindImage Create Start PostStartHook:Underway");
    rig.called("hanging pull").await;
    assert_eq!(story(&explain(&rig, "pulling"), Some("main")), "FindImage:Absent PullImage:Underway");
    rig.node.delete("pulling", None);
    rig.gone("pulling").await;
    assert_eq!(story(&explain(&rig, "pulling"), Some("main")), "FindImage:Absent PullImage:Cancelled");
}

#[tokio::test]
async fn no_command_and_nothing_that_a_container_wrote_is_told() {
    let rig = Rig::new();
    let main = json!({
        "env": [{"name": "P", "value": "hunter2"}], "terminationMessagePath": "/dev/why",
        "startupProbe": exec(&["true"]), "readinessProbe": exec(&["false"]), "livenessProbe": exec(&["slow", "$(P)"]),
        "lifecycle": {"preStop": exec(&["false", "hunter2"])},
    });
    rig.add("web", main, json!({}));
    rig.reported("Readiness probe failed: out err").await;
    rig.reported("slow hunter2").await;
    let waiting = explain(&rig, "web").containers.remove(0).waiting.unwrap();
    assert_eq!(waiting.last_failure.as_deref(), Some("its command did not exit 0"));
    std::fs::write(rig.mounted("web/main/0", "/dev/why"), "hunter2").unwrap();
    rig.finish("web").await;
    assert!(rig.last_status("web").to_string().contains("hunter2"));

    let told = json!(explain(&rig, "web")).to_string();
    assert!(told.contains("its command timed out") && told.contains("its command exited with code 1"), "{told}");
    assert!(!told.contains("hunter2") && !told.contains("out err"), "{told}");
}

#[tokio::test]
async fn after_a_restart_the_runtimes_starts_and_exits_are_told_and_the_gap_is_marked() {
    let rig = Rig::new().restarted().await;
    let init = json!({"name": "init", "image": "app:1", "command": ["exit", "0"]});
    let web = pod("web", json!({}), json!({"initContainers": [init]}));
    rig.node.update(web.clone()).unwrap();
    rig.status("/web/phase", "Running").await;

    rig.runtime.state.send_modify(|state| {
        // As containerd has it for a short program: its start is stamped after its end.
        let init = &mut state.containers.get_mut("web/init/0").unwrap().status;
        (init.started_at, init.finished_at) = (2_000_000_000, 1_000_000_000);
    });
    let rig = rig.restarted().await;
    assert_eq!(explain(&rig, "web").pod.stage, Stage::Unclaimed);
    rig.node.update(web).unwrap();
    let web = until(&rig, "web", |web| web.pod.stage == Stage::Active).await;
    assert!(story(&web, None).starts_with("StartSandbox Resumed"));
    assert!(!web.timeline.iter().any(|entry| matches!(entry.kind, Kind::Accepted | Kind::Phase | Kind::Readiness)));
    assert_eq!(story(&web, Some("init")), "Start Exit");
    assert_eq!(story(&web, Some("main")), "Start");
}

#[tokio::test]
async fn a_rejected_pod_says_why_and_only_the_last_pods_removed_are_remembered() {
    let rig = Rig::new();
    for number in 0..40 {
        let (mut web, uid) = (pod("web", json!({}), json!({})), format!("u{number}"));
        web.metadata.uid = Some(uid.clone());
        rig.node.refuse(web.into(), "Unfit", format!("{uid} is odd")).unwrap();
        let web = until(&rig, &uid, |web| web.pod.stage == Stage::Finished).await;
        assert_eq!(web.pod.message, Some(format!("Pod was rejected: {uid} is odd")));
        assert_eq!((story(&web, None).as_str(), &web.containers[0].last_exit), ("Accepted Event:Failed Phase", &None));
        rig.node.delete(&uid, None);
        rig.node.gone(&uid).await;
    }
    let newest_first = Vec::from_iter((8..40).rev().map(|number| format!("u{number}")));
    assert_eq!(Vec::from_iter(rig.node.known_pods().into_iter().map(|pod| pod.uid)), newest_first);
    assert_eq!(explain(&rig, "u39").namesakes, newest_first[1..]);
    assert_eq!(rig.node.explain("u7"), None);
}
