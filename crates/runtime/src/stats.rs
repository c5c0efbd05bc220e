//! What containers, sandboxes and images use, measured when asked.
//!
//! A figure that cannot be read, as of a container that has just exited, is left out of the answer.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use minke_cgroups::Cgroup;
use minke_cri::{self as cri, ContainerState};
use minke_meters::{CpuRates, DEFAULT_INTERFACE, Filesystem, Footprint, Footprints, Interface};

use crate::Config;
use crate::container::Container;
use crate::sandbox::Sandbox;
use crate::shared::{lock, now};

/// Every method blocks.
#[derive(Default)]
pub(crate) struct Stats {
    rates: CpuRates,
    written: Footprints,
    /// An image's layer never changes, so it is walked once.
    layers: Mutex<HashMap<PathBuf, Footprint>>,
}

impl Stats {
    /// Of those that run.
    pub(crate) fn of_containers(&self, containers: &[Arc<Container>]) -> Vec<cri::ContainerStats> {
        containers.iter().filter_map(|container| self.of_container(container)).collect()
    }

    fn of_container(&self, container: &Container) -> Option<cri::ContainerStats> {
        let status = Some(container.status()).filter(|status| status.state() == ContainerState::Running)?;
        let cri::ContainerStatus { id, metadata, labels, annotations, .. } = status;
        let (cgroup, config) = (container.cgroup(), &container.sandbox.shared.config);
        let memory = cgroup.memory().ok();
        let swap = memory.and_then(|memory| memory.swap).map(|used| cri::SwapUsage {
            timestamp: now(),
            swap_usage_bytes: Some(used.into()),
            swap_available_bytes: cgroup.swap_limit().ok().flatten().map(|limit| limit.saturating_sub(used).into()),
        });
        let written = self.written.of(container.data_directory()).ok();
        Some(cri::ContainerStats {
            attributes: Some(cri::ContainerAttributes { id, metadata, labels, annotations }),
            cpu: self.cpu(cgroup),
            memory: memory.map(memory_usage),
            writable_layer: written.map(|written| filesystem_usage(&config.data_directory, written)),
            swap,
        })
    }

    /// Of those that are ready. A sandbox's figures are those of the pod's whole cgroup.
    pub(crate) fn of_sandboxes(&self, sandboxes: &[Arc<Sandbox>]) -> Vec<cri::PodSandboxStats> {
        sandboxes.iter().filter(|sandbox| sandbox.is_ready()).map(|sandbox| self.of_sandbox(sandbox)).collect()
    }

    fn of_sandbox(&self, sandbox: &Sandbox) -> cri::PodSandboxStats {
        let cri::PodSandboxStatus { id, metadata, labels, annotations, .. } = sandbox.status();
        let members = sandbox.containers();
        let containers = self.of_containers(&members);
        // Sandboxes that name no cgroup share one, which is no measure of any of them.
        let (cpu, memory) = match &sandbox.cgroup_parent {
            _ if crate::cgroups::named_parent(&sandbox.config).is_none() => totals(&containers),
            own => (self.cpu(own), own.memory().ok().map(memory_usage)),
        };
        let processes: usize = members.iter().filter_map(|it| Some(it.cgroup().processes().ok()?.len())).sum();
        let linux = cri::LinuxPodSandboxStats {
            cpu,
            memory,
            network: Interface::all_of(sandbox.keeper.pid()).ok().map(network_usage),
            process: Some(cri::ProcessUsage { timestamp: now(), process_count: Some((processes as u64).into()) }),
            containers,
        };
        let attributes = cri::PodSandboxAttributes { id, metadata, labels, annotations };
        cri::PodSandboxStats { attributes: Some(attributes), linux: Some(linux) }
    }

    fn cpu(&self, cgroup: &Cgroup) -> Option<cri::CpuUsage> {
        let used = cgroup.cpu_time().ok()?;
        Some(cri::CpuUsage {
            timestamp: now(),
            usage_core_nano_seconds: Some((used.as_nanos() as u64).into()),
            usage_nano_cores: self.rates.nano_cores(cgroup.path(), used).map(Into::into),
        })
    }

