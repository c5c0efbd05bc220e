//! `/stats/summary`.

mod figures;
mod shape;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use minke_cgroups::Cgroup;
use minke_meters::{CpuRates, Filesystem, Footprint};
use minke_node::VolumeUsage;

use self::figures::{disk, network, now};
use crate::machine::{self, MemoryInfo, OwnProcess, Pids};
use crate::pod::{LivePod, PodViewExt};
use crate::storage::Layers;
use crate::{Error, RuntimeDisk, RuntimeDisks, Usage};

/// What the runtime, and volumes' drivers and servers, have told of their storage.
struct Told {
    layers: Option<Layers>,
    disks: Option<RuntimeDisks>,
    volumes: Vec<VolumeUsage>,
}

impl Usage {
    /// As JSON. With `only_cpu_and_memory` no directory is walked, and the runtime is not asked.
    pub async fn summary(self: &Arc<Self>, only_cpu_and_memory: bool) -> Result<String, Error> {
        let mut told = None;
        if !only_cpu_and_memory {
            let (layers, disks, volumes) = tokio::join!(self.layers(""), self.runtime_disks(), self.external_volumes());
            told = Some(Told { layers, disks, volumes });
        }
        let write = move |usage: &Self| serde_json::to_string(&usage.measure(told.as_ref()));
        Ok(self.in_turn(&self.turns.summary, write).await??)
    }

    fn measure(&self, told: Option<&Told>) -> shape::Summary {
        let pods = LivePod::among(self.pods.list());
        let (root, own) = (self.root_cgroup(), machine::own_cgroup(&self.config.cgroups));
        let of_pods = pods.iter().flat_map(|pod| pod.container_cgroups().chain([&pod.cgroup]));
        self.prime(of_pods.chain(&root).chain(&own).chain([&self.config.pods_cgroup]));

        // Before any walk, so that all CPU and memory figures are of one moment.
        let mut node = self.node(root.as_ref(), own.as_ref());
        let mut figures: Vec<_> = pods.iter().map(|pod| self.pod(pod)).collect();
        if let Some(told) = told {
            self.complete_node(&mut node, told);
            figures.iter_mut().zip(&pods).for_each(|(figures, pod)| self.complete_pod(figures, pod, told));
        }
        shape::Summary { node: Some(node), pods: Some(figures) }
    }

    /// A rate takes two readings, so a cgroup that has no recent one is read now, and again after a moment.
    fn prime<'a>(&self, cgroups: impl Iterator<Item = &'a Cgroup>) {
        if cgroups.filter(|cgroup| self.rates.prime(cgroup.path(), || cgroup.cpu_time().ok())).count() > 0 {
            std::thread::sleep(CpuRates::FIRST_WINDOW);
        }
    }

    fn resources(&self, cgroup: &Cgroup) -> shape::Resources {
        figures::resources(cgroup, cgroup.memory().ok(), &self.rates)
    }

    fn container(&self, name: &str, started: Option<Timestamp>, cgroup: Option<&Cgroup>) -> shape::Container {
        let resources = cgroup.map(|cgroup| self.resources(cgroup));
        shape::Container { name: Some(name.to_owned()), start_time: started.map(Time), resources, ..Default::default() }
    }

    fn node(&self, root: Option<&Cgroup>, own: Option<&Cgroup>) -> shape::Node {
        let all_pods = &self.config.pods_cgroup;
        let created = all_pods.created_at().ok().and_then(|time| Timestamp::try_from(time).ok());
        let all_pods = created.map(|created| self.container("pods", Some(created), Some(all_pods)));
        let own = own.map(|own| self.container("kubelet", OwnProcess::read().map(|it| it.started), Some(own)));
        let mut resources = root.map(|root| figures::resources(root, self.node_memory(), &self.rates));
        if let Some(swap) = resources.as_mut().and_then(|resources| resources.swap.as_mut()) {
            swap.swap_available_bytes = MemoryInfo::read().map(|machine| machine.swap_free);
        }
        shape::Node {
            node_name: Some(self.config.node_name.clone()),
            system_containers: Some(own.into_iter().chain(all_pods).collect()),
            start_time: machine::boot_time().map(Time),
            resources,
            ..Default::default()
        }
    }

    fn complete_node(&self, node: &mut shape::Node, told: &Told) {
        node.network = machine::interfaces().map(network);
        node.fs = Filesystem::of(&self.config.root_dir).ok().map(|all| {
            disk(Some(all), Some(Footprint { bytes: all.used, inodes: all.inodes.saturating_sub(all.free_inodes) }))
        });
        let figures = |used: &RuntimeDisk| Some(disk(Filesystem::of(&used.path).ok(), used.footprint));
        let runtime = |disks: &RuntimeDisks| (figures(&disks.images), figures(&disks.containers));
        node.runtime =
            told.disks.as_ref().map(runtime).map(|(image_fs, container_fs)| shape::Runtime { image_fs, container_fs });
        node.rlimit =
            Pids::read().map(|it| shape::Rlimit { time: now(), maxpid: Some(it.limit), curproc: Some(it.used) });
    }

    fn pod(&self, pod: &LivePod) -> shape::Pod {
        let [name, namespace, uid] = [pod.view.name(), pod.view.namespace(), pod.view.uid()].map(|it| Some(it.into()));
        let containers =
            pod.containers.iter().map(|(it, cgroup)| self.container(&it.name, it.started, cgroup.as_ref()));
        shape::Pod {
            pod_ref: Some(shape::PodRef { name, namespace, uid }),
            start_time: pod.started().map(Time),
            containers: Some(containers.collect()),
            resources: Some(self.resources(&pod.cgroup)),
            ..Default::default()
        }
    }

    fn complete_pod(&self, figures: &mut shape::Pod, pod: &LivePod, told: &Told) {
        let storage = self.pod_storage(&pod.view, told.layers.as_ref().unwrap_or(&Layers::new()));
        let (node_disk, log_disk) = (Filesystem::of(&pod.view.directory), Filesystem::of(&pod.view.log_directory));
        let layer_disk = told.disks.as_ref().and_then(|disks| Filesystem::of(&disks.containers.path).ok());
        for (figures, container) in figures.containers.iter_mut().flatten().zip(&storage.containers) {
            figures.rootfs = container.layer.map(|layer| disk(layer_disk, Some(layer)));
            figures.logs = container.logs.map(|logs| disk(log_disk.as_ref().ok().copied(), Some(logs)));
        }
        // Without the writable layers the sum would mislead.
        figures.ephemeral_storage = told.layers.as_ref().map(|_| disk(node_disk.ok(), Some(storage.total())));
        let volumes = storage.volumes.into_iter().map(|volume| shape::Disk {
            name: Some(volume.name),
            ..disk(Some(volume.filesystem), Some(volume.footprint))
        });
        let external =
            told.volumes.iter().filter(|volume| volume.pod_uid == pod.view.uid()).map(figures::external_volume);
        figures.volume = Some(volumes.chain(external).collect()).filter(|volumes: &Vec<_>| !volumes.is_empty());
        figures.network = pod.interfaces().map(network);
        let processes = pod.container_cgroups().filter_map(|cgroup| cgroup.processes().ok()).map(|pids| pids.len());
        figures.process_stats = Some(shape::Processes { process_count: Some(processes.sum()) });
    }
}
