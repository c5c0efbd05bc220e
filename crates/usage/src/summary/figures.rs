//! Puts measurements into the summary's shapes.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use minke_cgroups::{Cgroup, Memory, Stall};
use minke_meters::{CpuRates, DEFAULT_INTERFACE, Filesystem, Footprint, Interface};
use minke_node::VolumeUsage;

use super::shape;

pub(super) fn now() -> Option<Time> {
    Some(Time(Timestamp::now()))
}

pub(super) fn resources(cgroup: &Cgroup, memory: Option<Memory>, rates: &CpuRates) -> shape::Resources {
    let cpu = cgroup.cpu_time().ok().map(|used| shape::Cpu {
        time: now(),
        usage_nano_cores: rates.nano_cores(cgroup.path(), used),
        usage_core_nano_seconds: Some(used.as_nanos() as u64),
        psi: stalls(cgroup, "cpu"),
    });
    let swap = memory.and_then(|memory| memory.swap).map(|used| shape::Swap {
        time: now(),
        swap_available_bytes: cgroup.swap_limit().ok().flatten().map(|limit| limit.saturating_sub(used)),
        swap_usage_bytes: Some(used),
    });
    let memory = memory.map(|memory| shape::Memory {
        time: now(),
        available_bytes: memory.available(),
        usage_bytes: Some(memory.usage),
        working_set_bytes: Some(memory.working_set),
        rss_bytes: Some(memory.rss),
        page_faults: Some(memory.page_faults),
        major_page_faults: Some(memory.major_page_faults),
        psi: stalls(cgroup, "memory"),
    });
    let io = stalls(cgroup, "io").map(|stalls| shape::Io { time: now(), psi: Some(stalls) });
    shape::Resources { cpu, memory, io, swap }
}

fn stalls(cgroup: &Cgroup, resource: &str) -> Option<shape::Stalls> {
    let stall = |Stall { total, percentages }| {
        let [avg10, avg60, avg300] = percentages.map(Some);
        shape::Stall { total: Some(total.as_micros() as u64), avg10, avg60, avg300 }
    };
    let stalls = cgroup.stalls(resource).ok()?;
    Some(shape::Stalls { full: stalls.full.map(stall), some: Some(stall(stalls.some)) })
}

pub(super) fn network(interfaces: Vec<Interface>) -> shape::Network {
    let figures = |Interface { name, received, sent }| shape::Interface {
        name: Some(name),
        rx_bytes: Some(received.bytes),
        rx_errors: Some(received.errors),
        tx_bytes: Some(sent.bytes),
        tx_errors: Some(sent.errors),
    };
    let default = interfaces.iter().find(|interface| interface.name == DEFAULT_INTERFACE).cloned().map(figures);
    shape::Network { time: now(), default, interfaces: Some(interfaces.into_iter().map(figures).collect()) }
}

pub(super) fn disk(filesystem: Option<Filesystem>, footprint: Option<Footprint>) -> shape::Disk {
    let with_inodes = filesystem.filter(|filesystem| filesystem.inodes > 0);
    shape::Disk {
        time: now(),
        available_bytes: filesystem.map(|filesystem| filesystem.available),
        capacity_bytes: filesystem.map(|filesystem| filesystem.capacity),
        used_bytes: footprint.map(|footprint| footprint.bytes),
        inodes_free: with_inodes.map(|filesystem| filesystem.free_inodes),
        inodes: with_inodes.map(|filesystem| filesystem.inodes),
        inodes_used: footprint.map(|footprint| footprint.inodes),
        ..shape::Disk::default()
    }
}

pub(super) fn external_volume(volume: &VolumeUsage) -> shape::Disk {
    let VolumeUsage { namespace, name, claim, bytes, inodes, .. } = volume.clone();
    shape::Disk {
        time: now(),
        available_bytes: bytes.map(|bytes| bytes.available),
        capacity_bytes: bytes.map(|bytes| bytes.total),
        used_bytes: bytes.map(|bytes| bytes.used),
        inodes_free: inodes.map(|inodes| inodes.available),
        inodes: inodes.map(|inodes| inodes.total),
        inodes_used: inodes.map(|inodes| inodes.used),
        name: Some(name),
        pvc_ref: claim.map(|name| shape::ClaimRef { name: Some(name), namespace: Some(namespace) }),
    }
}
