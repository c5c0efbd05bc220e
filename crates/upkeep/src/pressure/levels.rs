//! Reads signals. This is all that is read while the node is short of nothing.

use std::collections::BTreeMap;

use minke_meters::Filesystem;
use minke_usage::{Pids, Usage};

use super::monitor::Level;
use crate::Signal;
use crate::context::{Context, RuntimePaths};
use crate::threshold::Resource;

#[derive(Default)]
pub(super) struct Levels {
    levels: BTreeMap<Signal, Level>,
    disks: Disks,
}

#[derive(Default)]
struct Disks {
    node: Option<Filesystem>,
    images: Option<Filesystem>,
    containers: Option<Filesystem>,
}

/// What is kept on the filesystem that a signal is about.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    /// Volumes and logs.
    pub node_files: bool,
    pub images: bool,
    pub layers: bool,
    /// Whether the runtime's filesystems are unknown. They are then taken to be this one, as on most nodes.
    pub is_guess: bool,
}

impl Levels {
    pub(super) async fn read(context: &Context, signals: Vec<Signal>) -> Self {
        let needs_disks = signals.iter().any(|signal| signal.resource().is_disk());
        let paths = if needs_disks { context.runtime_paths().await } else { None };
        let usage = context.usage.clone();
        let read = move || {
            let disks = if needs_disks { Disks::read(&usage, paths.as_ref()) } else { Disks::default() };
            let levels = signals.into_iter().filter_map(|signal| Some((signal, level(&usage, &disks, signal)?)));
            Self { levels: levels.collect(), disks }
        };
        context.lookout.read(read).await.unwrap_or_default()
    }

    pub(super) fn of(&self, signal: Signal) -> Option<Level> {
        self.levels.get(&signal).copied()
    }

    pub(super) fn contents(&self, signal: Signal) -> Contents {
        let own = self.disks.of(signal);
        let is_own = |other: Option<Filesystem>| own.is_some_and(|own| other.is_none_or(|it| it.device == own.device));
        let Disks { node, images, containers } = self.disks;
        let is_guess = own.is_some() && (images.is_none() || containers.is_none());
        Contents { node_files: is_own(node), images: is_own(images), layers: is_own(containers), is_guess }
    }
}

impl Disks {
    fn read(usage: &Usage, runtime: Option<&RuntimePaths>) -> Self {
        Self {
            node: Filesystem::of(&usage.config.root_dir).ok(),
            images: runtime.and_then(|paths| Filesystem::of(&paths.images).ok()),
            containers: runtime.and_then(|paths| Filesystem::of(&paths.containers).ok()),
        }
    }

    fn of(&self, signal: Signal) -> Option<Filesystem> {
        match signal {
            Signal::NodeBytes | Signal::NodeInodes => self.node,
            Signal::ImageBytes | Signal::ImageInodes => self.images,
            Signal::ContainerBytes | Signal::ContainerInodes => self.containers,
            Signal::Memory | Signal::AllocatableMemory | Signal::Pids => None,
        }
    }
}

fn level(usage: &Usage, disks: &Disks, signal: Signal) -> Option<Level> {
    let (available, capacity) = match signal.resource() {
        Resource::Memory => {
            let of_pods = || usage.config.pods_cgroup.memory().ok();
            let memory = if signal == Signal::Memory { usage.node_memory() } else { of_pods() }?;
            memory.available().zip(memory.limit)?
        }
        Resource::Storage => disks.of(signal).map(|disk| (disk.available, disk.capacity))?,
        Resource::Inodes => disks.of(signal).map(|disk| (disk.free_inodes, disk.inodes))?,
        Resource::Pids => Pids::read().map(|pids| (pids.limit.saturating_sub(pids.used), pids.limit))?,
    };
    // A filesystem with no fixed number of inodes reports none, which is no shortage.
    (capacity > 0).then_some(Level { available, capacity })
}
