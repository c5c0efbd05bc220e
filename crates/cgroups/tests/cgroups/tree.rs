//! Naming, making and entering cgroups.

use std::os::fd::AsRawFd;
use std::sync::Barrier;
use std::{fs, thread};

use minke_cgroups::{Hierarchies, Limits, Version};
use minke_testbed::{isolated, shell};

use crate::{assert_fails, created, named, start, version};

#[test]
fn paths_cannot_leave_their_hierarchy() {
    let hierarchies = Hierarchies::discover().unwrap();
    for path in ["", "relative", "/..", "/a/../../b", "/a/.", "/a\nb", "/a\0"] {
        assert_fails(hierarchies.cgroup(path), "invalid cgroup path");
    }
    for name in ["", ".", "..", "a/b", "/a"] {
        assert_fails(named("/a").child(name), "invalid cgroup name");
    }
    assert_eq!(named("//a//b/").child("c..d").unwrap().path(), "/a/b/c..d");
    assert_eq!(named("/").child("a").unwrap().path(), "/a");
}

#[test]
fn every_mounted_hierarchy_is_found() {
    isolated(|| {
        let mounts = shell("grep -E '^[^ ]+ [^ ]+ cgroup2? ' /proc/mounts | cut -d' ' -f2");
        let mut mounted: Vec<_> = mounts.lines().map(|mount| fs::canonicalize(mount).unwrap()).collect();
        let mut found: Vec<_> = named("/").directories().map(|(_, root)| fs::canonicalize(root).unwrap()).collect();
        mounted.sort();
        found.sort();
        assert_eq!(found, mounted);
    });
}

#[test]
fn a_machine_without_cgroups_is_told_what_to_mount() {
    isolated(|| {
        shell("mount -t tmpfs none /sys/fs/cgroup");
        assert_fails(Hierarchies::discover(), "mount -t cgroup2");
    });
}

#[test]
fn cgroups_made_at_once_under_new_parents_are_all_usable() {
    isolated(|| {
        let barrier = Barrier::new(8);
        thread::scope(|scope| {
            for index in 0..8 {
                let barrier = &barrier;
                scope.spawn(move || {
                    barrier.wait();
                    let cgroup = created(&format!("/a/b/c/{index}"));
                    cgroup.create().unwrap();
                    cgroup.apply(&Limits { memory: Some(64 << 20), pids: Some(9), ..Limits::default() }).unwrap();
                    assert!(start(&cgroup, "true").wait().unwrap().success());
                });
            }
        });
    });
}

#[test]
fn an_entrance_leads_into_every_hierarchy_without_using_paths() {
    isolated(|| {
        let cgroup = created("/pod/container");
        let entrance = cgroup.entrance().unwrap();
        let v2 = cgroup.directories().find(|(name, _)| ["", "unified"].contains(name)).map(|(_, directory)| directory);
        let opened =
            entrance.clone_into().map(|fd| fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())).unwrap());
        assert_eq!(opened, v2);
        assert!(!shell("ls -l /proc/self/fd").contains("cgroup"), "a descriptor survived exec");

        shell("mount -t tmpfs none /sys/fs/cgroup");
        entrance.join().unwrap();
        let memberships = fs::read_to_string("/proc/thread-self/cgroup").unwrap();
        let joined = memberships.lines().filter(|line| line.ends_with(":/pod/container")).count();
        assert_eq!(joined, cgroup.directories().count() - v2.iter().count(), "{memberships}");
    });
}

#[test]
fn a_missing_controller_fails_only_the_limits_that_need_it() {
    isolated(|| {
        let advice = if version() == Version::V1 {
            shell("umount /sys/fs/cgroup/memory");
            "has no memory controller: mount it"
        } else {
            // As in a container, where the root cgroup holds processes.
            shell("echo $PPID >/sys/fs/cgroup/cgroup.procs");
            "move every process"
        };
        let cgroup = created("/pod/container");
        cgroup.apply(&Limits::default()).unwrap();
        assert!(start(&cgroup, "true").wait().unwrap().success());
        assert_eq!(cgroup.oom_kills().unwrap(), 0);
        assert_fails(cgroup.apply(&Limits { memory: Some(64 << 20), ..Limits::default() }), advice);
    });
}
