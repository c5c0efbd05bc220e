//! A pod's cgroups, namespaces and mounts, as the kernel shows them.

use std::fs;

use minke_testbed::shell;
use serde_json::json;

use crate::harness::{Case, HANDLER, HANDLER_LOG, IDLE, Scene, api, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_resize_changes_the_limits_of_a_running_container),
    case!(each_qos_class_has_its_cgroup),
    case!(a_container_over_its_memory_limit_is_killed),
    case!(safe_and_allowed_sysctls_are_set_in_the_pod_alone),
    case!(a_pod_shares_only_the_host_namespaces_that_it_names),
    case!(mounts_propagate_as_asked),
    case!(a_pod_has_a_user_namespace_or_does_not_run),
    case!(an_image_is_a_volume).needs_all_of_minke(),
    case!(a_runtime_class_chooses_the_handler).needs_tools(),
];

/// Prints the memory limit and then the CPU quota, on either version of cgroups.
const LIMITS: &str = "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us \
                      2>/dev/null | cut -d' ' -f1";

fn a_resize_changes_the_limits_of_a_running_container(scene: &Scene) {
    let resources =
        |cpu, memory| json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": cpu, "memory": memory}});
    let pod = scene.pod("a", IDLE).container(json!({"resources": resources("500m", "64Mi")})).start();
    assert_eq!(pod.exec(LIMITS), "67108864\n50000\n");
    let resize =
        |to| api::patch(&pod.path("/resize"), json!({"spec": {"containers": [{"name": "main", "resources": to}]}}));
    resize(resources("700m", "96Mi"));
    let main = pod.until_container("to be resized", |main| main["resources"] == resources("700m", "96Mi"));
    assert_eq!((pod.exec(LIMITS).as_str(), &main["restartCount"]), ("100663296\n70000\n", &json!(0)));

    resize(json!({"requests": {"cpu": "9999"}, "limits": {"cpu": "9999"}}));
    pod.until("to be too large", |pod| condition(pod, "PodResizePending")["reason"] == "Infeasible");
    assert_eq!(pod.exec(LIMITS), "100663296\n70000\n");
}

fn each_qos_class_has_its_cgroup(scene: &Scene) {
    let amounts = json!({"cpu": "200m", "memory": "32Mi"});
    let classes = [
        ("guaranteed", json!({"limits": amounts}), ""),
        ("burstable", json!({"requests": {"memory": "16Mi"}}), "/burstable"),
        ("besteffort", json!({}), "/besteffort"),
    ];
    let pods = classes.map(|(name, resources, parent)| {
        (scene.pod(name, IDLE).container(json!({"resources": resources})).create(), parent)
    });
    let all = scene.cluster.stack.pods_cgroup();
    for (pod, parent) in &pods {
        assert_eq!(pod.until_ready()["status"]["qosClass"].as_str().unwrap().to_lowercase(), pod.name);
        let cgroups = fs::read_to_string(pod.until_process().join("cgroup")).unwrap();
        assert!(cgroups.contains(&format!(":{all}{parent}/pod{}/", pod.uid())), "{cgroups}");
    }
    let own = format!(".{all}/pod{}", pods[0].0.uid());
    let limit = format!("cd /sys/fs/cgroup; cat {own}/memory.max || cat memory/{own}/memory.limit_in_bytes");
    assert_eq!(shell(&limit), "33554432\n");
}

fn a_container_over_its_memory_limit_is_killed(scene: &Scene) {
    // containerd may miss a kill that comes before it has begun to watch.
    let script = "until [ -e /shared/go ]; do sleep .1; done; exec dd if=/dev/zero of=/dev/null bs=200M count=1";
    let limit = json!({"resources": {"limits": {"memory": "32Mi"}}});
    let pod = scene.pod("a", script).container(limit).never_restarted().start();
    scene.write("go", "");
    let end = &pod.until_phase("Failed")["status"]["containerStatuses"][0]["state"]["terminated"];
    assert_eq!(json!([end["reason"], end["exitCode"]]), json!(["OOMKilled", 137]));
}

fn safe_and_allowed_sysctls_are_set_in_the_pod_alone(scene: &Scene) {
    let read = "cd /proc/sys/net; cat ipv4/ip_unprivileged_port_start core/somaxconn";
    let sysctls = json!([
        {"name": "net.ipv4.ip_unprivileged_port_start", "value": "77"},
        {"name": "net.core.somaxconn", "value": "777"},
    ]);
    let pod = scene.pod("a", read).spec(json!({"securityContext": {"sysctls": sysctls}})).once();
    assert_eq!(pod.output(), "77\n777\n");
    assert!(!shell(read).contains("77\n"));
}

