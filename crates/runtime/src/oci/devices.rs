//! Which devices a container has, and which it may use.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result};
use minke_cri::Device;
use oci_spec::runtime::{LinuxDevice, LinuxDeviceBuilder, LinuxDeviceCgroup, LinuxDeviceType};
use rustix::fs::{major, minor};

use super::clean_path;
use crate::error::invalid;

/// By major and minor number: null, zero, full, random, urandom, tty, ptmx, and every pseudo-terminal.
const HARMLESS: [(i64, Option<i64>); 8] =
    [(1, Some(3)), (1, Some(5)), (1, Some(7)), (1, Some(8)), (1, Some(9)), (5, Some(0)), (5, Some(2)), (136, None)];
/// Entries of the host's /dev that a container has its own of, or that belong to other container software.
const NOT_SHARED: [&str; 9] = ["console", "fd", "mqueue", "ptmx", "pts", "shm", ".lxc", ".lxd-mounts", ".udev"];

/// Returns the nodes to make besides the standard ones, and the rules of access.
pub(super) fn for_container(asked: &[Device], privileged: bool) -> Result<(Vec<LinuxDevice>, Vec<LinuxDeviceCgroup>)> {
    let (mut nodes, mut rules) = (Vec::new(), standard_rules(privileged));
    for device in asked {
        let access = if device.permissions.is_empty() { "rwm" } else { &device.permissions };
        if !access.chars().all(|letter| "rwm".contains(letter)) {
            return Err(invalid(format!("a device's permissions are any of r, w and m, and not {access:?}")));
        }
        let found = named(device).with_context(|| format!("finding the device {}", device.host_path))?;
        if !privileged {
            rules.extend(found.iter().map(|it| allowing(it, access)));
        }
        nodes.extend(found);
    }
    if privileged {
        let mut of_host = Vec::new();
        collect(Path::new("/dev"), Path::new("/dev"), &mut of_host).context("listing the host's devices")?;
        of_host.retain(|device| nodes.iter().all(|own| own.path() != device.path()));
        nodes.extend(of_host);
    }
    Ok((nodes, rules))
}

/// The one device at a path of the host's.
pub(super) fn of_host(path: &str) -> Result<LinuxDevice> {
    let (metadata, mut found) = (std::fs::metadata(path).with_context(|| format!("finding {path}"))?, Vec::new());
    if !metadata.is_dir() {
        add(Path::new(path), &metadata, Path::new(path), &mut found)?;
    }
    found.pop().ok_or_else(|| invalid(format!("{path} is not a device")))
}

pub(super) fn allowing(device: &LinuxDevice, access: &str) -> LinuxDeviceCgroup {
    rule(true, Some(device.typ()), Some(device.major()), Some(device.minor()), access)
}

fn rule(
    allow: bool,
    kind: Option<LinuxDeviceType>,
    major: Option<i64>,
    minor: Option<i64>,
    access: &str,
) -> LinuxDeviceCgroup {
    let mut rule = LinuxDeviceCgroup::default();
    rule.set_allow(allow).set_typ(kind).set_major(major).set_minor(minor).set_access(Some(access.to_owned()));
    rule
}

fn standard_rules(privileged: bool) -> Vec<LinuxDeviceCgroup> {
    let mut rules = vec![rule(privileged, None, None, None, "rwm")];
    if !privileged {
        let (block, character) = (Some(LinuxDeviceType::B), Some(LinuxDeviceType::C));
        // Making a node is harmless while opening it is denied, and package managers do it.
        rules.extend([block, character].map(|kind| rule(true, kind, None, None, "m")));
        rules.extend(HARMLESS.map(|(major, minor)| rule(true, character, Some(major), minor, "rwm")));
    }
    rules
}

/// A directory stands for all the devices below it.
fn named(device: &Device) -> Result<Vec<LinuxDevice>> {
    let inside = clean_path(if device.container_path.is_empty() { &device.host_path } else { &device.container_path });
    let mut found = Vec::new();
    add(Path::new(&device.host_path), &std::fs::metadata(&device.host_path)?, &inside, &mut found)?;
    if found.is_empty() { Err(invalid("it is not a device, and holds none")) } else { Ok(found) }
}

fn collect(directory: &Path, inside: &Path, devices: &mut Vec<LinuxDevice>) -> Result<()> {
    for entry in std::fs::read_dir(directory)? {
        let entry = entry?;
        // One that cannot be examined has just been unplugged.
        let Ok(metadata) = entry.metadata() else { continue };
        if !NOT_SHARED.iter().any(|name| entry.file_name() == *name) {
            add(&entry.path(), &metadata, &inside.join(entry.file_name()), devices)?;
        }
    }
    Ok(())
}

fn add(on_host: &Path, metadata: &Metadata, inside: &Path, devices: &mut Vec<LinuxDevice>) -> Result<()> {
    let kind = match metadata.file_type() {
        kind if kind.is_block_device() => LinuxDeviceType::B,
        kind if kind.is_char_device() => LinuxDeviceType::C,
        kind if kind.is_dir() => return collect(on_host, inside, devices),
        _ => return Ok(()),
    };
    let device = LinuxDeviceBuilder::default().path(inside).typ(kind);
    let device = device.major(major(metadata.rdev())).minor(minor(metadata.rdev()));
    devices.push(device.file_mode(metadata.mode() & 0o7777).uid(metadata.uid()).gid(metadata.gid()).build()?);
    Ok(())
}
