//! A directory of the host, mounted among a pod's volumes.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::statvfs;
use rustix::mount::{MountFlags, mount_bind, mount_remount};

use crate::{failed, remove_tree};

/// A filesystem's state has these at the same bits.
const RESTRICTIONS: MountFlags =
    MountFlags::RDONLY.union(MountFlags::NOSUID).union(MountFlags::NODEV).union(MountFlags::NOEXEC);

/// Mounts `source` at `target`. A mount that is there has its `options`, even if this was cut short.
pub fn bind_directory(source: &Path, target: &Path, options: &[String]) -> io::Result<()> {
    let flags = options.iter().flat_map(|list| list.split(',')).map(flag).collect::<io::Result<MountFlags>>()?;
    let bind = |source: &Path, target: &Path| {
        fs::create_dir_all(target).map_err(failed("create", target))?;
        mount_bind(source, target).map_err(failed("mount", source))
    };
    if flags.is_empty() {
        return bind(source, target);
    }
    let draft = target.with_added_extension("draft");
    remove_tree(&draft)?;
    bind(source, &draft)?;
    // A remount lifts the restrictions that it does not repeat.
    let inherited = MountFlags::from_bits_truncate(statvfs(&draft)?.f_flag.bits() as u32) & RESTRICTIONS;
    mount_remount(&draft, MountFlags::BIND | flags | inherited, "").map_err(failed("set the options of", source))?;
    bind(&draft, target)?;
    remove_tree(&draft)
}

fn flag(option: &str) -> io::Result<MountFlags> {
    Ok(match option {
        "" | "bind" | "defaults" | "rw" => MountFlags::empty(),
        "ro" => MountFlags::RDONLY,
        "nosuid" => MountFlags::NOSUID,
        "nodev" => MountFlags::NODEV,
        "noexec" => MountFlags::NOEXEC,
        "noatime" => MountFlags::NOATIME,
        "nodiratime" => MountFlags::NODIRATIME,
        "relatime" => MountFlags::RELATIME,
        "strictatime" => MountFlags::STRICTATIME,
        _ => {
            let message = format!("the mount option {option:?} cannot be applied to a folder");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
    })
}
