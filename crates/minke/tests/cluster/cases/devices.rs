//! Extended resources, and the devices of plugins.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::admission::assert_rejected;
use crate::harness::NodeProgram::{Kubelet, Minke};
use crate::harness::{Case, DevicePlugin, Draft, IDLE, NODE, PodResourcesSocket, Scene, api, case, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_resource_that_is_written_into_the_node_is_counted),
    case!(a_pod_gets_healthy_devices_that_no_other_has),
    case!(an_init_container_passes_its_devices_on_and_a_sidecar_does_not),
    case!(a_force_deleted_pod_keeps_its_device_until_it_has_stopped).needs_minke_node(),
    case!(a_bad_plugin_harms_only_its_own_pods).needs_minke_node(),
    case!(a_cdi_device_is_given_by_its_name).needs(|stack| stack.minke_runtime, "minke's runtime"),
    case!(pods_keep_their_devices_when_the_node_and_the_plugin_restart).alone(),
    case!(the_kubelet_and_minke_keep_each_others_grants)
        .alone()
        .needs(|stack| stack.minke_node && !stack.minke_api, "minke's node under upstream's API"),
];

/// The case's own.
fn resource(scene: &Scene, name: &str) -> String {
    format!("{}.example.test/{name}", scene.namespace)
}

fn limits(resource: &str, count: u32) -> Value {
    json!({"resources": {"limits": {resource: count.to_string()}}})
}

/// It writes its devices to the file of its name.
fn user<'a>(scene: &'a Scene, name: &str, resource: &str, count: u32) -> Draft<'a> {
    scene.pod(name, &format!("echo $DEVICES >/shared/{name}; {IDLE}")).container(limits(resource, count))
}

#[track_caller]
fn until_offered(scene: &Scene, resource: &str, capacity: u32, allocatable: u32) {
    wait_until(&format!("{allocatable} of {capacity} of {resource} to be allocatable"), || {
        let status = &scene.node()["status"];
        status["capacity"][resource] == capacity.to_string().as_str()
            && status["allocatable"][resource] == allocatable.to_string().as_str()
    });
}

fn pod_resources() -> PodResourcesSocket<'static> {
    let mut roots = ["/var/lib/minke/up/node", "/var/lib/kubelet"].into_iter().map(Path::new);
    PodResourcesSocket(roots.find(|root| root.join("pod-resources").exists()).unwrap())
}

fn a_resource_that_is_written_into_the_node_is_counted(scene: &Scene) {
    let seats = resource(scene, "seat");
    api::patch(&format!("/api/v1/nodes/{NODE}/status"), json!({"status": {"capacity": {&seats: "3"}}}));
    until_offered(scene, &seats, 3, 3);
    user(scene, "first", &seats, 2).start();
    assert_rejected(user(scene, "second", &seats, 2), &format!("OutOf{seats}"));
    let unplaced = user(scene, "third", &seats, 2).create();
    assert!(unplaced.until_event("FailedScheduling")["message"].to_string().contains(&format!("Insufficient {seats}")));
    user(scene, "unlisted", &resource(scene, "licence"), 9).bound().start();
    let huge = json!({"resources": {"limits": {"hugepages-2Mi": "1Pi", "memory": "32Mi"}}});
    assert_rejected(scene.pod("huge", IDLE).container(huge), "OutOfhugepages-2Mi");
}

