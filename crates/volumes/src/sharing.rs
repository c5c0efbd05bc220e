//! Lets mounts pass between a node's directory and its containers.

use std::io;
use std::path::Path;

use rustix::mount::{MountPropagationFlags, mount_bind_recursive, mount_change};

use crate::failed;

/// Makes sure that `directory` is on a shared mount, which `mountPropagation` needs. Under systemd it already is.
pub fn share_mounts(directory: &Path) -> io::Result<()> {
    let share = || -> io::Result<()> {
        if !minke_mounts::of(directory)?.is_some_and(|mount| mount.is_shared) {
            mount_bind_recursive(directory, directory)?;
            mount_change(directory, MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;
        }
        Ok(())
    };
    share().map_err(failed("make a shared mount of", directory))
}
