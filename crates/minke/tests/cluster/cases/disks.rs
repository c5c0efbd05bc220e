//! The node's disk fills up, and turns read-only. It is a small filesystem of the case's own.

use std::process::Command;

use minke_testbed::shell;
use serde_json::json;

use crate::harness::{Case, IDLE, Scene, api, case, condition, wait_until};

pub(super) const CASES: &[Case] =
    &[case!(a_disk_that_takes_no_writes_is_named_and_costs_no_pod).needs_parts_apart().alone().needs_minke_node()];

const ROOT: &str = "/var/lib/kubelet";

/// It holds the node's directory, and the pods' logs.
struct SmallDisk<'a>(&'a Scene<'a>);

impl<'a> SmallDisk<'a> {
    fn mount(scene: &'a Scene) -> Self {
        scene.cluster.kill_node();
        shell(&format!("mount -t tmpfs -o size=4m none {ROOT}"));
        // A mount of their own, since one with a file open for writing cannot be made read-only.
        shell(&format!("cd {ROOT}; mkdir logs; mount --bind logs logs"));
        let disk = Self(scene);
        disk.restart_node();
        disk
    }

    fn restart_node(&self) {
        self.0.cluster.restart_node(json!({"podLogsDir": format!("{ROOT}/logs")}));
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        self.0.cluster.kill_node();
        let _ = Command::new("umount").args(["--lazy", ROOT]).status();
    }
}

#[track_caller]
fn until_disk_pressure(scene: &Scene, status: &str, message: &str) {
    wait_until(&format!("DiskPressure to say {message:?}"), || {
        let node = scene.node();
        condition(&node, "DiskPressure")["status"] == status && condition(&node, "DiskPressure")["message"] == message
    });
}

fn a_disk_that_takes_no_writes_is_named_and_costs_no_pod(scene: &Scene) {
    let disk = SmallDisk::mount(scene);
    api::create(&scene.path("configmaps"), json!({"metadata": {"name": "settings"}, "data": {"key": "first"}}));
    let script = format!("echo before; {IDLE}");
    let steady = scene.pod("steady", &script).volume("settings", json!({"configMap": {"name": "settings"}})).start();
    steady.until_logged("before");
    let identity = || (steady.until_process(), steady.container());
    let (before, mut earlier_settings) = (identity(), vec!["first"]);

    // Twice, since a trial write that is under way when the disk fills gives its room back.
    let fill = "cat /dev/zero >filler || sleep 0.5; ! cat /dev/zero >>filler";
    for (cause, mend, reason, state, error) in [
        (fill, "rm filler", "DiskFull", "is full", "No space left on device"),
        ("mount -o remount,bind,ro $PWD", "mount -o remount,bind,rw $PWD", "DiskReadOnly", "is read-only", "Read-only"),
    ] {
        wait_until("a moment with no write", || shell(&format!("cd {ROOT}; {cause} || echo busy")).is_empty());
        let fault = format!("the filesystem of pods' files {state}");
        until_disk_pressure(scene, "True", &fault);
        wait_until(&format!("a {reason} event"), || {
            let events = api::list(&format!("/api/v1/events?fieldSelector=reason={reason}"));
            events.iter().any(|event| event["message"] == format!("{fault}: {ROOT}"))
        });
        let turned_away = scene.pod(&format!("late-{}", reason.to_lowercase()), IDLE).bound().create();
        assert_eq!(turned_away.until_phase("Failed")["status"]["reason"], "Evicted");

        api::patch(&scene.path("configmaps/settings"), json!({"data": {"key": reason}}));
        wait_until("the volume's failure to be told", || {
            steady.events("FailedMount").iter().any(|event| event["message"].as_str().unwrap().contains(error))
        });
        // A node starts on such a disk too.
        disk.restart_node();
        wait_until("the node to serve its pod", || api::try_text(&steady.path("/log")).is_some());
        assert!(earlier_settings.contains(&&*steady.exec("seq 2000 >/proc/1/fd/1; cat /settings/key")));
        earlier_settings.push(reason);

        shell(&format!("cd {ROOT}; {mend}"));
        until_disk_pressure(scene, "False", "kubelet has no disk pressure");
        if !scene.cluster.stack.minke_runtime {
            // containerd does not end the record that the disk cut short, which so swallows the next.
            steady.exec("echo >/proc/1/fd/1");
        }
        steady.exec(&format!("echo {reason} >/proc/1/fd/1"));
        steady.until_logged(&format!("\n{reason}\n"));
    }
    assert_eq!(scene.pod("new", "echo fine").bound().once().output(), "fine\n");
    let key = format!("{ROOT}/pods/{}/volumes/kubernetes.io~configmap/settings/key", steady.uid());
    wait_until("the volume to catch up", || std::fs::read_to_string(&key).unwrap() == "DiskReadOnly");
    assert_eq!(identity(), before);
    api::delete(&scene.path("pods?gracePeriodSeconds=1"));
    wait_until("the pods to be gone", || api::list(&scene.path("pods")).is_empty());
}
