//! Which devices a container has, and which it may use.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result};
use oci_spec::runtime::{LinuxDevice, LinuxDeviceBuilder, LinuxDeviceCgroup, LinuxDeviceType};
use rustix::fs::{major, minor};

/// By major and minor number: null, zero, full, random, urandom, tty, ptmx, and every pseudo-terminal.
const HARMLESS: [(i64, Option<i64>); 8] =
    [(1, Some(3)), (1, Some(5)), (1, Some(7)), (1, Some(8)), (1, Some(9)), (5, Some(0)), (5, Some(2)), (136, None)];
/// Entries of the host's /dev that a container has its own of, or that belong to other container software.
const NOT_SHARED: [&str; 9] = ["console", "fd", "mqueue", "ptmx", "pts", "shm", ".lxc", ".lxd-mounts", ".udev"];

pub(super) fn rules(privileged: bool) -> Vec<LinuxDeviceCgroup> {
    let rule = |allow, kind, major, minor, access: &str| {
        let mut rule = LinuxDeviceCgroup::default();
        rule.set_allow(allow).set_typ(kind).set_major(major).set_minor(minor).set_access(Some(access.to_owned()));
        rule
    };
    let mut rules = vec![rule(privileged, None, None, None, "rwm")];
    if !privileged {
        let (block, character) = (Some(LinuxDeviceType::B), Some(LinuxDeviceType::C));
        // Making a node is harmless while opening it is denied, and package managers do it.
        rules.extend([block, character].map(|kind| rule(true, kind, None, None, "m")));
        rules.extend(HARMLESS.map(|(major, minor)| rule(true, character, Some(major), minor, "rwm")));
    }
    rules
}

/// For a privileged container.
pub(super) fn of_host() -> Result<Vec<LinuxDevice>> {
    let mut devices = Vec::new();
    collect(Path::new("/dev"), &mut devices).context("listing the host's devices")?;
    Ok(devices)
}

fn collect(directory: &Path, devices: &mut Vec<LinuxDevice>) -> Result<()> {
    for entry in std::fs::read_dir(directory)? {
        let entry = entry?;
        // One that cannot be examined has just been unplugged.
        let Ok(metadata) = entry.metadata() else { continue };
        let kind = match metadata.file_type() {
            _ if NOT_SHARED.iter().any(|name| entry.file_name() == *name) => continue,
            kind if kind.is_block_device() => LinuxDeviceType::B,
            kind if kind.is_char_device() => LinuxDeviceType::C,
            kind if kind.is_dir() => {
                collect(&entry.path(), devices)?;
                continue;
            }
            _ => continue,
        };
        let device = LinuxDeviceBuilder::default().path(entry.path()).typ(kind);
        let device = device.major(major(metadata.rdev())).minor(minor(metadata.rdev()));
        devices.push(device.file_mode(metadata.mode() & 0o7777).uid(metadata.uid()).gid(metadata.gid()).build()?);
    }
    Ok(())
}
