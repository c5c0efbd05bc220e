//! All that is read of one cgroup.

use std::time::Duration;

use jiff::Timestamp;
use minke_cgroups::{Cgroup, CpuLimits, CpuModes, DeviceIo, Memory, Stalls, Throttling};
use minke_meters::Interface;

use crate::machine::device_name;
use crate::metrics::Labels;

#[derive(Default)]
pub(super) struct Row {
    pub labels: Labels,
    pub time: Timestamp,
    pub started: Option<Timestamp>,
    pub cpu: Option<Duration>,
    pub cpu_modes: Option<CpuModes>,
    pub cpu_limits: Option<CpuLimits>,
    /// Only where there is a quota.
    pub throttling: Option<Throttling>,
    pub memory: Option<Memory>,
    pub memory_peak: Option<u64>,
    pub memory_limit_hits: Option<u64>,
    pub oom_kills: Option<u64>,
    pub processes: Option<usize>,
    pub threads: Option<u64>,
    /// Zero if there is none.
    pub thread_limit: Option<u64>,
    /// For CPU, memory and I/O.
    pub stalls: [Option<Stalls>; 3],
    /// By device name.
    pub io: Vec<(String, DeviceIo)>,
    pub interfaces: Vec<Interface>,
}

impl Row {
    pub(super) fn empty(labels: Labels) -> Self {
        Self { labels, time: Timestamp::now(), ..Self::default() }
    }

    pub(super) fn read(labels: Labels, cgroup: &Cgroup) -> Self {
        let row = Self { cpu: cgroup.cpu_time().ok(), ..Self::empty(labels) };
        let (cpu_limits, memory) = (cgroup.cpu_limits().ok(), cgroup.memory().ok());
        let io = cgroup.block_io().unwrap_or_default();
        Self {
            cpu_modes: cgroup.cpu_modes().ok(),
            cpu_limits,
            throttling: cpu_limits.and_then(|limits| limits.quota).and_then(|_| cgroup.throttling().ok()),
            memory,
            memory_peak: cgroup.memory_peak().ok(),
            memory_limit_hits: cgroup.memory_limit_hits().ok(),
            oom_kills: memory.and_then(|_| cgroup.oom_kills().ok()),
            threads: cgroup.threads().ok(),
            thread_limit: cgroup.thread_limit().ok().map(Option::unwrap_or_default),
            stalls: ["cpu", "memory", "io"].map(|resource| cgroup.stalls(resource).ok()),
            io: io.into_iter().map(|(device, io)| (device_name(device), io)).collect(),
            ..row
        }
    }
}
