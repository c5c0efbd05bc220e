//! A container's limits.

use std::collections::HashMap;

use anyhow::Result;
use minke_cri::LinuxContainerResources;
use oci_spec::runtime::{LinuxCpu, LinuxDeviceCgroup, LinuxMemory, LinuxResources};

pub(super) fn for_container(
    asked: &LinuxContainerResources,
    devices: Vec<LinuxDeviceCgroup>,
) -> Result<LinuxResources> {
    let given = |value: i64| (value != 0).then_some(value);
    let unsigned = |value: i64| given(value).map(u64::try_from).transpose();
    let mut cpu = LinuxCpu::default();
    cpu.set_shares(unsigned(asked.cpu_shares)?)
        .set_quota(given(asked.cpu_quota))
        .set_period(unsigned(asked.cpu_period)?);
    // Unless told otherwise, a limit on memory allows no swap.
    let limit = given(asked.memory_limit_in_bytes);
    let mut memory = LinuxMemory::default();
    memory.set_limit(limit).set_swap(given(asked.memory_swap_limit_in_bytes).or(limit));
    let unified: HashMap<_, _> = asked.unified.clone().into_iter().collect();

    let mut resources = LinuxResources::default();
    resources
        .set_cpu(Some(cpu))
        .set_memory(Some(memory))
        .set_unified((!unified.is_empty()).then_some(unified))
        .set_devices(Some(devices));
    Ok(resources)
}
