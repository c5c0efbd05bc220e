//! A keeper that dies or hangs, or a record that is damaged, costs one pod and no other.

use std::fs;

use minke_testbed::shell;
use serde_json::json;

use crate::harness::{Case, IDLE, Network, Pod, Scene, case, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_keepers_death_is_its_sandboxs).needs_all_of_minke(),
    case!(a_pod_whose_keeper_hangs_says_so_and_can_be_deleted).needs_all_of_minke(),
    case!(a_pod_that_the_runtime_hangs_on_holds_up_no_other).alone().needs_minke_node(),
    case!(a_damaged_record_restarts_only_what_it_describes).needs_parts_apart().alone().needs_all_of_minke(),
];

/// Its init container adds a line to the file `NAME.inits`.
fn with_init<'a>(scene: &'a Scene, name: &str) -> Pod<'a> {
    let draft = scene.pod(name, IDLE);
    let mut init = draft.manifest["spec"]["containers"][0].clone();
    init["name"] = "init".into();
    init["command"] = json!(["sh", "-c", format!("echo ran >>/shared/{name}.inits")]);
    draft.spec(json!({"initContainers": [init]})).start()
}

fn inits(scene: &Scene, pod: &Pod) -> usize {
    scene.read(&format!("{}.inits", pod.name)).lines().count()
}

fn until_restarted(pod: &Pod) {
    pod.until_container("to run again", |main| main["restartCount"] == 1 && main["ready"] == true);
}

fn address(pod: &Pod) -> String {
    pod.get()["status"]["podIP"].as_str().unwrap().into()
}

fn until_freed(address: &str) {
    wait_until("an address to be free", || shell(&format!("ip route show {address}")).is_empty());
}

fn a_keepers_death_is_its_sandboxs(scene: &Scene) {
    let (renewed, bystander) = (with_init(scene, "renewed"), with_init(scene, "bystander"));
    let ended = scene.pod("ended", IDLE).never_restarted().start();
    let process = bystander.until_process();
    shell(&format!("kill -KILL {} {}", renewed.keeper(), ended.keeper()));

    until_restarted(&renewed);
    renewed.until_event("SandboxChanged");
    let end = &ended.until_phase("Failed")["status"]["containerStatuses"][0]["state"]["terminated"];
    assert_eq!(json!([end["exitCode"], end["message"]]), json!([137, "killed when the pod's keeper died"]));
    assert_eq!((ended.process(), bystander.process()), (None, Some(process)));
    assert_eq!([inits(scene, &renewed), inits(scene, &bystander)], [2, 1]);
}

fn a_pod_whose_keeper_hangs_says_so_and_can_be_deleted(scene: &Scene) {
    let probe = json!({"exec": {"command": ["true"]}, "periodSeconds": 1, "failureThreshold": 1000});
    // Its second run stays, so that the keeper hangs with a command to reap.
    let script = "[ -e /probed ] && echo stays >/shared/probe && exec sleep inf; touch /probed";
    let lasting = json!({"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 1, "timeoutSeconds": 1000});
    let stuck = scene.pod("stuck", IDLE).container(json!({"livenessProbe": probe, "readinessProbe": lasting})).start();
    assert_eq!(scene.read("probe"), "stays");
    let keeper = stuck.keeper();
    shell(&format!("kill -STOP {keeper}"));
    wait_until("the pod to say why", || {
        stuck.events("Unhealthy").iter().any(|event| event["message"].to_string().contains("keeper does not answer"))
    });
    assert!(stuck.process().is_some());

    stuck.delete(1);
    assert_eq!(scene.pod("other", "echo served").once().output(), "served\n");
    stuck.until_gone();
    assert_eq!(stuck.process(), None);
    wait_until("the keeper to go", || !fs::exists(format!("/proc/{keeper}")).unwrap());
}

fn a_pod_that_the_runtime_hangs_on_holds_up_no_other(scene: &Scene) {
    let [stuck, bystander] = ["stuck", "bystander"].map(|name| scene.pod(name, IDLE).start());
    let keeper = stuck.keeper();
    shell(&format!("kill -STOP {keeper}"));
    stuck.delete(600);
    stuck.until_event("Killing");
    scene.cluster.restart_node(json!({}));

    bystander.delete(30);
    assert_eq!(scene.pod("new", "echo served").bound().once().output(), "served\n");
    bystander.until_gone();
    assert!(stuck.process().is_some());
    stuck.delete(2);
    shell(&format!("kill -CONT {keeper}"));
    stuck.until_gone();
}

fn a_damaged_record_restarts_only_what_it_describes(scene: &Scene) {
    let [of_sandbox, of_container, bystander] = ["sandbox", "container", "bystander"].map(|it| with_init(scene, it));
    let bundle = |pod: &Pod| {
        let id = pod.container()["containerID"].as_str().unwrap().replace("minke://", "");
        shell(&format!("ls -d /run/minke/runtime/sandboxes/*/{id}")).trim().to_owned()
    };
    let (sandbox, container) = (bundle(&of_sandbox).rsplit_once('/').unwrap().0.to_owned(), bundle(&of_container));
    let processes = [&of_sandbox, &of_container, &bystander].map(Pod::until_process);
    let lost_address = address(&of_sandbox);
    scene.cluster.kill_node();
    scene.cluster.kill_runtime();
    shell(&format!("truncate -s 100 {sandbox}/record.json; : >{container}/record.json"));
    // The node's record and the keeper's reports can be done without.
    let (uid, reports) = (bystander.uid(), format!("{}/../*/report", bundle(&bystander)));
    shell(&format!("truncate --no-create -s 9 /var/lib/kubelet/pods/{uid}/minke.json $(ls {reports})"));
    scene.cluster.restart_runtime(Network::Usual);
    scene.cluster.restart_node(json!({}));

    until_restarted(&of_sandbox);
    until_restarted(&of_container);
    assert_eq!(processes.map(|process| process.exists()), [false, false, true]);
    assert_eq!([&of_sandbox, &of_container, &bystander].map(|pod| inits(scene, pod)), [2, 1, 1]);
    for file in [format!("{sandbox}/record.json"), format!("{container}/record.json"), format!("{uid}/minke.json")] {
        wait_until(&format!("{file} to be reported"), || scene.cluster.log().contains(&file));
    }
    of_sandbox.delete(30);
    until_freed(&lost_address);
}
