//! A node and a runtime that only keep lists, over real cgroups, processes and files. For use inside `isolated`.

#![allow(dead_code, reason = "upkeep's tests use this too, and each suite needs a part of it")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use minke_cgroups::Hierarchies;
use minke_cri::*;
use minke_meters::Footprint;
use minke_node::{Eviction, PodView, Pods, Pressure};
use minke_testbed::shell;
use minke_usage::{Config, PodViewExt, Tallies, Usage};
use serde_json::{Value, from_value, json};
use tokio::sync::watch;

/// A filesystem of 20 MiB that holds `pods/<uid>`, `logs/`, `layers/<container>` and `images/<image>`.
pub(crate) const DISK: &str = "/run/disk";
pub(crate) const STARTED: &str = "2025-01-01T00:00:00Z";

#[derive(Default)]
pub(crate) struct Stage(Mutex<State>);

#[derive(Default)]
pub(crate) struct State {
    pub pods: Vec<watch::Sender<PodView>>,
    pub evictions: Vec<(String, Eviction)>,
    pub pressure: Pressure,
    pub images: Vec<Image>,
    pub containers: Vec<Container>,
    pub sandboxes: Vec<PodSandbox>,
    /// The sandbox of each call for containers' usage.
    pub measured: Vec<String>,
    pub image_listings: usize,
    pub is_runtime_down: bool,
    /// How many more calls for the runtime's filesystems fail.
    pub filesystem_failures: usize,
    /// The same for the usage of a sandbox's containers.
    pub usage_failures: BTreeMap<String, usize>,
}

impl Stage {
    pub(crate) fn new() -> (Arc<Self>, Arc<Usage>) {
        shell(&format!("mkdir {DISK} && mount -t tmpfs -o size=20m,nr_inodes=1000 none {DISK}"));
        shell(&format!("cd {DISK} && mkdir pods logs layers images"));
        let (stage, tallies) = (Arc::new(Self::default()), Arc::new(Tallies::default()));
        let cgroups = Hierarchies::discover().unwrap();
        let pods_cgroup = cgroups.cgroup("/kubepods").unwrap();
        pods_cgroup.create().unwrap();
        let (node_name, version, volume_stats_period) = ("node".into(), "v1.34.0".into(), Some(Duration::ZERO));
        let config = Config { node_name, root_dir: DISK.into(), cgroups, pods_cgroup, version, volume_stats_period };
        (stage.clone(), Arc::new(Usage::new(config, stage.clone(), tallies.metered(stage), tallies)))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Adds a pod whose name is its uid, and whose every container runs with the id `<uid>-<name>`.
    pub(crate) fn add_pod(&self, uid: &str, spec: Value) {
        let cgroup = Hierarchies::discover().unwrap().cgroup(&format!("/kubepods/burstable/pod{uid}")).unwrap();
        let (directory, log_directory) = (on_disk(&format!("pods/{uid}")), on_disk(&format!("logs/ns_{uid}_{uid}")));
        std::fs::create_dir_all(directory.join("volumes")).unwrap();
        let statuses = |list: &str| -> Vec<Value> {
            let start = |container: &Value| {
                let name = container["name"].as_str().unwrap();
                cgroup.child(&format!("cri-{uid}-{name}.scope")).unwrap().create().unwrap();
                std::fs::create_dir_all(log_directory.join(name)).unwrap();
                std::fs::create_dir_all(on_disk(&format!("layers/{uid}-{name}"))).unwrap();
                let state = json!({"running": {"startedAt": STARTED}});
                let id = format!("stage://{uid}-{name}");
                json!({"name": name, "image": "busybox:1", "containerID": id, "state": state})
            };
            spec[list].as_array().into_iter().flatten().map(start).collect()
        };
        let status = json!({
            "phase": "Running",
            "startTime": STARTED,
            "initContainerStatuses": statuses("initContainers"),
            "containerStatuses": statuses("containers"),
            "ephemeralContainerStatuses": statuses("ephemeralContainers"),
        });
        let pod = json!({"metadata": {"name": uid, "namespace": "ns", "uid": uid}, "spec": spec});
        self.state().pods.push(watch::Sender::new(PodView {
            pod: Arc::new(from_value(pod).unwrap()),
            status: Arc::new(from_value(status).unwrap()),
            is_ending: false,
            is_released: false,
            sandbox_id: Some(format!("{uid}-sandbox").into()),
            cgroup: Some(cgroup),
            directory,
            log_directory,
            probes: Arc::default(),
        }));
    }

    pub(crate) fn change(&self, uid: &str, change: impl FnOnce(&mut PodView)) {
        self.state().pods.iter().find(|pod| pod.borrow().uid() == uid).unwrap().send_modify(change);
    }

    /// Ends a pod, as its owner does after an eviction.
    pub(crate) fn finish(&self, uid: &str) {
        self.change(uid, |pod| {
            Arc::make_mut(&mut pod.status).phase = Some("Failed".into());
            (pod.sandbox_id, pod.cgroup) = (None, None);
        });
    }

    /// Runs a script in a container's cgroup. What it starts in the background stays.
    pub(crate) fn run_in(&self, uid: &str, container: &str, script: &str) {
        let path = format!("/kubepods/burstable/pod{uid}/cri-{uid}-{container}.scope");
        let cgroup = Hierarchies::discover().unwrap().cgroup(&path).unwrap();
        let enter = cgroup.directories().map(|(_, it)| format!("echo $$ >{}/cgroup.procs && ", it.display()));
        shell(&format!("{} exec >/dev/null 2>&1 && {script}", enter.collect::<String>()));
    }

    fn runtime(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state()).filter(|state| !state.is_runtime_down).ok_or(Error::new(ErrorKind::Unavailable, "down"))
    }
}

