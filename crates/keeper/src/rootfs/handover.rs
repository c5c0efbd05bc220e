//! Puts a container's bare root and its volumes where another OCI runtime can build on them.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oci_spec::runtime::Spec;
use rustix::fs::CWD;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags};
use rustix::thread::UnshareFlags;

use super::mount::{clone_tree, is_directory, map_ids};
use super::options::Options;
use super::overlay::Layers;
use super::{Owner, detached, image_volume, image_volume_of, stage};
use crate::launcher::Pod;
use crate::protocol::{CONFIG, Container, ROOT};
use crate::sys::{self, MountChange};
use crate::users::UserNamespace;

/// Every machine has it, any user can reach it, and no OCI runtime needs it.
const OPEN_PLACE: &str = "/dev/shm";

pub(crate) struct Handover {
    pub(crate) bundle: PathBuf,
    /// The host's mount namespace, if the process has left it.
    host: Option<File>,
}

impl Handover {
    pub(crate) fn begin(pod: Pod<'_>, spec: &Spec, container: &Container) -> Result<Self> {
        let owner = Owner::of(pod, spec);
        let layers = Layers::open(&container.overlay.layers, Some(&container.overlay.scratch), owner)?;
        let root = detached(pod, layers, Path::new("/")).context("mounting the image")?;
        if let Some(users) = pod.users {
            // It tells the runtime that the handler has a container to delete.
            fs::create_dir(container.bundle.join(ROOT))?;
            return Self::in_private(pod, users, spec.clone(), container, &root);
        }
        place(&root, &container.bundle.join(ROOT))?;
        container.image_volumes.iter().try_for_each(|it| place(&image_volume(pod, it, owner)?, &it.source))?;
        Ok(Self { bundle: container.bundle.clone(), host: None })
    }

    /// The handler works as the pod's root, who may not enter minke's directories, and it may know no id-mapped mounts.
    /// So it is run in a mount namespace that has a bundle of its own, with every source in that and mapped already.
    fn in_private(
        pod: Pod<'_>,
        users: &UserNamespace,
        mut spec: Spec,
        container: &Container,
        root: &OwnedFd,
    ) -> Result<Self> {
        let (bundle, mut trees) = (Path::new(OPEN_PLACE), Vec::new());
        let mut mounts = spec.mounts().clone().unwrap_or_default();
        for mount in &mut mounts {
            let mut words = mount.options().clone().unwrap_or_default();
            let Options { bind, maps_ids, .. } = Options::parse(&words);
            let (Some(recursive), Some(source)) = (bind, mount.source()) else { continue };
            let tree = match image_volume_of(container, mount) {
                Some(volume) => image_volume(pod, volume, Owner::of(pod, &spec))?,
                None => clone_tree(CWD, source, recursive).with_context(|| format!("opening {}", source.display()))?,
            };
            sys::change_mount(tree.as_fd(), MountChange::propagation(MountPropagationFlags::DOWNSTREAM), true)?;
            maps_ids.then(|| map_ids(&tree, users, source)).transpose()?;
            let target = bundle.join(trees.len().to_string());
            words.retain(|word| word != "idmap");
            mount
                .set_source(Some(target.clone()))
                .set_options(Some(words))
                .set_uid_mappings(None)
                .set_gid_mappings(None);
            trees.push((tree, target));
        }
        spec.set_mounts(Some(mounts));

        let handover = Self::empty_in_private()?;
        place(root, &bundle.join(ROOT))?;
        trees.iter().try_for_each(|(tree, target)| place(tree, target))?;
        let mut config = File::options().write(true).create_new(true).mode(0o600).open(bundle.join(CONFIG))?;
        config.write_all(&crate::encode_config(&spec)?)?;
        Ok(handover)
    }

    /// runc starts a command from where it was told that the root is.
    pub(crate) fn for_command(pod: Pod<'_>) -> Result<Option<Self>> {
        let handover = pod.users.map(|_| Self::empty_in_private()).transpose()?;
        handover.iter().try_for_each(|it| rustix::fs::mkdir(it.bundle.join(ROOT), 0o755.into()))?;
        Ok(handover)
    }

    fn empty_in_private() -> Result<Self> {
        let host = File::open("/proc/self/ns/mnt")?;
        sys::unshare(UnshareFlags::NEWNS)?;
        rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        rustix::mount::mount("tmpfs", OPEN_PLACE, "tmpfs", MountFlags::empty(), c"mode=755")?;
        Ok(Self { bundle: OPEN_PLACE.into(), host: Some(host) })
    }

    /// For once the process has started. A copy of the host's mounts would keep them busy.
    pub(crate) fn end(self) -> Result<()> {
        Ok(self.host.iter().try_for_each(|host| stage::join(host.as_fd()))?)
    }
}

fn place(tree: &OwnedFd, target: &Path) -> Result<()> {
    if is_directory(tree)? {
        rustix::fs::mkdir(target, 0o755.into())?;
    } else {
        File::create_new(target)?;
    }
    Ok(rustix::mount::move_mount(tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
