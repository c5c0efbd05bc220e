//! Limits reach the kernel, and hold.

use std::os::unix::process::ExitStatusExt;

use minke_cgroups::{Limits, Version};
use minke_testbed::isolated;

use crate::{assert_fails, created, find, named, read, start, version};

const MIB: i64 = 1 << 20;

fn memory(memory: i64, memory_and_swap: i64) -> Limits {
    Limits { memory: Some(memory), memory_and_swap: Some(memory_and_swap), ..Limits::default() }
}

fn cpu(cpu_quota: Option<i64>, cpu_period: Option<u64>) -> Limits {
    Limits { cpu_quota, cpu_period, ..Limits::default() }
}

fn unified(name: &str, value: &str) -> Limits {
    Limits { unified: [(name.to_owned(), value.to_owned())].into(), ..Limits::default() }
}

#[test]
fn limits_can_be_set_raised_lowered_and_lifted() {
    let shares = |shares| Limits { cpu_shares: Some(shares), ..Limits::default() };
    let pids = |pids| Limits { pids: Some(pids), ..Limits::default() };
    // Applied in turn, each with what v1 and v2 then show.
    let steps = [
        (shares(512), "cpu.shares=512", "cpu.weight=59"),
        (shares(0), "cpu.shares=512", "cpu.weight=59"),
        (shares(u64::MAX), "cpu.shares=262144", "cpu.weight=10000"),
        (cpu(Some(5000), Some(50_000)), "cpu.cfs_quota_us=5000,cpu.cfs_period_us=50000", "cpu.max=5000 50000"),
        (cpu(None, Some(80_000)), "cpu.cfs_quota_us=5000,cpu.cfs_period_us=80000", "cpu.max=5000 80000"),
        (cpu(Some(-1), None), "cpu.cfs_quota_us=-1", "cpu.max=max 80000"),
        (memory(64 * MIB, 64 * MIB), "memory.memsw.limit_in_bytes=67108864", "memory.swap.max=0"),
        (memory(128 * MIB, 129 * MIB), "memory.limit_in_bytes=134217728", "memory.swap.max=1048576"),
        (memory(32 * MIB, 32 * MIB), "memory.limit_in_bytes=33554432", "memory.max=33554432"),
        (memory(-1, -1), "", "memory.max=max,memory.swap.max=max"),
        (pids(7), "pids.max=7", "pids.max=7"),
        (pids(-1), "pids.max=max", "pids.max=max"),
    ];
    isolated(|| {
        let cgroup = created("/pod/container");
        let counts_swap = find(&cgroup, "memory.memsw.limit_in_bytes").or(find(&cgroup, "memory.swap.max")).is_some();
        for (limits, v1, v2) in steps {
            cgroup.apply(&limits).unwrap();
            let expected = if version() == Version::V1 { v1 } else { v2 };
            for (name, value) in expected.split(',').filter_map(|setting| setting.split_once('=')) {
                if counts_swap || !name.contains("sw") {
                    assert_eq!(read(&cgroup, name), value, "{name} after {limits:?}");
                }
            }
        }
    });
}

#[test]
fn limits_that_cannot_be_applied_are_errors() {
    isolated(|| {
        let cgroup = created("/container");
        assert_fails(cgroup.apply(&memory(64 * MIB, 32 * MIB)), "needs a memory limit");
        assert_fails(cgroup.apply(&memory(0, 32 * MIB)), "needs a memory limit");
        assert_fails(cgroup.apply(&cpu(Some(1), None)), "cannot write \"1\"");
        assert_fails(named("/absent").apply(&memory(MIB, MIB)), "No such file");
        assert_fails(named("/absent").oom_kills(), "No such file");
    });
}

#[test]
fn unified_settings_need_v2_and_stay_in_their_cgroup() {
    isolated(|| {
        let cgroup = created("/pod/container");
        for name in ["../memory.max", "/tmp/a.b", "cgroup.procs", "plain"] {
            assert_fails(cgroup.apply(&unified(name, "1")), "invalid cgroup setting");
        }
        let result = cgroup.apply(&unified("memory.oom.group", "1"));
        if version() == Version::V1 {
            return assert_fails(result, "needs cgroup v2");
        }
        result.unwrap();
        assert_eq!(read(&cgroup, "memory.oom.group"), "1");
        assert_fails(cgroup.apply(&unified("memory.nothing", "1")), "No such file");
    });
}

#[test]
fn a_process_over_its_memory_limit_is_killed_and_counted() {
    isolated(|| {
        let cgroup = created("/pod/container");
        cgroup.apply(&memory(16 * MIB, 16 * MIB)).unwrap();
        assert_eq!(cgroup.oom_kills().unwrap(), 0);
        let status = start(&cgroup, "exec dd if=/dev/zero of=/dev/null bs=64M count=1").wait().unwrap();
        assert_eq!((status.signal(), cgroup.oom_kills().unwrap()), (Some(9), 1));
    });
}

#[test]
fn cpu_sets_and_huge_pages_are_set_where_the_machine_has_their_controllers() {
    isolated(|| {
        let (hierarchies, cgroup) = (minke_cgroups::Hierarchies::discover().unwrap(), created("/pod/container"));
        assert!(hierarchies.has_controller("memory") && !hierarchies.has_controller("mem"));
        let pinned = Limits { cpuset_cpus: Some("0".into()), cpuset_mems: Some("0".into()), ..Limits::default() };
        let pages = |size: &str| Limits { hugepages: [(size.to_owned(), 0)].into(), ..Limits::default() };
        let huge = if version() == Version::V1 { "hugetlb.2MB.limit_in_bytes" } else { "hugetlb.2MB.max" };
        for (controller, limits, file) in [("cpuset", pinned, "cpuset.cpus"), ("hugetlb", pages("2MB"), huge)] {
            if hierarchies.has_controller(controller) {
                cgroup.apply(&limits).unwrap();
                assert_eq!(read(&cgroup, file), "0");
            } else {
                assert_fails(cgroup.apply(&limits), &format!("no {controller} controller"));
            }
        }
        assert_fails(cgroup.apply(&pages("../2MB")), "invalid huge page size");
    });
}
