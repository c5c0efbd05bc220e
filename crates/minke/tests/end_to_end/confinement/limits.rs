//! Limits on memory, CPU, processes and open files.

use std::path::Path;

use minke_testbed::shell;
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use serde_json::json;

use super::pods::{WAIT, app, check, container, manifest, simple, start_waiting, start_with};
use crate::harness::{on_machine, run};

const USE_100_MIB: &str = "exec dd if=/dev/zero of=/dev/null bs=100M count=1";

/// The CPU quota and period, the CPU shares or weight, and the memory limit of the cgroups that match `pattern`.
fn limits_of(pattern: &str) -> String {
    let files = match is_v2() {
        true => "$c/cpu.max $c/cpu.weight $c/memory.max",
        false => "cpu/$c/cpu.cfs_quota_us cpu/$c/cpu.cfs_period_us cpu/$c/cpu.shares memory/$c/memory.limit_in_bytes",
    };
    shell(&format!("cd /sys/fs/cgroup; c='{pattern}'; echo $(cat {files})")).trim().to_owned()
}

pub(super) fn is_v2() -> bool {
    Path::new("/sys/fs/cgroup/cgroup.controllers").exists()
}

#[test]
fn a_container_over_its_memory_limit_or_its_pods_is_oom_killed() {
    on_machine(|| {
        let limited = |memory: &str| json!({"resources": {"limits": {"memory": memory}}});
        for pod in [simple(USE_100_MIB, limited("32Mi")), manifest(limited("32Mi"), &[app(USE_100_MIB, json!({}))])] {
            run(&pod).assert_code(137).assert_in_order(&["app * OOMKilled (exit code 137)", "Failed"]);
        }
        run(&simple(USE_100_MIB, limited("200Mi"))).assert_code(0);
    });
}

#[test]
fn the_oom_killer_takes_a_guaranteed_container_and_not_its_pods_process_1() {
    on_machine(|| {
        // The kernel weighs OOM scores in thousandths of the limit, so a round number of pages is the hardest case.
        let guaranteed = app(USE_100_MIB, json!({"resources": {"limits": {"cpu": "1", "memory": "64000Ki"}}}));
        let transcript = run(&manifest(json!({"shareProcessNamespace": true}), &[guaranteed]));
        transcript.assert_code(137).assert_in_order(&["app * OOMKilled (exit code 137)"]);
    });
}

#[test]
fn another_kill_is_not_taken_for_the_oom_killers() {
    on_machine(|| {
        let killed = app("kill -KILL $$$$", json!({"resources": {"limits": {"memory": "32Mi"}}}));
        let transcript = run(&manifest(json!({"shareProcessNamespace": true}), &[killed]));
        transcript.assert_code(137).assert_in_order(&["app * Error (exit code 137)"]);
    });
}

#[test]
fn requests_and_limits_reach_the_cgroups_of_the_container_and_of_the_pod() {
    on_machine(|| {
        let resources = |request: &str, cpu: &str, memory: &str| {
            let limits = json!({"cpu": cpu, "memory": memory});
            json!({"resources": {"requests": {"cpu": request}, "limits": limits}})
        };
        let (tenth, half) = if is_v2() { (17, 59) } else { (102, 512) };
        let of_container = format!("25000 100000 {tenth} {}", 64 << 20);
        let of_pod = format!("75000 100000 {half} {}", 96 << 20);
        for (fields, expected) in [(json!({}), &of_container), (resources("500m", "750m", "96Mi"), &of_pod)] {
            let run = start_waiting(&[], &manifest(fields, &[app(WAIT, resources("100m", "250m", "64Mi"))]));
            assert_eq!(limits_of("minke-run-*/pod*/*"), of_container);
            assert_eq!(&limits_of("minke-run-*/pod*"), expected);
            run.interrupt().assert_code(0);
        }
    });
}

#[test]
fn only_root_can_change_a_runs_cgroups_and_files() {
    on_machine(|| {
        let run = start_waiting(&[], &manifest(json!({"shareProcessNamespace": true}), &[app(WAIT, json!({}))]));
        let cgroups = "find /sys/fs/cgroup -path '*/minke-run-*' -type d";
        assert_ne!(shell(cgroups), "");
        assert_eq!(shell(&format!("{cgroups} -perm /022")), "");
        assert_eq!(shell("stat -c %a /run/minke/runs/* /var/lib/minke/runs/*"), "700\n700\n");
        run.interrupt().assert_code(0);
    });
}

#[test]
fn a_pods_containers_share_its_limit_on_processes() {
    on_machine(|| {
        let hog = "for i in 1 2 3 4 5 6 7 8 9 10; do sleep 1000 & done; : >/dev/shm/full
            until [ -e /dev/shm/done ]; do :; done";
        let forks = "until [ -e /dev/shm/full ]; do :; done
            (for i in $(seq 40); do sleep 1000 & echo forked; done); : >/dev/shm/done";
        let pod = manifest(json!({}), &[container("hog", hog, json!({})), app(forks, json!({}))]);
        let transcript = start_with(&["--pod-max-pids", "20"], &pod).finish();
        transcript.assert_code(0).assert_in_order(&["can't fork"]);
        // The hog has eleven, and the two shells are two more.
        assert_eq!(transcript.count("app | forked"), 7, "in:\n{transcript}");
    });
}

#[test]
fn the_open_file_limit_is_the_stated_one_as_far_as_the_machine_allows() {
    on_machine(|| {
        let may_raise = capabilities(None).unwrap().effective.contains(CapabilitySet::SYS_RESOURCE);
        let ceiling = getrlimit(Resource::Nofile).maximum.filter(|_| !may_raise).unwrap_or(u64::MAX);
        let [soft, hard] = [65_536, 524_288].map(|stated: u64| stated.min(ceiling).to_string());
        check(&simple("ulimit -Sn; ulimit -Hn", json!({})), &[&soft, &hard]);
    });
}