fn a_pod_gets_healthy_devices_that_no_other_has(scene: &Scene) {
    let widgets = resource(scene, "widget");
    let plugin = DevicePlugin::start(&widgets, "a b c1 !d");
    until_offered(scene, &widgets, 4, 3);
    assert_eq!(pod_resources().allocatable(&widgets), ["a", "b", "c1@1"]);

    let first = user(scene, "first", &widgets, 1).start();
    assert_eq!(scene.read("first"), "c1");
    assert_eq!(first.exec("head -c 3 /dev/widget | wc -c; head -c 5 /widget.conf"), "3\nroot:");
    assert_eq!(plugin.calls(), ["Allocate c1", "PreStart c1"]);
    user(scene, "second", &widgets, 2).start();
    assert_eq!(scene.read("second"), "a,b");
    assert_eq!(pod_resources().pod(&scene.namespace, "second").unwrap(), ["main: a b"]);
    assert!(pod_resources().old_list_has(&scene.namespace, "second"));
    assert_rejected(user(scene, "third", &widgets, 1), "UnexpectedAdmissionError");

    plugin.list("a b !c1 d");
    wait_until("the new list", || pod_resources().allocatable(&widgets) == ["a", "b", "d"]);
    first.delete(1);
    first.until_gone();
    assert_eq!(pod_resources().pod(&scene.namespace, "first"), None);
    for name in ["once", "again"] {
        assert_eq!(scene.pod(name, "echo $DEVICES").container(limits(&widgets, 1)).once().output(), "d\n");
    }
    drop(plugin);
    until_offered(scene, &widgets, 4, 0);
}

fn an_init_container_passes_its_devices_on_and_a_sidecar_does_not(scene: &Scene) {
    let widgets = resource(scene, "widget");
    let _plugin = DevicePlugin::start_in_registry(pod_resources().0, &widgets, "a b c");
    until_offered(scene, &widgets, 3, 3);
    let init = |name, count, rest: &str| {
        let draft =
            scene.pod(name, &format!("echo $DEVICES >/shared/{name}; {rest}")).container(limits(&widgets, count));
        draft.container(json!({"name": name})).manifest["spec"]["containers"][0].take()
    };
    let mut sidecar = init("side", 1, IDLE);
    sidecar["restartPolicy"] = "Always".into();
    user(scene, "app", &widgets, 2).spec(json!({"initContainers": [sidecar, init("init", 2, "")]})).start();
    assert_eq!(["side", "init", "app"].map(|name| scene.read(name)), ["c", "a,b", "a,b"]);
    assert_eq!(pod_resources().pod(&scene.namespace, "app").unwrap(), ["side: c", "main: a b"]);
}

fn a_force_deleted_pod_keeps_its_device_until_it_has_stopped(scene: &Scene) {
    let widgets = resource(scene, "widget");
    let _plugin = DevicePlugin::start(&widgets, "a");
    until_offered(scene, &widgets, 1, 1);
    let stubborn = scene.pod("old", "while :; do sleep 9; done").container(limits(&widgets, 1)).start();
    let script = format!("test -e {}/exe || echo $DEVICES", stubborn.until_process().display());
    let next = scene.pod("new", &script).container(limits(&widgets, 1)).spec(json!({"hostPID": true}));
    stubborn.delete(0);
    assert_eq!(next.bound().once().output(), "a\n");
}

