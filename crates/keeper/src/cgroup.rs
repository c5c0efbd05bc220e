//! Makes the cgroup that an OCI configuration describes.

use std::os::fd::AsFd;

use anyhow::{Context, Result, bail};
use minke_cgroups::{Cgroup, DeviceKind, DeviceRule, Hierarchies, Limits, Version};
use oci_spec::runtime::{Linux, LinuxDeviceCgroup, LinuxDeviceType, LinuxHugepageLimit, LinuxResources};

use crate::sys;

pub(crate) fn locate(cgroups: &Hierarchies, linux: &Linux) -> Result<Cgroup> {
    let path = linux.cgroups_path().as_deref().and_then(|path| path.to_str());
    Ok(cgroups.cgroup(path.context("the configuration names no cgroup")?)?)
}

pub(crate) fn create(cgroups: &Hierarchies, linux: &Linux) -> Result<Cgroup> {
    let cgroup = locate(cgroups, linux)?;
    cgroup.create()?;
    let Some(resources) = linux.resources() else { return Ok(cgroup) };
    cgroup.apply(&limits(resources))?;
    let rules = resources.devices().iter().flatten().map(device_rule).collect::<Result<Vec<_>>>()?;
    match cgroups.version() {
        Version::V1 => cgroup.restrict_devices(&rules)?,
        Version::V2 => {
            let entrance = cgroup.entrance()?;
            let directory = entrance.clone_into().context("the cgroup has no v2 directory")?;
            sys::attach_device_program(directory.as_fd(), &minke_cgroups::device_program(&rules))
                .context("restricting devices with eBPF")?;
        }
    }
    Ok(cgroup)
}

/// An OCI configuration's limits, as a cgroup takes them.
pub fn limits(resources: &LinuxResources) -> Limits {
    let (cpu, memory) = (resources.cpu().as_ref(), resources.memory().as_ref());
    let hugepages = |pages: &LinuxHugepageLimit| (pages.page_size().clone(), pages.limit().max(0).unsigned_abs());
    Limits {
        cpu_shares: cpu.and_then(|cpu| cpu.shares()),
        cpu_weight: None,
        cpu_quota: cpu.and_then(|cpu| cpu.quota()),
        cpu_period: cpu.and_then(|cpu| cpu.period()),
        memory: memory.and_then(|memory| memory.limit()),
        memory_and_swap: memory.and_then(|memory| memory.swap()),
        pids: resources.pids().map(|pids| pids.limit()),
        unified: resources.unified().clone().into_iter().flatten().collect(),
        cpuset_cpus: cpu.and_then(|cpu| cpu.cpus().clone()),
        cpuset_mems: cpu.and_then(|cpu| cpu.mems().clone()),
        hugepages: resources.hugepage_limits().iter().flatten().map(hugepages).collect(),
    }
}

fn device_rule(rule: &LinuxDeviceCgroup) -> Result<DeviceRule> {
    let kind = match rule.typ().unwrap_or_default() {
        LinuxDeviceType::A => DeviceKind::All,
        LinuxDeviceType::B => DeviceKind::Block,
        LinuxDeviceType::C | LinuxDeviceType::U => DeviceKind::Char,
        LinuxDeviceType::P => bail!("a device rule cannot be about a pipe"),
    };
    // A negative number is a wildcard.
    let number = |value: Option<i64>| value.filter(|value| *value >= 0).map(u32::try_from).transpose();
    let access = rule.access().as_deref().unwrap_or("rwm").parse()?;
    Ok(DeviceRule { allow: rule.allow(), kind, major: number(rule.major())?, minor: number(rule.minor())?, access })
}
