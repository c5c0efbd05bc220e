//! The steps in which a read-write volume follows its pods from host to host.

use std::{env, fs};

use serde_json::{Value, json};

use crate::cluster::{Cluster, readiness};
use crate::host::{Host, SHARED};
use crate::{steps, until};

/// The first argument of this program when it is the driver, in a pod.
pub(crate) const ROLE: &str = "driver";
const PODS: &str = "/api/v1/namespaces/default/pods";

pub(crate) fn drive() {
    let options = clap::Parser::parse_from(env::args().skip(1));
    let threads = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    threads.block_on(minke_folder_driver::run(options)).unwrap();
}

pub(crate) fn move_from_a_live_host(cluster: &Cluster) {
    fs::create_dir(format!("{SHARED}/csi")).unwrap();
    fs::copy(env::current_exe().unwrap(), format!("{SHARED}/csi/program")).unwrap();
    cluster.apply("csi.yaml");
    assert_eq!(write(cluster, "first", &cluster.one), "first on one\n");
    cluster.kubectl("delete pod first --force");
    assert_eq!(write(cluster, "second", &cluster.two), "first on one\nsecond on two\n");

    let calls = fs::read_to_string(format!("{SHARED}/csi/store/calls")).unwrap();
    let calls = calls.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let calls = calls.map(|it| format!("{} {}", it["node"].as_str().unwrap(), it["call"].as_str().unwrap()));
    let mut calls: Vec<_> = calls.filter(|call| !call.ends_with("Stats")).collect();
    calls.dedup();
    let wanted = [
        "one NodeStage",
        "one NodePublish",
        "one NodeUnpublish",
        "one NodeUnstage",
        "two NodeStage",
        "two NodePublish",
    ];
    assert_eq!(calls, wanted.map(|call| format!("{call}Volume")));
    assert!(has_let_go(cluster, &cluster.one));
}

/// The host cannot say that it has let go, so an administrator says that it is out of service.
pub(crate) fn move_from_a_lost_host(cluster: &Cluster) {
    let Cluster { one, two, .. } = cluster;
    let taint = "taint node two node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
    two.cut_off();
    cluster.until_readiness(two, "Unknown");
    cluster.kubectl("delete pod second --force");
    cluster.kubectl(taint);
    assert_eq!(write(cluster, "third", one), "first on one\nsecond on two\nthird on one\n");

    two.reconnect();
    until("the host to unmount the volume", || has_let_go(cluster, two).then_some(()));
    cluster.kubectl(&format!("{taint}-"));
    steps::reach_a_service(cluster);
    assert_eq!(cluster.api().exec(&format!("{PODS}/third"), "wc -l </diary/entries"), "3\n");
    // kubeadm reset is for a host that has been drained.
    cluster.kubectl("delete pod third");
    until("the volume to be free", || has_let_go(cluster, one).then_some(()));
}

/// Starts a pod that adds a line to the volume. Returns all the lines.
fn write(cluster: &Cluster, name: &str, host: &Host) -> String {
    let script = format!("echo {name} on {} >>/diary/entries; exec sleep inf", host.name);
    let container = json!({
        "name": "main", "image": "example.test/busybox:1", "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "diary", "mountPath": "/diary"}],
    });
    let spec = json!({
        "nodeSelector": {"kubernetes.io/hostname": host.name}, "terminationGracePeriodSeconds": 2,
        "containers": [container], "volumes": [{"name": "diary", "persistentVolumeClaim": {"claimName": "diary"}}],
    });
    cluster.api().call("POST", PODS, &json!({"metadata": {"name": name}, "spec": spec}));
    let path = format!("{PODS}/{name}");
    until("a pod to get the volume", || (readiness(&cluster.api().find(&path)) == "True").then_some(()));
    cluster.api().exec(&path, &format!("until grep -q {name} /diary/entries; do sleep 1; done; cat /diary/entries"))
}

fn has_let_go(cluster: &Cluster, host: &Host) -> bool {
    let is_mounted =
        host.run("cat /proc/mounts").lines().any(|line| line.contains("~csi") || line.contains("globalmount"));
    !is_mounted && cluster.node(host)["status"]["volumesInUse"].as_array().is_none_or(Vec::is_empty)
}