fn a_bad_plugin_harms_only_its_own_pods(scene: &Scene) {
    let kinds = ["hang", "refuse", "twice", "good"];
    let _plugins = kinds.map(|kind| DevicePlugin::start(&resource(scene, kind), &format!("{kind} {kind}")));
    let [hung, refused, twice, good] = kinds.map(|kind| {
        until_offered(scene, &resource(scene, kind), 1, 1);
        user(scene, kind, &resource(scene, kind), 1).create()
    });
    good.until_ready();
    for (pod, cause) in [(refused, "on fire"), (twice, "2 responses")] {
        let event = pod.until_event("UnexpectedAdmissionError")["message"].to_string();
        assert!(event.contains(&resource(scene, &pod.name)) && event.contains(cause), "{event}");
        pod.until_phase("Failed");
    }
    for (version, endpoint, name, cause) in [
        ("v9", "a.sock", "example.test/a", "only v1beta1"),
        ("v1beta1", "../a.sock", "example.test/a", "endpoint"),
        ("v1beta1", "a.sock", "cpu", "DOMAIN/NAME"),
        ("v1beta1", "a.sock", "kubernetes.io/a", "DOMAIN/NAME"),
    ] {
        let error = DevicePlugin::try_to_register(version, endpoint, name).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(hung.until_event("DevicesNotReady")["message"].to_string().contains(&resource(scene, "hang")));
    hung.delete(1);
    hung.until_gone();
}

fn a_cdi_device_is_given_by_its_name(scene: &Scene) {
    let (widgets, kind) = (resource(scene, "widget"), resource(scene, "cdi"));
    let edits = json!({"env": ["BY_CDI=yes"]});
    let spec = json!({"cdiVersion": "0.6.0", "kind": kind, "devices": [{"name": "z", "containerEdits": edits}]});
    scene.write(&format!("/var/run/cdi/{}.json", scene.namespace), &spec.to_string());
    let _plugin = DevicePlugin::start(&widgets, &format!("{kind}=unknown {kind}=z"));
    until_offered(scene, &widgets, 2, 2);
    assert_eq!(user(scene, "known", &widgets, 1).start().exec("echo $BY_CDI"), "yes\n");
    let event = user(scene, "unknown", &widgets, 1).create().until_event("Failed")["message"].to_string();
    assert!(event.contains(&format!("{kind}=unknown")), "{event}");
}

fn pods_keep_their_devices_when_the_node_and_the_plugin_restart(scene: &Scene) {
    let widgets = resource(scene, "widget");
    let plugin = DevicePlugin::start(&widgets, "a b1 c");
    until_offered(scene, &widgets, 3, 3);
    let first = user(scene, "first", &widgets, 2).start();
    assert_eq!(scene.read("first"), "b1,c");
    scene.cluster.restart_node(json!({}));
    wait_until("the plugin to register again", || pod_resources().allocatable(&widgets).len() == 3);
    assert_eq!(pod_resources().pod(&scene.namespace, "first").unwrap(), ["main: b1@1 c"]);
    assert_eq!(plugin.calls(), ["Allocate b1,c", "PreStart b1,c"]);
    drop(plugin);
    until_offered(scene, &widgets, 3, 0);

    // Where the kubelet would reject the second pod, minke has it wait. Nor does it need its checkpoint.
    let early = scene.cluster.stack.minke_node.then(|| {
        let second = user(scene, "second", &widgets, 1).bound().create();
        second.until("to be accepted", |pod| pod["status"]["startTime"].is_string());
        scene.cluster.kill_node();
        let root = if scene.cluster.stack.is_solo { "/var/lib/minke/up/node" } else { "/var/lib/kubelet" };
        fs::write(format!("{root}/device-plugins/kubelet_internal_checkpoint"), "{").unwrap();
        scene.cluster.restart_node(json!({}));
        second
    });
    let _plugin = DevicePlugin::start(&widgets, "a b1 c");
    early.unwrap_or_else(|| user(scene, "second", &widgets, 1).create()).until_ready();
    assert_eq!(scene.read("second"), "a");
    assert_eq!(first.container()["restartCount"], 0);
    assert_eq!(pod_resources().pod(&scene.namespace, "first").unwrap()[0].replace("@1", ""), "main: b1 c");
}

fn the_kubelet_and_minke_keep_each_others_grants(scene: &Scene) {
    let widgets = resource(scene, "widget");
    let mut pods = Vec::new();
    // Its first checkpoint has no pod.
    scene.cluster.swap_node(Kubelet);
    let _plugin = DevicePlugin::start(&widgets, "a b1 c");
    until_offered(scene, &widgets, 3, 3);
    for (program, device) in [(Minke, "c"), (Kubelet, "b1"), (Minke, "a")] {
        scene.cluster.swap_node(program);
        wait_until("the plugin to register again", || pod_resources().allocatable(&widgets).len() == 3);
        until_offered(scene, &widgets, 3, 3);
        pods.push(user(scene, device, &widgets, 1).start());
        assert_eq!(scene.read(device), device);
    }
    assert!(pods.iter().all(|pod| pod.container()["restartCount"] == 0 && pod.container()["ready"] == true));
    assert!(!scene.cluster.log().contains("wrong checksum"));
}
