//! Builds a container's filesystem.
//!
//! The host's side of every mount is opened first, as a detached tree. The launcher then leaves for a copy of the
//! empty mount namespace, and attaches the trees there, descriptor to descriptor. No path that an image or a volume
//! controls is ever resolved outside the container's root, and nothing is mounted on the host.

mod devices;
mod mount;
mod options;
mod overlay;
mod root;
mod stage;

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result};
use minke_cgroups::Cgroup;
use oci_spec::runtime::{Linux, Spec};
use rustix::fs::{CWD, FileType};
use rustix::mount::{MountAttrFlags, MoveMountFlags};

pub(crate) use self::devices::{bind_console, open_null, open_terminal_master};
use self::mount::Mount;
use self::options::Options;
use self::overlay::Layers;
pub(crate) use self::root::Root;
pub(crate) use self::stage::{enter_empty_root, make_empty_namespace};
use crate::protocol::Overlay;
use crate::sys::{self, MountChange};

/// All that a container's filesystem needs from the host.
pub(crate) struct Sources<'a> {
    spec: &'a Spec,
    layers: Layers,
    mounts: Vec<Mount<'a>>,
}

/// What is left for the init. A new /proc shows the process namespace of whoever mounts it, and the rest must come
/// after /proc.
pub(crate) struct LastMounts<'a> {
    spec: &'a Spec,
    under_proc: Vec<Mount<'a>>,
}

impl<'a> Sources<'a> {
    pub(crate) fn open(spec: &'a Spec, overlay: &Overlay, cgroup: &Cgroup) -> Result<Self> {
        let layers = Layers::open(overlay).context("opening the image's layers")?;
        let mounts = spec.mounts().iter().flatten().map(|mount| Mount::open(mount, cgroup)).collect::<Result<_>>()?;
        Ok(Self { spec, layers, mounts })
    }

    /// On return the process is in a new mount namespace, which holds the container's root and nothing else.
    pub(crate) fn build_root(self, empty_mounts: BorrowedFd<'_>, working_directory: &Path) -> Result<LastMounts<'a>> {
        stage::enter(empty_mounts).context("making the mount namespace")?;
        let root = self.layers.mount().context("mounting the image")?;
        let (under_proc, others): (Vec<_>, Vec<_>) =
            self.mounts.into_iter().partition(|mount| mount.destination().starts_with("/proc"));
        // A /dev that the pod brings is not ours to add to.
        let own_devices = !others.iter().any(|mount| mount.is_bind() && mount.destination() == Path::new("/dev"));
        others.into_iter().try_for_each(|mount| mount.attach(&root))?;
        if own_devices {
            devices::create(&root, self.spec.linux().iter().flat_map(|linux| linux.devices().iter().flatten()))?;
        }
        root.make(working_directory, FileType::Directory)
            .with_context(|| format!("making the working directory {}", working_directory.display()))?;
        stage::pivot(&root).context("changing to the container's root")?;
        Ok(LastMounts { spec: self.spec, under_proc })
    }
}

/// Mounts the bare root at `target` on the host, for another runtime to build on.
pub(crate) fn mount_on_host(overlay: &Overlay, empty_mounts: BorrowedFd<'_>, target: &Path) -> Result<()> {
    let layers = Layers::open(overlay).context("opening the image's layers")?;
    let host = std::fs::File::open("/proc/self/ns/mnt")?;
    stage::enter(empty_mounts).context("making a mount namespace")?;
    let tree = mount::clone_tree(layers.mount().context("mounting the image")?, Path::new(""), false)?;
    stage::join(host.as_fd())?;
    rustix::fs::mkdir(target, 0o755.into())?;
    Ok(rustix::mount::move_mount(&tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

impl LastMounts<'_> {
    pub(crate) fn finish(self) -> Result<()> {
        let root = Root::open("/")?;
        self.under_proc.into_iter().try_for_each(|mount| mount.attach(&root))?;
        if let Some(linux) = self.spec.linux() {
            restrict(&root, linux)?;
        }
        if self.spec.root().as_ref().is_some_and(|root| root.readonly() == Some(true)) {
            sys::change_mount(root.as_fd(), MountChange::set(MountAttrFlags::MOUNT_ATTR_RDONLY), false)
                .context("making the root read-only")?;
        }
        Ok(())
    }
}

fn restrict(root: &Root, linux: &Linux) -> Result<()> {
    for path in linux.readonly_paths().iter().flatten() {
        mount::make_read_only(root, Path::new(path)).with_context(|| format!("making {path} read-only"))?;
    }
    for path in linux.masked_paths().iter().flatten() {
        mount::mask(root, Path::new(path)).with_context(|| format!("masking {path}"))?;
    }
    if let Some((propagation, _)) = Options::parse(linux.rootfs_propagation().as_slice()).propagation {
        sys::change_mount(root.as_fd(), MountChange::propagation(propagation), false)
            .context("setting the root's propagation")?;
    }
    Ok(())
}