    /// A kubelet takes two entries that differ at all for two filesystems, so one filesystem has one entry, twice.
    pub(crate) fn of_filesystems(&self, config: &Config, all: &[Arc<Container>]) -> Result<cri::ImageFsInfoResponse> {
        let layers = self.of_layers(config.store.list()?.into_iter().flat_map(|image| image.layers).collect());
        let written = all.iter().filter_map(|container| self.written.of(container.data_directory()).ok()).sum();
        let (store, data) = (config.store.directory(), &config.data_directory);
        let (images, containers) = if Filesystem::of(store)?.device == Filesystem::of(data)?.device {
            let both = filesystem_usage(data, layers + written);
            (both.clone(), both)
        } else {
            (filesystem_usage(store, layers), filesystem_usage(data, written))
        };
        Ok(cri::ImageFsInfoResponse { image_filesystems: vec![images], container_filesystems: vec![containers] })
    }

    fn of_layers(&self, present: HashSet<PathBuf>) -> Footprint {
        let mut known = lock(&self.layers);
        known.retain(|layer, _| present.contains(layer));
        for layer in present {
            if !known.contains_key(&layer)
                && let Ok(footprint) = Footprint::of(&layer)
            {
                known.insert(layer, footprint);
            }
        }
        known.values().copied().sum()
    }
}

fn totals(containers: &[cri::ContainerStats]) -> (Option<cri::CpuUsage>, Option<cri::MemoryUsage>) {
    let sum = |part: fn(&cri::ContainerStats) -> Option<&cri::UInt64Value>| {
        containers.iter().map(|stats| Some(part(stats)?.value)).sum::<Option<u64>>().map(Into::into)
    };
    let cpu = cri::CpuUsage {
        timestamp: now(),
        usage_core_nano_seconds: sum(|stats| stats.cpu.as_ref()?.usage_core_nano_seconds.as_ref()),
        usage_nano_cores: sum(|stats| stats.cpu.as_ref()?.usage_nano_cores.as_ref()),
    };
    let memory = cri::MemoryUsage {
        timestamp: now(),
        working_set_bytes: sum(|stats| stats.memory.as_ref()?.working_set_bytes.as_ref()),
        usage_bytes: sum(|stats| stats.memory.as_ref()?.usage_bytes.as_ref()),
        rss_bytes: sum(|stats| stats.memory.as_ref()?.rss_bytes.as_ref()),
        ..Default::default()
    };
    (Some(cpu), Some(memory))
}

fn memory_usage(memory: minke_cgroups::Memory) -> cri::MemoryUsage {
    cri::MemoryUsage {
        timestamp: now(),
        working_set_bytes: Some(memory.working_set.into()),
        available_bytes: memory.available().map(Into::into),
        usage_bytes: Some(memory.usage.into()),
        rss_bytes: Some(memory.rss.into()),
        page_faults: Some(memory.page_faults.into()),
        major_page_faults: Some(memory.major_page_faults.into()),
    }
}

fn network_usage(interfaces: Vec<Interface>) -> cri::NetworkUsage {
    let usage = |Interface { name, received, sent }| cri::NetworkInterfaceUsage {
        name,
        rx_bytes: Some(received.bytes.into()),
        rx_errors: Some(received.errors.into()),
        tx_bytes: Some(sent.bytes.into()),
        tx_errors: Some(sent.errors.into()),
    };
    let (mut default, interfaces): (Vec<_>, _) =
        interfaces.into_iter().map(usage).partition(|interface| interface.name == DEFAULT_INTERFACE);
    cri::NetworkUsage { timestamp: now(), default_interface: default.pop(), interfaces }
}

/// The reader examines the path, so it must be one that exists.
fn filesystem_usage(directory: &Path, footprint: Footprint) -> cri::FilesystemUsage {
    let existing = directory.ancestors().find(|path| path.exists()).unwrap_or(directory);
    cri::FilesystemUsage {
        timestamp: now(),
        fs_id: Some(cri::FilesystemIdentifier { mountpoint: existing.display().to_string() }),
        used_bytes: Some(footprint.bytes.into()),
        inodes_used: Some(footprint.inodes.into()),
    }
}
