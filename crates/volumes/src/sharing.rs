//! Lets mounts pass between a node's directory and its containers.

use std::fs;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use rustix::mount::{MountPropagationFlags, mount_bind_recursive, mount_change};

use crate::failed;

/// Makes sure that `directory` is on a shared mount, which `mountPropagation` needs. Under systemd it already is.
pub fn share_mounts(directory: &Path) -> io::Result<()> {
    let share = || -> io::Result<()> {
        let id = statx(CWD, directory, AtFlags::empty(), StatxFlags::MNT_ID)?.stx_mnt_id;
        let table = fs::read("/proc/self/mountinfo")?;
        let table = String::from_utf8_lossy(&table);
        let row = table.lines().find(|row| row.starts_with(&format!("{id} "))).unwrap_or_default();
        if !row.split(' ').skip(6).take_while(|field| *field != "-").any(|field| field.starts_with("shared:")) {
            mount_bind_recursive(directory, directory)?;
            mount_change(directory, MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;
        }
        Ok(())
    };
    share().map_err(failed("make a shared mount of", directory))
}
