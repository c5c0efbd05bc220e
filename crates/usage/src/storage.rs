//! What pods and images take of the disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use minke_cri::{ContainerStatsFilter, FilesystemUsage};
use minke_meters::{Filesystem, Footprint};
use minke_node::PodView;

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

    /// Of one sandbox, or of all if the id is empty.
    pub(crate) async fn layers(&self, sandbox: &str) -> Option<Layers> {
        let filter = ContainerStatsFilter { pod_sandbox_id: sandbox.to_owned(), ..Default::default() };
        let all = ask("its containers' usage", self.runtime.list_container_stats(&filter)).await?;
        Some(all.into_iter().filter_map(|it| Some((it.attributes?.id, footprint(&it.writable_layer?)?))).collect())
    }

    pub(crate) fn pod_storage(&self, pod: &PodView, layers: &Layers) -> PodStorage {
        let containers = running_containers(pod).map(|container| ContainerStorage {
            layer: layers.get(&container.id).copied(),
            logs: self.logs(pod, &container.name),
            name: container.name,
        });
        let disk = Filesystem::of(&pod.directory).ok().map(|filesystem| filesystem.device);
        let kinds = LOCAL_KINDS.iter().map(|kind| pod.directory.join(format!("volumes/kubernetes.io~{kind}")));
        let volumes = kinds.flat_map(fs::read_dir).flatten().flatten().filter_map(|entry| {
            let (path, max_age) = (entry.path(), self.config.volume_stats_period?);
            let footprint = reported(&path, self.footprints.no_older_than(max_age, &path))?;
            let filesystem = Filesystem::of(&path).ok()?;
            let (name, is_on_disk) = (entry.file_name().into_string().ok()?, Some(filesystem.device) == disk);
            Some(VolumeStorage { name, footprint, filesystem, is_on_disk })
        });
        let hosts_file = self.walk(&pod.directory.join("etc-hosts")).unwrap_or_default();
        PodStorage { containers: containers.collect(), volumes: volumes.collect(), hosts_file }
    }

    pub(crate) fn logs(&self, pod: &PodView, container: &str) -> Option<Footprint> {
        self.walk(&pod.log_directory.join(container))
    }

    fn walk(&self, path: &Path) -> Option<Footprint> {
        reported(path, self.footprints.of(path))
    }
}

/// What is not there needs no word: pods come and go.
fn reported(path: &Path, footprint: io::Result<Footprint>) -> Option<Footprint> {
    if let Some(error) = footprint.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!("cannot measure {}: {error}", path.display());
    }
    footprint.ok()
}

fn footprint(usage: &FilesystemUsage) -> Option<Footprint> {
    let inodes = usage.inodes_used.as_ref().map_or(0, |inodes| inodes.value);
    Some(Footprint { bytes: usage.used_bytes.as_ref()?.value, inodes })
}
