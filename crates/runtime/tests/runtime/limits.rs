//! Limits, and changing them in place.

use minke_cri::{LinuxContainerResources, Runtime};

use crate::harness::{assert_fails, with_each_handler};
use crate::requests::{IDLE, container, resources};

const MIB: i64 = 1 << 20;
/// Memory, the CPU quota and the CPUs, on either version.
const SHOW: &str = "cd /sys/fs/cgroup
    cat memory.max cpu.max cpuset.cpus memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpuset/cpuset.cpus 2>&- |
    cut -d ' ' -f 1 | xargs";

fn limits(mebibytes: i64, cpu_quota: i64) -> LinuxContainerResources {
    LinuxContainerResources {
        memory_limit_in_bytes: mebibytes * MIB,
        memory_swap_limit_in_bytes: mebibytes * MIB,
        cpu_quota,
        ..Default::default()
    }
}

#[test]
fn limits_are_raised_and_lowered_before_and_after_the_start() {
    with_each_handler(|daemon, sandbox| {
        let mut config = container("app", IDLE);
        *resources(&mut config) =
            LinuxContainerResources { cpuset_cpus: "0".into(), cpu_period: 100_000, ..limits(64, 50_000) };
        let id = daemon.create(sandbox, &config).unwrap();
        let update = |change| daemon.wait(daemon.cri.update_container_resources(&id, &change));
        let check = |mebibytes: i64, quota: i64| {
            assert_eq!(daemon.inside(&id, SHOW), format!("{} {quota} 0", mebibytes * MIB));
            let reported = daemon.status(&id).resources.unwrap().linux.unwrap();
            assert_eq!((reported.memory_limit_in_bytes, reported.cpu_quota), (mebibytes * MIB, quota));
        };
        update(limits(80, 0)).unwrap();
        daemon.wait(daemon.cri.start_container(&id)).unwrap();
        check(80, 50_000);
        update(limits(200, 90_000)).unwrap();
        check(200, 90_000);
        update(limits(48, 0)).unwrap();
        check(48, 90_000);

        // The kernel refuses a quota under a millisecond.
        assert_fails(update(limits(100, 1)), "changing the container's limits");
        check(48, 90_000);
    });
}

#[test]
fn a_container_over_its_memory_limit_is_said_to_be() {
    with_each_handler(|daemon, sandbox| {
        let mut config = container("app", "exec dd if=/dev/zero of=/dev/null bs=100M count=1");
        *resources(&mut config) = limits(32, 0);
        let status = daemon.exit(&daemon.launch(sandbox, &config));
        assert_eq!((status.exit_code, &status.reason[..]), (137, "OOMKilled"));
    });
}
