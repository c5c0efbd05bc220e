//! Stacks an image's layers: under a writable one for a root, or alone for a volume.

use std::ffi::CString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, Gid, Uid};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags};

use super::mount::{clone_tree, map_ids};
use super::{Owner, Root};
use crate::sys::{self, MountChange};

pub(super) struct Layers<'a> {
    top_first: Vec<OwnedFd>,
    /// `None` is read-only.
    scratch: Option<OwnedFd>,
    owner: Owner<'a>,
}

impl<'a> Layers<'a> {
    pub(super) fn open(bottom_first: &[PathBuf], scratch: Option<&Path>, owner: Owner<'a>) -> Result<Self> {
        let open = |path: &Path| -> Result<OwnedFd> {
            let tree = clone_tree(CWD, path, false).with_context(|| path.display().to_string())?;
            sys::change_mount(tree.as_fd(), MountChange::propagation(MountPropagationFlags::PRIVATE), false)?;
            Ok(tree)
        };
        let open_layer = |path: &PathBuf| {
            let tree = open(path)?;
            owner.users.map(|users| map_ids(&tree, users, path)).transpose()?;
            Ok(tree)
        };
        let top_first = bottom_first.iter().rev().map(open_layer).collect::<Result<_>>();
        let top_first = top_first.context("opening the image's layers")?;
        Ok(Self { top_first, scratch: scratch.map(open).transpose()?, owner })
    }

    /// Works in the current directory. There each layer has a short name, so the deepest image still fits in a page
    /// of mount options, and the container's mount table shows no path of the host's.
    pub(super) fn mount(self) -> Result<Root> {
        let make = |name: &str| rustix::fs::mkdir(name, 0o755.into());
        let attach = |tree: &OwnedFd, name: &str| {
            make(name)?;
            rustix::mount::move_mount(tree, "", CWD, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        };
        let names: Vec<String> = (0..self.top_first.len()).map(|depth| depth.to_string()).collect();
        self.top_first.iter().zip(&names).try_for_each(|(layer, name)| attach(layer, name))?;
        let (layers, top, mut options);
        if let Some(scratch) = &self.scratch {
            attach(scratch, "scratch")?;
            make("scratch/work")?;
            (layers, top) = (names.join(":"), "scratch/upper");
            // What a container writes to its root never outlives it, so `volatile` loses nothing. It saves syncing the
            // whole disk when the container exits.
            options = format!("lowerdir={layers},upperdir={top},workdir=scratch/work,index=off,volatile");
        } else {
            // With no upper layer there must be two lower ones, and an image may have none.
            make("bottom")?;
            (layers, top) = (names.iter().map(|name| format!("{name}:")).collect(), "top");
            options = format!("lowerdir={top}:{layers}bottom");
        }
        [top, "root"].into_iter().try_for_each(make)?;
        if let Some(ids) = self.owner.users.map(|users| users.ids) {
            let (uid, gid) = (Uid::from_raw_unchecked(ids.uids.first), Gid::from_raw_unchecked(ids.gids.first));
            rustix::fs::chown(top, Some(uid), Some(gid))?;
        }
        options.extend(self.owner.label.map(|label| format!(",context=\"{label}\"")));
        match rustix::mount::mount("overlay", "root", "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())
        {
            Err(Errno::INVAL) => bail!(
                "overlayfs refused the data directory's filesystem: put the directory on ext4, XFS, Btrfs or tmpfs, \
                 not on overlayfs or a network filesystem{}",
                if self.owner.users.is_some() { "; a user namespace also needs Linux 5.19" } else { "" }
            ),
            Err(Errno::NODEV) => bail!("the kernel has no overlayfs: load it with `modprobe overlay`"),
            result => result?,
        }
        Root::open("root")
    }
}