fn a_pod_shares_only_the_host_namespaces_that_it_names(scene: &Scene) {
    let read = "for kind in net pid ipc; do readlink /proc/self/ns/$kind; done";
    let host = shell(read);
    let pods = ["hostNetwork", "hostPID", "hostIPC"]
        .map(|field| scene.pod(&field.to_lowercase(), read).spec(json!({field: true})).once());
    for (pod, shared) in pods.iter().zip(host.lines()) {
        let output = pod.output();
        assert_eq!(output.lines().filter(|own| host.contains(own)).collect::<Vec<_>>(), [shared], "{}", pod.name);
    }
}

fn mounts_propagate_as_asked(scene: &Scene) {
    let directory = scene.directory.display();
    shell(&format!("cd {directory}; mkdir from-host from-pod"));
    let mount = |path, mode| json!({"name": "shared", "mountPath": path, "mountPropagation": mode});
    let mounts = json!({"securityContext": {"privileged": true},
                        "volumeMounts": [mount("/in", "HostToContainer"), mount("/both", "Bidirectional")]});
    let pod = scene.pod("a", IDLE).container(mounts).start();
    shell(&format!("cd {directory}; mount -t tmpfs tmpfs from-host; touch from-host/file"));
    assert_eq!(pod.exec("ls -d /*/from-host/file"), "/both/from-host/file\n/in/from-host/file\n");
    pod.exec("mount -t tmpfs tmpfs /both/from-pod; echo inside >/both/from-pod/file");
    assert_eq!(scene.read("from-pod/file"), "inside");
    assert_eq!(shell(&format!("cd {directory}; stat -f -c %T from-pod; umount from-pod from-host")), "tmpfs\n");
}

fn a_pod_has_a_user_namespace_or_does_not_run(scene: &Scene) {
    let pod = scene.pod("a", IDLE).spec(json!({"hostUsers": false})).create();
    if scene.node()["status"]["runtimeHandlers"][0]["features"]["userNamespaces"] != true {
        let message = pod.until_event("FailedCreatePodSandBox")["message"].to_string();
        assert!(message.contains("does not support user namespaces"), "{message}");
        return assert_eq!(pod.process(), None);
    }
    pod.until_ready();
    let file = scene.cluster.stack.node_root().join("pods").join(pod.uid()).join("userns");
    let ids: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    assert_eq!(pod.exec("xargs </proc/self/uid_map"), format!("0 {} 65536\n", ids["uidMappings"][0]["hostId"]));
    assert_eq!(pod.exec("stat -c %u /etc/hosts /shared"), "0\n0\n");
}

fn an_image_is_a_volume(scene: &Scene) {
    let draft = scene.pod("a", "ls /data/bin/busybox");
    let image = draft.manifest["spec"]["containers"][0]["image"].clone();
    let pod = draft.volume("data", json!({"image": {"reference": image}})).once();
    assert_eq!(pod.output(), "/data/bin/busybox\n");
}

fn a_runtime_class_chooses_the_handler(scene: &Scene) {
    for handler in [HANDLER, "absent"] {
        api::create("/apis/node.k8s.io/v1/runtimeclasses", json!({"metadata": {"name": handler}, "handler": handler}));
    }
    // The API server's admission learns of a class a moment after it is made.
    let manifest = scene.pod("trial", "").spec(json!({"runtimeClassName": "absent"})).manifest;
    wait_until("the classes to be known", || api::would_create(&scene.path("pods"), &manifest));

    let pod = scene.pod("a", IDLE).spec(json!({"runtimeClassName": HANDLER})).start();
    assert_eq!(pod.exec("echo inside"), "inside\n");
    let id = pod.container()["containerID"].as_str().unwrap().split_once("://").unwrap().1.to_owned();
    assert!(fs::read_to_string(HANDLER_LOG).unwrap().contains(&id));
    let stranded = scene.pod("b", IDLE).spec(json!({"runtimeClassName": "absent"})).create();
    assert!(stranded.until_event("FailedCreatePodSandBox")["message"].as_str().unwrap().contains("absent"));
    assert_eq!(stranded.process(), None);
}
