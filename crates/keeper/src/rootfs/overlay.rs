//! Stacks an image's layers under a writable one.

use std::ffi::CString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::CWD;
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags};

use super::Root;
use super::mount::clone_tree;
use crate::protocol::Overlay;
use crate::sys::{self, MountChange};

pub(super) struct Layers {
    top_first: Vec<OwnedFd>,
    scratch: OwnedFd,
}

impl Layers {
    pub(super) fn open(overlay: &Overlay) -> Result<Self> {
        let open = |path: &Path| -> Result<OwnedFd> {
            let tree = clone_tree(CWD, path, false).with_context(|| path.display().to_string())?;
            sys::change_mount(tree.as_fd(), MountChange::propagation(MountPropagationFlags::PRIVATE), false)?;
            Ok(tree)
        };
        let top_first = overlay.layers.iter().rev().map(|layer| open(layer)).collect::<Result<_>>()?;
        Ok(Self { top_first, scratch: open(&overlay.scratch)? })
    }

    /// Works in the current directory. There each layer has a short name, so the deepest image still fits in a page
    /// of mount options, and the container's mount table shows no path of the host's.
    pub(super) fn mount(self) -> Result<Root> {
        let attach = |tree: &OwnedFd, name: &str| {
            rustix::fs::mkdir(name, 0o755.into())?;
            rustix::mount::move_mount(tree, "", CWD, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        };
        let names: Vec<String> = (0..self.top_first.len()).map(|depth| depth.to_string()).collect();
        self.top_first.iter().zip(&names).try_for_each(|(layer, name)| attach(layer, name))?;
        attach(&self.scratch, "scratch")?;
        for directory in ["scratch/upper", "scratch/work", "root"] {
            rustix::fs::mkdir(directory, 0o755.into())?;
        }
        // What a container writes to its root never outlives it, so `volatile` loses nothing. It saves syncing the
        // whole disk when the container exits.
        let options =
            format!("lowerdir={},upperdir=scratch/upper,workdir=scratch/work,index=off,volatile", names.join(":"));
        match rustix::mount::mount("overlay", "root", "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())
        {
            Err(Errno::INVAL) => bail!(
                "overlayfs refused the data directory's filesystem: put the directory on ext4, XFS, Btrfs or tmpfs, \
                 not on overlayfs or a network filesystem"
            ),
            Err(Errno::NODEV) => bail!("the kernel has no overlayfs: load it with `modprobe overlay`"),
            result => result?,
        }
        Root::open("root")
    }
}
