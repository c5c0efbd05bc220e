//! What pods and images take of the disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use minke_cri::{ContainerStatsFilter, FilesystemUsage};
use minke_meters::{Filesystem, Footprint};
use minke_node::{PodView, VolumeUsage};

use crate::Usage;
use crate::pod::running_containers;
use crate::usage::ask;

/// The volumes that the node makes itself. Any other may be remote, and is never walked.
const LOCAL_KINDS: [&str; 5] = ["empty-dir", "configmap", "secret", "downward-api", "projected"];

#[derive(Clone, Debug, Default)]
pub struct PodStorage {
    /// Those that run.
    pub containers: Vec<ContainerStorage>,
    pub volumes: Vec<VolumeStorage>,
    pub hosts_file: Footprint,
    /// If not, a layer could not be measured, and `layers` is too little.
    pub has_all_layers: bool,
    /// The same for `node_files`.
    pub has_all_node_files: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerStorage {
    pub name: String,
    /// Its writable layer, if the runtime has told.
    pub layer: Option<Footprint>,
    /// Of all its runs.
    pub logs: Option<Footprint>,
}

#[derive(Clone, Debug, Default)]
pub struct VolumeStorage {
    pub name: String,
    pub footprint: Footprint,
    pub filesystem: Filesystem,
    /// As opposed to in memory.
    pub is_on_disk: bool,
}

/// Where the runtime keeps images and writable layers. They are often one and the same.
#[derive(Clone, Debug)]
pub struct RuntimeDisks {
    pub images: RuntimeDisk,
    pub containers: RuntimeDisk,
}

#[derive(Clone, Debug)]
pub struct RuntimeDisk {
    pub path: PathBuf,
    pub footprint: Option<Footprint>,
}

/// Writable layers, by container id.
pub(crate) type Layers = HashMap<String, Footprint>;

impl PodStorage {
    pub fn layers(&self) -> Footprint {
        self.containers.iter().filter_map(|container| container.layer).sum()
    }

    /// Logs, volumes on disk, and the hosts file.
    pub fn node_files(&self) -> Footprint {
        let logs = self.containers.iter().filter_map(|container| container.logs);
        let volumes = self.volumes.iter().filter(|volume| volume.is_on_disk).map(|volume| volume.footprint);
        logs.chain(volumes).sum::<Footprint>() + self.hosts_file
    }

    /// What counts as its ephemeral storage.
    pub fn total(&self) -> Footprint {
        self.layers() + self.node_files()
    }
}

impl ContainerStorage {
    pub fn total(&self) -> Footprint {
        self.layer.into_iter().chain(self.logs).sum()
    }
}

impl Usage {
    /// Measures one pod, and no other.
    pub async fn storage_of(self: &Arc<Self>, pod: &PodView) -> PodStorage {
        let layers = match &pod.sandbox_id {
            Some(sandbox) => self.layers(sandbox).await.unwrap_or_default(),
            None => Layers::new(),
        };
        let (usage, pod) = (self.clone(), pod.clone());
        tokio::task::spawn_blocking(move || usage.pod_storage(&pod, &layers)).await.unwrap_or_default()
    }

    pub async fn runtime_disks(&self) -> Option<RuntimeDisks> {
        let info = ask("its filesystems", self.runtime.image_fs_info()).await?;
        let first = |list: &[FilesystemUsage]| {
            let usage = list.first()?;
            Some(RuntimeDisk { path: usage.fs_id.as_ref()?.mountpoint.clone().into(), footprint: footprint(usage) })
        };
        let images = first(&info.image_filesystems)?;
        Some(RuntimeDisks { containers: first(&info.container_filesystems).unwrap_or_else(|| images.clone()), images })
    }

    /// Those of claims, drivers and servers.
    pub(crate) async fn external_volumes(&self) -> Vec<VolumeUsage> {
        match self.config.volume_stats_period {
            Some(max_age) => self.pods.volume_usage(max_age).await,
            None => Vec::new(),
        }
    }

    /// Of one sandbox, or of all if the id is empty.
    pub(crate) async fn layers(&self, sandbox: &str) -> Option<Layers> {
        let filter = ContainerStatsFilter { pod_sandbox_id: sandbox.to_owned(), ..Default::default() };
        let all = ask("its containers' usage", self.runtime.list_container_stats(&filter)).await?;
        Some(all.into_iter().filter_map(|it| Some((it.attributes?.id, footprint(&it.writable_layer?)?))).collect())
    }

    pub(crate) fn pod_storage(&self, pod: &PodView, layers: &Layers) -> PodStorage {
        let (mut gaps, mut containers) = (Gaps::default(), Vec::new());
        for container in running_containers(pod) {
            let logs = gaps.read(&pod.log_directory.join(&container.name), |path| self.footprints.of(path));
            containers.push(ContainerStorage { name: container.name, layer: layers.get(&container.id).copied(), logs });
        }
        let volumes = self.volumes(pod, &mut gaps).unwrap_or_default();
        let hosts_file = gaps.read(&pod.directory.join("etc-hosts"), |path| self.footprints.of(path));
        PodStorage {
            has_all_layers: containers.iter().all(|container| container.layer.is_some()),
            has_all_node_files: !gaps.found,
            hosts_file: hosts_file.unwrap_or_default(),
            containers,
            volumes,
        }
    }

    fn volumes(&self, pod: &PodView, gaps: &mut Gaps) -> Option<Vec<VolumeStorage>> {
        let (max_age, disk) = (self.config.volume_stats_period?, gaps.read(&pod.directory, Filesystem::of)?);
        let list = |path: &Path| fs::read_dir(path)?.collect::<io::Result<Vec<_>>>();
        let kinds = LOCAL_KINDS.iter().map(|kind| pod.directory.join(format!("volumes/kubernetes.io~{kind}")));
        let entries: Vec<_> = kinds.filter_map(|kind| gaps.read(&kind, list)).flatten().collect();
        let volumes = entries.into_iter().filter_map(|entry| {
            let footprint = gaps.read(&entry.path(), |path| self.footprints.no_older_than(max_age, path))?;
            let filesystem = gaps.read(&entry.path(), Filesystem::of)?;
            let (name, is_on_disk) = (entry.file_name().into_string().ok()?, filesystem.device == disk.device);
            Some(VolumeStorage { name, footprint, filesystem, is_on_disk })
        });
        Some(volumes.collect())
    }

    pub(crate) fn logs(&self, pod: &PodView, container: &str) -> Option<Footprint> {
        Gaps::default().read(&pod.log_directory.join(container), |path| self.footprints.of(path))
    }
}

/// Notes whether anything could not be measured.
#[derive(Default)]
struct Gaps {
    found: bool,
}

impl Gaps {
    /// What is not there is no gap: pods come and go.
    fn read<T>(&mut self, path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        let outcome = read(path);
        if let Some(error) = outcome.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            tracing::warn!("cannot measure {}: {error}", path.display());
            self.found = true;
        }
        outcome.ok()
    }
}

fn footprint(usage: &FilesystemUsage) -> Option<Footprint> {
    let inodes = usage.inodes_used.as_ref().map_or(0, |inodes| inodes.value);
    Some(Footprint { bytes: usage.used_bytes.as_ref()?.value, inodes })
}
