//! Where a pod's files are. The paths are the kubelet's, which log collectors and storage drivers rely on.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Pod;
use minke_volumes::Unmounting;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use crate::pod::PodExt;
use crate::volumes::external;
use crate::{Config, Error};

pub(crate) const PODS: &str = "pods";
pub(crate) const RECORD: &str = "minke.json";
pub(crate) const VOLUMES: &str = "volumes";
pub(crate) const DEVICES: &str = "volumeDevices";
pub(crate) const SUB_PATHS: &str = "volume-subpaths";
/// The node's own: the kubelet takes all that is in `volumes` for a mount.
pub(crate) const LINKS: &str = "minke-volumes";
/// Where drivers have their sockets, and where volumes are staged.
pub(crate) const PLUGINS: &str = "plugins";
pub(crate) const LOCAL_PLUGIN: &str = "local-volume";
pub(crate) const MAX_FILE_NAME_BYTES: usize = 255;

pub(crate) struct PodPaths {
    pub root: PathBuf,
    pub logs: PathBuf,
}

impl PodPaths {
    pub(crate) fn new(config: &Config, pod: &Pod) -> Result<Self, Error> {
        let uid = pod.uid();
        // These paths are deleted later, as root, so this does not rest on validation done elsewhere.
        let volumes = pod.spec().volumes.iter().flatten().map(|volume| volume.name.as_str());
        let mut names =
            pod.containers().map(|each| each.name.as_str()).chain(volumes).chain([uid, pod.name(), pod.namespace()]);
        if let Some(name) = names.find(|name| !is_file_name(name)) {
            return Err(Error::BadName(name.into()));
        }
        let room = MAX_FILE_NAME_BYTES.saturating_sub(pod.namespace().len() + uid.len() + 2);
        let name: String = pod.name().chars().take(room).collect();
        Ok(Self {
            root: config.root_dir.join(PODS).join(uid),
            logs: config.pod_log_dir.join(format!("{}_{name}_{uid}", pod.namespace())),
        })
    }

    /// Volumes are writable by anyone who can reach them, so the way to them is closed to the host's other users.
    pub(crate) fn create(&self) -> io::Result<()> {
        create_closed(&self.root).and_then(|()| create_closed(&self.logs))
    }

    /// In the order in which they are removed.
    pub(crate) fn volume_roots(&self) -> [PathBuf; 2] {
        [SUB_PATHS, VOLUMES].map(|name| self.root.join(name))
    }

    pub(crate) fn record(&self) -> PathBuf {
        self.root.join(RECORD)
    }

    pub(crate) fn hosts(&self) -> PathBuf {
        self.root.join("etc-hosts")
    }

    pub(crate) fn volume(&self, plugin: &str, name: &str) -> PathBuf {
        self.root.join(format!("{VOLUMES}/kubernetes.io~{plugin}/{name}"))
    }

    /// `index` is the mount's place in the container's list.
    pub(crate) fn sub_path(&self, volume: &str, container: &str, index: usize) -> PathBuf {
        self.root.join(format!("{SUB_PATHS}/{volume}/{container}/{index}"))
    }

    pub(crate) fn termination_log(&self, container: &str, attempt: u32) -> PathBuf {
        self.root.join(format!("containers/{container}/{attempt}"))
    }

    pub(crate) fn log(&self, container: &str, attempt: u32) -> PathBuf {
        self.logs.join(relative_log(container, attempt))
    }
}

fn create_closed(path: &Path) -> io::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o750).create(path);
    created.map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
}

/// For a node on which pods will come and go. It only saves time, and a real fault shows when a pod starts.
pub fn spread_pods(config: &Config) {
    for path in [&config.root_dir.join(PODS), &config.pod_log_dir] {
        if let Err(error) = create_closed(path).and_then(|()| minke_files::spread_subdirectories(path)) {
            tracing::debug!("cannot spread the directories in {}: {error}", path.display());
        }
    }
}

pub(crate) fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
}

pub(crate) fn relative_log(container: &str, attempt: u32) -> String {
    format!("{container}/{attempt}.log")
}

/// Removes the volumes and other files of every pod that a dead node left under its root, whose containers are gone.
///
/// It unmounts as it goes, and never deletes through a mount or a link. It blocks.
pub fn sweep(root_dir: &Path) -> io::Result<()> {
    entries(&root_dir.join(PODS)).try_for_each(|pod| external::unmount_shares(&pod, Unmounting::Gentle))?;
    minke_volumes::remove_tree(&root_dir.join(PODS))
}

/// The same for their volumes alone. A CSI volume is only unmounted: its records stay, for the next node and its driver.
pub fn sweep_volumes(root_dir: &Path) -> io::Result<()> {
    [PODS, PLUGINS].into_iter().try_for_each(|name| minke_volumes::detach_all_below(&root_dir.join(name)))?;
    for pod in entries(&root_dir.join(PODS)) {
        let kinds = entries(&pod.join(VOLUMES)).filter(|kind| !kind.ends_with("kubernetes.io~csi"));
        kinds.chain([pod.join(SUB_PATHS), pod.join(LINKS)]).try_for_each(|it| minke_volumes::remove_tree(&it))?;
        let _ = std::fs::remove_dir(pod.join(VOLUMES));
    }
    Ok(())
}

/// Before a [`sweep`]: removes those pods' logs, and the links to them, from directories that others may share.
pub fn sweep_logs(root_dir: &Path, pod_log_dir: &Path, log_link_dir: &Path) -> io::Result<()> {
    let is_own = |directory: &Path| {
        let uid = directory.file_name().and_then(|name| name.to_str()?.splitn(3, '_').nth(2));
        uid.is_some_and(|uid| is_file_name(uid) && root_dir.join(PODS).join(uid).exists())
    };
    let leads_to_own = |link: &PathBuf| link.read_link().is_ok_and(|log| log.ancestors().nth(2).is_some_and(is_own));
    let mut own = entries(log_link_dir).filter(leads_to_own).chain(entries(pod_log_dir).filter(|it| is_own(it)));
    own.try_for_each(|path| minke_volumes::remove_tree(&path))
}

/// Has the next node go by a pod's status in the API, whatever the last one knew of it.
pub fn forget(root_dir: &Path, uid: &str) -> io::Result<()> {
    if is_file_name(uid) { minke_volumes::remove_tree(&root_dir.join(PODS).join(uid).join(RECORD)) } else { Ok(()) }
}

/// The same for every pod.
pub fn forget_all(root_dir: &Path) -> io::Result<()> {
    entries(&root_dir.join(PODS)).try_for_each(|pod| minke_volumes::remove_tree(&pod.join(RECORD)))
}

/// Where pods have this folder mounted as a `local` volume. It blocks.
pub fn mounts_of(root_dir: &Path, folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    // Without a word to its server: another pod's folder may be on one that has stopped answering.
    let identity = |path: &Path| {
        let found = statx(CWD, path, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok()?;
        Some((found.stx_dev_major, found.stx_dev_minor, found.stx_ino))
    };
    let wanted = identity(folder);
    let places = entries(&root_dir.join(PODS)).map(|pod| pod.join(format!("{VOLUMES}/kubernetes.io~{LOCAL_PLUGIN}")));
    places.flat_map(|place| entries(&place)).filter(move |mount| wanted.is_some() && identity(mount) == wanted)
}

pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
