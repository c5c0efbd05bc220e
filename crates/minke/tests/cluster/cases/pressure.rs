//! What the node takes away when room is short, and what it clears up.

use std::fs;

use minke_schema::Quantity;
use minke_testbed::{Image, Layer, shell};
use serde_json::{Value, json};

use crate::harness::{Case, IDLE, Pod, Scene, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_pod_over_a_storage_limit_is_evicted),
    case!(dead_containers_and_deleted_pods_leave_nothing),
    case!(a_critical_pod_preempts_another).alone(),
    case!(short_of_memory_the_node_evicts_the_greediest_pod).alone(),
    case!(short_of_disk_the_node_removes_unused_images).alone(),
    // A kubelet first looks after five minutes.
    case!(unused_images_go_when_the_disk_is_over_its_threshold).alone().needs_minke_node(),
];

/// Waits for the pod to be ended by the node, and returns the message.
#[track_caller]
fn until_ended(pod: &Pod, reason: &str) -> (String, Value) {
    let ended = pod.until(&format!("to be {reason}"), |pod| pod["status"]["phase"] == "Failed");
    assert_eq!(ended["status"]["reason"], reason);
    assert_eq!(pod.process(), None);
    (ended["status"]["message"].as_str().unwrap().into(), condition(&ended, "DisruptionTarget")["reason"].clone())
}

/// A script that only SIGKILL ends, and the grace period that makes that quick.
const STUBBORN: &str = "sleep inf & wait";

fn quick() -> Value {
    json!({"terminationGracePeriodSeconds": 1})
}

fn a_pod_over_a_storage_limit_is_evicted(scene: &Scene) {
    let filling = |name, path| scene.pod(name, &format!("head -c 3000000 /dev/zero >{path}; {STUBBORN}")).spec(quick());
    let limit = |amount| json!({"resources": {"limits": {"ephemeral-storage": amount}}});
    let within = filling("within", "/file").container(limit("10Mi")).start();
    let volume = filling("volume", "/v/file").volume("v", json!({"emptyDir": {"sizeLimit": "1Mi"}})).create();
    let root = filling("root", "/file").container(limit("1Mi")).create();
    assert_eq!(until_ended(&volume, "Evicted").0, "Usage of EmptyDir volume \"v\" exceeds the limit \"1Mi\". ");
    assert!(until_ended(&root, "Evicted").0.contains("ephemeral"));
    assert_eq!(root.until_event("Evicted")["type"], "Warning");
    assert_eq!(within.get()["status"]["phase"], "Running");
}

fn dead_containers_and_deleted_pods_leave_nothing(scene: &Scene) {
    let script = format!("echo >>/shared/runs; [ $(wc -l </shared/runs) -gt 2 ] || exit 1; {IDLE}");
    let pod = scene.pod("a", &script).volume("v", json!({"emptyDir": {"medium": "Memory"}})).create();
    pod.until_container("to run for the third time", |main| main["restartCount"] == 2 && main["ready"] == true);
    let (uid, logs) = (pod.uid(), pod.log_directory());
    wait_until("all but two runs to be removed", || fs::read_dir(&logs).unwrap().count() == 2);
    pod.delete(30);
    pod.until_gone();
    let root = scene.cluster.stack.node_root().display();
    let traces = &format!("ls {root}/pods; cat /proc/mounts; find /sys/fs/cgroup -name 'pod*' 2>&- || true");
    wait_until("its directory, mounts and cgroups to be gone", || !shell(traces).contains(&uid));
    // A kubelet leaves these for a sweep that comes once a minute.
    wait_until("its logs to be gone", || !scene.cluster.stack.minke_node || !logs.exists());
}

