//! A volume's own directory, on disk or in memory.

use std::ffi::CString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::mount::{MountFlags, mount};

use crate::failed;

pub(crate) const SET_GROUP_ID: u32 = 0o2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    /// A tmpfs. Without a size it gets the kernel's default, half of the machine's memory.
    Memory {
        bytes: Option<u64>,
    },
    HugePages {
        page_bytes: u64,
    },
}

/// Makes a directory that anyone may write to. What is created in it belongs to `group`. A second call changes nothing.
pub fn make_directory(path: &Path, medium: Medium, group: Option<u32>) -> io::Result<()> {
    fs::create_dir_all(path).map_err(failed("create", path))?;
    let mut mode = 0o777;
    match medium {
        Medium::Disk => {}
        Medium::Memory { bytes } => {
            // To the kernel, a size of 0 is no limit at all.
            let options = bytes.map(|bytes| format!("size={}", bytes.max(1))).unwrap_or_default();
            mount_once("tmpfs", path, options).map_err(failed("mount a tmpfs at", path))?;
            mode = 0o1777;
        }
        Medium::HugePages { page_bytes } => {
            mount_once("hugetlbfs", path, format!("pagesize={page_bytes}"))
                .map_err(failed("mount huge pages at", path))?;
        }
    }
    if group.is_some() {
        chown(path, None, group).map_err(failed("set the group of", path))?;
        mode |= SET_GROUP_ID;
    }
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(failed("set the mode of", path))
}

fn mount_once(kind: &str, path: &Path, options: String) -> io::Result<()> {
    if fs::metadata(path)?.dev() != fs::metadata(path.join(".."))?.dev() {
        return Ok(());
    }
    Ok(mount(kind, path, kind, MountFlags::empty(), CString::new(options)?.as_c_str())?)
}
