//! Killing and removing.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use minke_cgroups::{Cgroup, Limits};
use minke_testbed::{isolated, shell, wait_until};

use crate::{assert_fails, created, find, named, read, start};

/// Keeps making processes that lose their parents, and stops by itself in the end.
const FORKER: &str = "for i in $(seq 500); do (sleep 1000 &); done 2>/dev/null; exec sleep 1000";

fn exists(cgroup: &Cgroup) -> bool {
    cgroup.directories().any(|(_, directory)| directory.exists())
}

fn check_kill_and_remove() {
    let (pod, busy, frozen) = (created("/pod"), created("/pod/busy/below"), created("/pod/frozen"));
    let mut bystander = start(&created("/pod2"), "exec sleep 1000");
    pod.apply(&Limits { pids: Some(2000), ..Limits::default() }).unwrap();
    let victims = [start(&busy, FORKER), start(&busy, FORKER), start(&frozen, "exec sleep 1000")];
    match find(&frozen, "cgroup.freeze") {
        Some(control) => fs::write(control, "1").unwrap(),
        None => fs::write(find(&frozen, "freezer.state").unwrap(), "FROZEN").unwrap(),
    }
    wait_until("forks", || read(&busy, "cgroup.procs").lines().count() > 10);

    pod.kill().unwrap();
    assert_eq!([read(&busy, "cgroup.procs"), read(&frozen, "cgroup.procs")], ["", ""]);
    pod.remove().unwrap();
    assert!(!exists(&pod));
    assert_eq!(victims.map(|mut victim| victim.wait().unwrap().signal()), [Some(9); 3]);
    assert_eq!(bystander.try_wait().unwrap(), None);
    named("/pod2").kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn a_forking_subtree_is_killed_and_removed() {
    isolated(check_kill_and_remove);
}

#[test]
fn a_forking_subtree_is_killed_without_a_hybrid_machines_v2_hierarchy() {
    isolated(|| {
        shell("! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified");
        check_kill_and_remove();
    });
}

#[test]
fn an_empty_or_absent_cgroup_needs_no_work() {
    isolated(|| {
        for cgroup in [created("/empty"), named("/absent/below")] {
            cgroup.kill().unwrap();
            cgroup.remove().unwrap();
            cgroup.remove().unwrap();
            assert!(!exists(&cgroup));
        }
    });
}

#[test]
fn a_cgroup_in_use_is_not_removed_and_the_root_never_is() {
    isolated(|| {
        let cgroup = created("/pod");
        let mut process = start(&cgroup, "exec sleep 1000");
        assert_fails(cgroup.remove(), "still holds processes");
        assert_fails(named("/").kill(), "the root cannot");
        assert_fails(named("/").remove(), "the root cannot");
        process.kill().unwrap();
        process.wait().unwrap();
    });
}
