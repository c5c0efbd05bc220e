//! What a machine with no pods has that it did not have before.

use std::collections::BTreeSet;

use minke_testbed::{Snapshot, shell};

use super::tally::Leaked;
use crate::harness::Scene;

const LEASES: &str = "/var/lib/cni/networks";
const DIRECTORIES: &str = "/run/minke /run/netns /var/lib/minke /var/lib/kubelet /var/lib/cni /var/log/pods \
                           /var/log/containers /var/lib/containerd/io.containerd.grpc.v1.cri";

pub(super) struct Baseline {
    machine: Snapshot,
    files: BTreeSet<String>,
}

impl Baseline {
    pub(super) fn take() -> Self {
        Self { machine: Snapshot::take(), files: files() }
    }

    pub(super) fn leftovers(&self, scene: &Scene) -> Leaked {
        let [node, runtime] = scene.cluster.pids();
        let spawner = shell(&format!("ps -o pid=,comm= --ppid {runtime} | grep -m1 minke-spawner || :"));
        let daemons = [node, runtime].into_iter().chain(spawner.split_whitespace().flat_map(str::parse));
        let daemons: Vec<_> = daemons.map(|pid| format!("{pid} (")).collect();

        let zombies = shell("ps -eo stat=,pid=,comm= | grep ^Z || :");
        let mut leaked = Leaked { processes: zombies.lines().map(String::from).collect(), ..Leaked::default() };
        for change in self.machine.changes() {
            match change.split_once(": ").unwrap() {
                ("+ process", it) if !daemons.iter().any(|pid| it.starts_with(pid)) => leaked.processes.push(it.into()),
                ("+ mount", it) => leaked.mounts.push(it.into()),
                ("+ cgroup", it) => leaked.cgroups.push(it.into()),
                ("+ link" | "+ route" | "+ rule", it) => leaked.addresses.push(it.into()),
                _ => {}
            }
        }
        for file in files().difference(&self.files) {
            if file.starts_with(LEASES) { &mut leaked.addresses } else { &mut leaked.files }.push(file.clone());
        }
        leaked
    }
}

fn files() -> BTreeSet<String> {
    shell(&format!("find {DIRECTORIES} 2>/dev/null || :")).lines().map(String::from).collect()
}
