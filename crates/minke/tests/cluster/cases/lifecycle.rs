//! A pod's life, as its status and events tell it.

use serde_json::json;

use crate::harness::{Case, IDLE, NODE, NODE_IP, Scene, api, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_crashing_container_backs_off_and_its_events_are_counted),
    case!(a_scheduled_pod_gets_a_status_and_events),
    case!(an_exit_is_reported_with_its_code_and_message),
    case!(probes_decide_readiness_and_restarts),
    case!(deletion_runs_the_hook_then_signals_and_waits),
    case!(a_forced_deletion_ends_a_container_that_ignores_signals),
    case!(a_new_image_restarts_the_container_and_is_observed),
    case!(a_readiness_gate_holds_a_pod_back),
    case!(a_pod_fails_at_its_deadline),
    case!(an_ephemeral_container_joins_a_running_pod),
];

fn a_scheduled_pod_gets_a_status_and_events(scene: &Scene) {
    let init = json!({"initContainers": [{"name": "init", "image": scene.cluster.image, "command": ["true"]}]});
    let pod = scene.pod("a", &format!("hostname -i >/shared/ip; {IDLE}")).spec(init).create();
    let ready = pod.until_ready();
    let status = &ready["status"];
    assert_eq!([&ready["spec"]["nodeName"], &status["phase"], &status["qosClass"]], [NODE, "Running", "BestEffort"]);
    assert_eq!([&status["hostIP"], &status["podIP"]], [&NODE_IP.to_string(), &scene.read("ip")]);
    for kind in ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady"] {
        assert_eq!(condition(&ready, kind)["status"], "True", "{kind}");
    }
    assert_eq!(status["initContainerStatuses"][0]["state"]["terminated"]["reason"], "Completed");
    let main = &status["containerStatuses"][0];
    assert!(status["startTime"].is_string() && main["state"]["running"]["startedAt"].is_string(), "{status}");
    assert!(main["containerID"].as_str().unwrap().contains("://") && main["started"] == true, "{main}");
    assert!(main["imageID"].as_str().unwrap().contains("@sha256:"), "{main}");
    for reason in ["Pulled", "Created", "Started"] {
        let event = pod.until_event(reason);
        assert_eq!(event["source"], json!({"component": "kubelet", "host": NODE}));
        assert_eq!(event["involvedObject"]["fieldPath"], "spec.initContainers{init}");
    }
}

fn an_exit_is_reported_with_its_code_and_message(scene: &Scene) {
    let pod = scene.pod("a", "printf 'out of luck' >/dev/termination-log; exit 3").once();
    let end = &pod.until_phase("Failed")["status"]["containerStatuses"][0]["state"]["terminated"];
    assert_eq!(json!([end["exitCode"], end["reason"], end["message"]]), json!([3, "Error", "out of luck"]));
}

fn a_crashing_container_backs_off_and_its_events_are_counted(scene: &Scene) {
    let pod = scene.pod("a", "exit 1").create();
    let main = pod.until_container("to restart twice", |main| main["restartCount"].as_u64() >= Some(2));
    assert_eq!(main["lastState"]["terminated"]["exitCode"], 1);
    assert_eq!(pod.until_event("BackOff")["type"], "Warning");
    wait_until(
        "one event for all the starts",
        || matches!(&pod.events("Started")[..], [only] if only["count"].as_u64() >= Some(3)),
    );
}