fn use_up(failures: &mut usize) -> Result<()> {
    let Some(fewer) = failures.checked_sub(1) else { return Ok(()) };
    *failures = fewer;
    Err(Error::new(ErrorKind::DeadlineExceeded, "still walking"))
}

pub(crate) fn on_disk(path: &str) -> PathBuf {
    Path::new(DISK).join(path)
}

/// Makes a file on the disk, with its parents.
pub(crate) fn fill(path: &str, mib: usize) {
    std::fs::create_dir_all(on_disk(path).parent().unwrap()).unwrap();
    std::fs::write(on_disk(path), vec![1; mib << 20]).unwrap();
}

fn usage_of(path: &str) -> FilesystemUsage {
    let Footprint { bytes, inodes } = Footprint::of(&on_disk(path)).unwrap_or_default();
    let fs_id = Some(FilesystemIdentifier { mountpoint: DISK.into() });
    FilesystemUsage { timestamp: 1, fs_id, used_bytes: Some(bytes.into()), inodes_used: Some(inodes.into()) }
}

impl Pods for Stage {
    fn list(&self) -> Vec<PodView> {
        self.state().pods.iter().map(|pod| pod.borrow().clone()).collect()
    }

    fn watch(&self, uid: &str) -> Option<watch::Receiver<PodView>> {
        self.state().pods.iter().find(|pod| pod.borrow().uid() == uid).map(watch::Sender::subscribe)
    }

    fn evict(&self, uid: &str, eviction: Eviction) {
        self.state().evictions.push((uid.to_owned(), eviction));
    }

    fn set_pressure(&self, pressure: Pressure) {
        self.state().pressure = pressure;
    }
}

/// Implements the trait with the given methods, after those that nothing here may call.
macro_rules! runtime {
    ($($call:ident($($type:ty),*) -> $answer:ty;)* { $($method:tt)* }) => {
        #[async_trait]
        impl Runtime for Stage {
            $(async fn $call(&self, $(_: $type),*) -> Result<$answer> {
                panic!("{} was called", stringify!($call))
            })*
            $($method)*
        }
    };
}

runtime! {
    events() -> Events;
    run_pod_sandbox(&PodSandboxConfig, &str) -> String;
    pod_sandbox_status(&str) -> PodSandboxStatus;
    create_container(&str, &ContainerConfig, &PodSandboxConfig) -> String;
    start_container(&str) -> ();
    stop_container(&str, Duration) -> ();
    container_status(&str) -> ContainerStatus;
    exec_sync(&str, &[String], Option<Duration>) -> ExecSyncResponse;
    pull_image(&ImageSpec, Option<&AuthConfig>) -> String;
    {
        fn name(&self) -> &str {
            "stage"
        }

        async fn list_pod_sandboxes(&self, _: &PodSandboxFilter) -> Result<Vec<PodSandbox>> {
            Ok(self.runtime()?.sandboxes.clone())
        }

        async fn pod_sandbox_info(&self, _: &str) -> Result<BTreeMap<String, String>> {
            self.runtime().map(|_| [("info".into(), json!({"image": "short/pause"}).to_string())].into())
        }

        async fn stop_pod_sandbox(&self, _: &str) -> Result<()> {
            self.runtime().map(drop)
        }

        async fn remove_pod_sandbox(&self, id: &str) -> Result<()> {
            self.runtime().map(|mut state| state.sandboxes.retain(|sandbox| sandbox.id != id))
        }

        async fn list_containers(&self, _: &ContainerFilter) -> Result<Vec<Container>> {
            Ok(self.runtime()?.containers.clone())
        }

        async fn remove_container(&self, id: &str) -> Result<()> {
            let _ = std::fs::remove_dir_all(on_disk(&format!("layers/{id}")));
            self.runtime().map(|mut state| state.containers.retain(|container| container.id != id))
        }

        async fn list_container_stats(&self, filter: &ContainerStatsFilter) -> Result<Vec<ContainerStats>> {
            self.runtime()?.measured.push(filter.pod_sandbox_id.clone());
            self.state().usage_failures.get_mut(&filter.pod_sandbox_id).map_or(Ok(()), use_up)?;
            let layers = std::fs::read_dir(on_disk("layers")).unwrap().flatten();
            let stats = |id: String| ContainerStats {
                writable_layer: Some(usage_of(&format!("layers/{id}"))),
                attributes: Some(ContainerAttributes { id, ..Default::default() }),
                ..Default::default()
            };
            Ok(layers.map(|layer| stats(layer.file_name().into_string().unwrap())).collect())
        }

        async fn list_images(&self) -> Result<Vec<Image>> {
            self.state().image_listings += 1;
            Ok(self.runtime()?.images.clone())
        }

        /// A short name means the image with that id.
        async fn image_status(&self, image: &ImageSpec) -> Result<Option<Image>> {
            let id = image.image.strip_prefix("short/").ok_or(Error::new(ErrorKind::Failed, "a malformed name"))?;
            Ok(self.runtime()?.images.iter().find(|image| image.id == id).cloned())
        }

        async fn remove_image(&self, image: &ImageSpec) -> Result<()> {
            std::fs::remove_file(on_disk(&format!("images/{}", image.image))).unwrap();
            self.runtime().map(|mut state| state.images.retain(|own| own.id != image.image))
        }

        async fn image_fs_info(&self) -> Result<ImageFsInfoResponse> {
            use_up(&mut self.state().filesystem_failures)?;
            let info = ImageFsInfoResponse { image_filesystems: vec![usage_of("images")], ..Default::default() };
            self.runtime().map(|_| info)
        }
    }
}
