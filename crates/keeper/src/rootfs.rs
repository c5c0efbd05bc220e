//! Builds a container's filesystem.
//!
//! The host's side of every mount is opened first, as a detached tree. The launcher then leaves for a copy of the
//! empty mount namespace, and attaches the trees there, descriptor to descriptor. No path that an image or a volume
//! controls is ever resolved outside the container's root, and nothing is mounted on the host.

mod devices;
mod handover;
mod hooks;
mod mount;
mod options;
mod overlay;
mod root;
mod stage;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result};
use minke_cgroups::Cgroup;
use oci_spec::runtime::{Linux, LinuxNamespaceType, Spec};
use rustix::fs::FileType;
use rustix::mount::MountAttrFlags;

pub(crate) use self::devices::{bind_console, open_device, open_null, open_terminal_master};
pub(crate) use self::handover::Handover;
use self::hooks::Hooks;
use self::mount::Mount;
use self::options::Options;
use self::overlay::Layers;
pub(crate) use self::root::Root;
pub(crate) use self::stage::{enter_empty_root, make_empty_namespace};
use crate::launcher::Pod;
use crate::protocol::{Container, ImageVolume};
use crate::sys::{self, MountChange};
use crate::users::UserNamespace;

/// Whose the container's files are.
#[derive(Clone, Copy)]
struct Owner<'a> {
    users: Option<&'a UserNamespace>,
    /// SELinux's.
    label: Option<&'a str>,
}

/// All that a container's filesystem needs from the host.
pub(crate) struct Sources<'a> {
    spec: &'a Spec,
    owner: Owner<'a>,
    layers: Layers<'a>,
    mounts: Vec<Mount<'a>>,
    hooks: Option<Hooks<'a>>,
}

/// What is left for the init. A new /proc shows the process namespace of whoever mounts it, and the rest must come
/// after /proc.
pub(crate) struct LastMounts<'a> {
    spec: &'a Spec,
    owner: Owner<'a>,
    under_proc: Vec<Mount<'a>>,
}

impl<'a> Owner<'a> {
    fn of(pod: Pod<'a>, spec: &'a Spec) -> Self {
        Self { users: pod.users, label: spec.linux().as_ref().and_then(|linux| linux.mount_label().as_deref()) }
    }
}

impl<'a> Sources<'a> {
    pub(crate) fn open(pod: Pod<'a>, spec: &'a Spec, container: &'a Container, cgroup: &Cgroup) -> Result<Self> {
        let owner = Owner::of(pod, spec);
        let layers = Layers::open(&container.overlay.layers, Some(&container.overlay.scratch), owner)?;
        let open = |mount: &'a oci_spec::runtime::Mount| match image_volume_of(container, mount) {
            Some(volume) => Mount::of_tree(mount, image_volume(pod, volume, owner)?, owner),
            // With one pod's label on them, no other would reach them.
            None if is_of_hosts_queues(spec, mount) => Mount::open(mount, cgroup, Owner { label: None, ..owner }),
            None => Mount::open(mount, cgroup, owner),
        };
        let mounts = spec.mounts().iter().flatten().map(open).collect::<Result<_>>()?;
        Ok(Self { spec, owner, layers, mounts, hooks: Hooks::of(spec, container)? })
    }

    /// On return the process is in a new mount namespace, which holds the container's root and nothing else.
    pub(crate) fn build_root(self, empty_mounts: BorrowedFd<'_>, working_directory: &Path) -> Result<LastMounts<'a>> {
        let Self { spec, owner, layers, mounts, hooks } = self;
        stage::enter(empty_mounts).context("making the mount namespace")?;
        let root = layers.mount().context("mounting the image")?;
        let (under_proc, others): (Vec<_>, Vec<_>) =
            mounts.into_iter().partition(|mount| mount.destination().starts_with("/proc"));
        // A /dev that the pod brings is not ours to add to.
        let own_devices = !others.iter().any(|mount| mount.is_bind() && mount.destination() == Path::new("/dev"));
        let furnish = || {
            others.into_iter().try_for_each(|mount| mount.attach(&root))?;
            if own_devices {
                devices::create(&root, spec.linux().iter().flat_map(|linux| linux.devices().iter().flatten()))?;
            }
            root.make(working_directory, FileType::Directory)
                .with_context(|| format!("making the working directory {}", working_directory.display()))
        };
        match owner.users {
            Some(users) => users.as_owner(furnish)?,
            None => furnish()?,
        };
        let root = match hooks {
            Some(hooks) => hooks.run(root, empty_mounts)?,
            None => root,
        };
        stage::pivot(&root).context("changing to the container's root")?;
        Ok(LastMounts { spec, owner, under_proc })
    }
}

fn image_volume_of<'a>(container: &'a Container, mount: &oci_spec::runtime::Mount) -> Option<&'a ImageVolume> {
    container.image_volumes.iter().find(|volume| mount.source().as_ref() == Some(&volume.source))
}

fn is_of_hosts_queues(spec: &Spec, mount: &oci_spec::runtime::Mount) -> bool {
    let mut namespaces = spec.linux().iter().flat_map(|linux| linux.namespaces().iter().flatten());
    mount.typ().as_deref() == Some("mqueue") && !namespaces.any(|it| it.typ() == LinuxNamespaceType::Ipc)
}

fn image_volume(pod: Pod<'_>, volume: &ImageVolume, owner: Owner<'_>) -> Result<OwnedFd> {
    let tree = Layers::open(&volume.layers, None, owner).and_then(|layers| detached(pod, layers, &volume.path));
    tree.with_context(|| format!("mounting {} of an image as a volume", volume.path.display()))
}

/// What is at `path` in the stacked layers, as a mount that is attached nowhere.
fn detached(pod: Pod<'_>, layers: Layers<'_>, path: &Path) -> Result<OwnedFd> {
    let host = std::fs::File::open("/proc/self/ns/mnt")?;
    stage::enter(pod.machine.empty_mounts.as_fd()).context("making a mount namespace")?;
    let tree = layers.mount().and_then(|root| Ok(mount::clone_tree(root.find(path)?, Path::new(""), false)?));
    stage::join(host.as_fd())?;
    tree
}

impl LastMounts<'_> {
    pub(crate) fn finish(self) -> Result<()> {
        let root = Root::open("/")?;
        self.under_proc.into_iter().try_for_each(|mount| mount.attach(&root))?;
        if let Some(linux) = self.spec.linux() {
            restrict(&root, linux, self.owner.label)?;
        }
        if self.spec.root().as_ref().is_some_and(|root| root.readonly() == Some(true)) {
            sys::change_mount(root.as_fd(), MountChange::set(MountAttrFlags::MOUNT_ATTR_RDONLY), false)
                .context("making the root read-only")?;
        }
        Ok(())
    }
}

fn restrict(root: &Root, linux: &Linux, label: Option<&str>) -> Result<()> {
    for path in linux.readonly_paths().iter().flatten() {
        mount::make_read_only(root, Path::new(path)).with_context(|| format!("making {path} read-only"))?;
    }
    for path in linux.masked_paths().iter().flatten() {
        mount::mask(root, Path::new(path), label).with_context(|| format!("masking {path}"))?;
    }
    if let Some((propagation, _)) = Options::parse(linux.rootfs_propagation().as_slice()).propagation {
        sys::change_mount(root.as_fd(), MountChange::propagation(propagation), false)
            .context("setting the root's propagation")?;
    }
    Ok(())
}
