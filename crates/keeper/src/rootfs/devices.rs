//! Fills a container's /dev, and opens devices in it without trusting their names.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oci_spec::runtime::{LinuxDevice, LinuxDeviceType};
use rustix::fs::{AtFlags, Dev, FileType, Gid, Mode, OFlags, Uid, makedev};
use rustix::io::Errno;

use super::{Root, mount};

const NULL: (&str, u32, u32) = ("null", 1, 3);
/// Those that the OCI specification gives every container.
const STANDARD: [(&str, u32, u32); 6] =
    [NULL, ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];
const LINKS: [(&str, &str); 6] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("core", "/proc/kcore"),
    ("ptmx", "pts/ptmx"),
];

/// A name that a mount has taken already is left as it is.
pub(super) fn create<'a>(root: &Root, extra: impl Iterator<Item = &'a LinuxDevice>) -> Result<()> {
    let dev = root.make(Path::new("/dev"), FileType::Directory).context("making /dev")?;
    for (name, major, minor) in STANDARD {
        let made = rustix::fs::mknodat(&dev, name, FileType::CharacterDevice, 0o666.into(), makedev(major, minor));
        was_new(made).with_context(|| format!("making /dev/{name}"))?;
    }
    for (name, target) in LINKS {
        was_new(rustix::fs::symlinkat(target, &dev, name)).with_context(|| format!("linking /dev/{name}"))?;
    }
    for device in extra {
        create_node(root, device).with_context(|| format!("making {}", device.path().display()))?;
    }
    Ok(())
}

fn create_node(root: &Root, device: &LinuxDevice) -> Result<()> {
    let kind = match device.typ() {
        LinuxDeviceType::B => FileType::BlockDevice,
        LinuxDeviceType::C | LinuxDeviceType::U => FileType::CharacterDevice,
        LinuxDeviceType::P => FileType::Fifo,
        LinuxDeviceType::A => bail!("it has no type"),
    };
    let (Some(parent), Some(name)) = (device.path().parent(), device.path().file_name()) else {
        bail!("it has no name")
    };
    let parent = root.make(parent, FileType::Directory)?;
    let mode = Mode::from_raw_mode(device.file_mode().unwrap_or(0o666));
    let number = makedev(device.major().try_into()?, device.minor().try_into()?);
    if was_new(rustix::fs::mknodat(&parent, name, kind, mode, number))? {
        // These are the host's ids also in a user namespace, whose root must not come to own the host's disks.
        let (uid, gid) = (device.uid().unwrap_or(0), device.gid().unwrap_or(0));
        rustix::fs::chownat(
            &parent,
            name,
            Some(Uid::from_raw_unchecked(uid)),
            Some(Gid::from_raw_unchecked(gid)),
            AtFlags::SYMLINK_NOFOLLOW,
        )?;
    }
    Ok(())
}

fn was_new(made: rustix::io::Result<()>) -> rustix::io::Result<bool> {
    match made {
        Err(Errno::EXIST) => Ok(false),
        made => made.map(|()| true),
    }
}

pub(crate) fn open_null(root: &Root) -> Result<OwnedFd> {
    let (_, major, minor) = NULL;
    open_device(root, "/dev/null", makedev(major, minor))
}

pub(crate) fn open_terminal_master(root: &Root) -> Result<OwnedFd> {
    open_device(root, "/dev/pts/ptmx", makedev(5, 2))
}

pub(crate) fn bind_console(root: &Root, terminal: BorrowedFd<'_>) -> Result<()> {
    let terminal = mount::clone_tree(terminal, Path::new(""), false)?;
    mount::attach(&terminal, root, Path::new("/dev/console")).context("mounting /dev/console")
}

/// A volume can put anything at the path. Opening another device can be harmful in itself, so it is checked before
/// as well as after.
pub(crate) fn open_device(root: &Root, path: &str, number: Dev) -> Result<OwnedFd> {
    let open = |flags| {
        let file = root.open_without_links(Path::new(path), flags).with_context(|| format!("opening {path}"))?;
        let stat = rustix::fs::fstat(&file)?;
        let genuine = FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice && stat.st_rdev == number;
        ensure!(genuine, "the container's {path} is not that device");
        Ok(file)
    };
    open(OFlags::PATH)?;
    open(OFlags::RDWR | OFlags::NOCTTY)
}