fn probes_decide_readiness_and_restarts(scene: &Scene) {
    let probes = json!({
        "readinessProbe": {"httpGet": {"port": 80, "path": "/ready"}, "periodSeconds": 1, "timeoutSeconds": 30},
        "livenessProbe": {"exec": {"command": ["sh", "-c", "! rm /shared/sick"]},
                          "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 1},
    });
    let pod = scene.pod("a", &format!("httpd -h /shared; {IDLE}")).container(probes).create();
    assert!(pod.until_event("Unhealthy")["message"].as_str().unwrap().starts_with("Readiness probe failed: "));
    assert_eq!(pod.container()["ready"], false);
    scene.write("ready", "");
    pod.until_ready();
    scene.write("sick", "");
    pod.until_container("to restart", |main| main["restartCount"] == 1);
}

fn deletion_runs_the_hook_then_signals_and_waits(scene: &Scene) {
    let on_signal = "cat /shared/hook >/shared/signal; until [ -e /shared/go ]; do sleep .1; done; exit";
    let script = format!("trap '{on_signal}' TERM; echo up; sleep inf & wait");
    let hook = json!({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "echo hook >/shared/hook"]}}}});
    let pod = scene.pod("a", &script).container(hook).start();
    pod.until_logged("up");
    pod.delete(3600);
    assert_eq!(scene.read("signal"), "hook");
    assert_eq!(pod.until_event("Killing")["message"], "Stopping container main");
    assert!(pod.process().is_some() && pod.get()["status"]["phase"] == "Running");
    scene.write("go", "");
    pod.until_gone();
    assert_eq!(pod.process(), None);
}

fn a_forced_deletion_ends_a_container_that_ignores_signals(scene: &Scene) {
    let pod = scene.pod("a", "sleep inf & wait").spec(json!({"terminationGracePeriodSeconds": 3600})).start();
    pod.until_process();
    pod.delete(0);
    pod.until_gone();
    wait_until("its process to end", || pod.process().is_none());
}

fn a_new_image_restarts_the_container_and_is_observed(scene: &Scene) {
    let pod = scene.pod("a", &format!("echo version=$VERSION; {IDLE}")).create();
    assert_eq!(pod.until_ready()["status"]["observedGeneration"], 1);
    let image = minke_testbed::Image::busybox().config("Env", ["PATH=/bin", "VERSION=2"]);
    let image = scene.cluster.registry.push("app:2", &image);
    api::patch(&pod.path(""), json!({"spec": {"containers": [{"name": "main", "image": image}]}}));
    pod.until_logged("version=2");
    pod.until_container("to show the new image", |main| main["image"] == image && main["restartCount"] == 1);
    let ready = pod.until_ready();
    assert_eq!([&ready["status"]["observedGeneration"], &condition(&ready, "Ready")["observedGeneration"]], [2, 2]);
}

fn a_readiness_gate_holds_a_pod_back(scene: &Scene) {
    let gate = "example.test/balanced";
    let pod = scene.pod("a", IDLE).spec(json!({"readinessGates": [{"conditionType": gate}]})).create();
    let held = pod.until("to have ready containers", |pod| condition(pod, "ContainersReady")["status"] == "True");
    assert_eq!(condition(&held, "Ready")["reason"], "ReadinessGatesNotReady");
    api::patch(&pod.path("/status"), json!({"status": {"conditions": [{"type": gate, "status": "True"}]}}));
    assert_eq!(condition(&pod.until_ready(), gate)["status"], "True");
}

fn a_pod_fails_at_its_deadline(scene: &Scene) {
    let pod = scene.pod("a", IDLE).spec(json!({"terminationGracePeriodSeconds": 1})).start();
    api::patch(&pod.path(""), json!({"spec": {"activeDeadlineSeconds": 1}}));
    assert_eq!(pod.until_phase("Failed")["status"]["reason"], "DeadlineExceeded");
    assert_eq!(pod.process(), None);
}

fn an_ephemeral_container_joins_a_running_pod(scene: &Scene) {
    let pod = scene.pod("a", IDLE).start();
    let debugger = json!({"name": "debug", "image": scene.cluster.image, "targetContainerName": "main",
                          "command": ["sh", "-c", "cat /proc/1/cmdline; echo; sleep inf"]});
    api::patch(&pod.path("/ephemeralcontainers"), json!({"spec": {"ephemeralContainers": [debugger]}}));
    let running = "/status/ephemeralContainerStatuses/0/state/running";
    let after = pod.until("to be debugged", |pod| pod.pointer(running).is_some());
    let log = || api::try_text(&pod.path("/log?container=debug")).unwrap_or_default();
    wait_until("the debugger to see the target's process", || log().contains(IDLE));
    assert_eq!(condition(&after, "Ready")["status"], "True");
    assert_eq!(after["status"]["containerStatuses"][0]["restartCount"], 0);
}