fn a_critical_pod_preempts_another(scene: &Scene) {
    let all = json!({"resources": {"requests": {"cpu": scene.node()["status"]["allocatable"]["cpu"]}}});
    let victim = scene.pod("victim", STUBBORN).spec(quick()).container(all.clone()).create();
    let bystander = scene.pod("bystander", IDLE).start();
    victim.until_ready();
    scene
        .pod("critical", IDLE)
        .container(all)
        .spec(json!({"priorityClassName": "system-node-critical"}))
        .bound()
        .start();
    let (message, disruption) = until_ended(&victim, "Preempting");
    assert_eq!((&*message, disruption), ("Preempted in order to admit critical pod", json!("TerminationByKubelet")));
    assert_eq!(bystander.get()["status"]["phase"], "Running");
}

/// Pods get 1 GiB between them, so what counts is their own use and not the real machine's.
fn short_of_memory_the_node_evicts_the_greediest_pod(scene: &Scene) {
    let capacity = scene.node()["status"]["capacity"]["memory"].as_str().unwrap().parse::<Quantity>().unwrap().value();
    scene.cluster.restart_node(json!({
        "systemReserved": {"memory": (capacity - (1 << 30)).to_string()},
        "evictionHard": {"memory.available": "700Mi"},
    }));
    let modest = scene.pod("modest", IDLE).container(json!({"resources": {"requests": {"memory": "50Mi"}}})).start();
    let greedy = scene.pod("greedy", "dd if=/dev/zero bs=400M count=1 | sleep inf & wait").spec(quick()).create();
    let (message, disruption) = until_ended(&greedy, "Evicted");
    assert!(message.starts_with("The node was low on resource: memory. "), "{message}");
    assert_eq!(disruption, "TerminationByKubelet");
    until_pressure(scene, "MemoryPressure");
    assert_eq!(modest.get()["status"]["phase"], "Running");
}

/// Waits for the condition, and sees that it turns a new pod away.
#[track_caller]
fn until_pressure(scene: &Scene, kind: &str) {
    wait_until(kind, || condition(&scene.node(), kind)["status"] == "True");
    let (message, _) = until_ended(&scene.pod("late", IDLE).bound().create(), "Evicted");
    assert_eq!(message, format!("Pod was rejected: The node had condition: [{kind}]. "));
}

/// Restarts the node with these settings, which must cost it an unused image and not one that is in use.
fn check_image_removal(scene: &Scene, mut settings: Value) {
    let layer = Layer::new().file(&format!("only-in-{}", scene.namespace), "");
    let unused = scene.cluster.registry.push(&format!("{}:1", scene.namespace), &Image::busybox().layer(layer));
    let once = scene.pod("once", "true").container(json!({"image": unused})).once();
    let running = scene.pod("running", IDLE).spec(json!({"priorityClassName": "system-node-critical"})).start();
    once.until_phase("Succeeded");
    let directory = scene.cluster.stack.node_root().join("pods").join(once.uid());
    once.delete(30);
    wait_until("the image's one user to be cleared away", || !directory.exists());
    // A kubelet's list of images can be half a minute old, so this looks at the disk.
    let is_on_disk = || !shell(&format!("find /var/lib -name only-in-{} 2>&- || true", scene.namespace)).is_empty();
    assert!(is_on_disk());

    settings["imageMinimumGCAge"] = "1ns".into();
    scene.cluster.restart_node(settings);
    wait_until("the unused image to be removed", || !is_on_disk());
    assert_eq!(running.exec("echo fine"), "fine\n");
    assert_eq!(running.container()["restartCount"], 0);
}

/// No disk has this much to spare. The thresholds are soft, since hard ones would leave nothing allocatable.
fn short_of_disk_the_node_removes_unused_images(scene: &Scene) {
    let for_both = |value| json!({"nodefs.available": value, "imagefs.available": value});
    check_image_removal(scene, json!({"evictionSoft": for_both("1Pi"), "evictionSoftGracePeriod": for_both("0s")}));
    until_pressure(scene, "DiskPressure");
}

fn unused_images_go_when_the_disk_is_over_its_threshold(scene: &Scene) {
    check_image_removal(scene, json!({"imageGCHighThresholdPercent": 1, "imageGCLowThresholdPercent": 0}));
}
