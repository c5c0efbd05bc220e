//! Disks that take no writes, on a node with no threshold.

use minke_testbed::{shell, wait_until};
use serde_json::json;

use crate::eviction::spec;
use crate::stage::DISK;
use crate::{Node, with_node};

#[track_caller]
fn await_fault(node: &Node, expected: Option<&str>) {
    let fault = || node.stage.state().pressure.disk_fault.map(|fault| fault.to_string());
    wait_until(&format!("the fault to be {expected:?}"), || fault().as_deref() == expected);
}

#[test]
fn each_fault_is_named_once_evicts_nobody_and_clears_by_itself() {
    with_node(|node| {
        node.stage.add_pod("bystander", spec(0, json!({})));
        let _upkeep = node.start();
        for (cause, mend, reason, state) in [
            ("! cat /dev/zero >>filler", "rm filler", "DiskFull", "is full"),
            ("mkdir -p many; seq -f many/%g 1000 | xargs touch || :", "rm -r many", "DiskFull", "has no inodes left"),
            ("mount -o remount,ro $PWD", "mount -o remount,rw $PWD", "DiskReadOnly", "is read-only"),
        ] {
            // A trial write that is under way when the disk fills gives its room back, so once may not be enough.
            wait_until("a fault", || {
                shell(&format!("cd {DISK}; {cause}"));
                node.stage.state().pressure.disk_fault.is_some()
            });
            let fault = format!("the filesystem of pods' files {state}");
            await_fault(&node, Some(&fault));
            // A fault that strikes amid a look is first found under another of the disk's directories.
            let told = minke_upkeep::Warning { reason, message: format!("{fault}: {DISK}") };
            wait_until(reason, || node.warnings.lock().unwrap().contains(&told));
            shell(&format!("cd {DISK}; {mend}"));
            await_fault(&node, None);
            assert_eq!(node.warnings.lock().unwrap().drain(..).filter(|it| it.message.starts_with(&fault)).count(), 1);
        }
        assert!(node.evicted().is_empty());
    });
}

#[test]
fn the_logs_may_have_a_filesystem_of_their_own() {
    with_node(|node| {
        shell(&format!("mount -t tmpfs -o ro none {DISK}/logs"));
        let _upkeep = node.start();
        await_fault(&node, Some("the filesystem of logs is read-only"));
    });
}

#[test]
fn a_read_only_view_of_the_runtimes_files_is_no_fault() {
    with_node(|mut node| {
        // The runtime says that its images are on this disk, so the node's own files go elsewhere.
        node.config.pod_log_dir = "/tmp".into();
        let config = minke_usage::Config { root_dir: "/tmp".into(), ..node.usage.config.clone() };
        node.usage = minke_usage::Usage::new(config, node.stage.clone(), node.stage.clone(), Default::default()).into();
        shell(&format!("mount -o remount,ro {DISK}"));
        let _upkeep = node.start();
        await_fault(&node, Some("the filesystem of images is read-only"));
        // The view stays read-only throughout, and the filesystem is mended through another.
        shell(&format!("mkdir /run/other; mount --bind {DISK} /run/other; mount -o remount,rw /run/other"));
        await_fault(&node, None);
        shell(&format!("! touch {DISK}/file"));
    });
}
