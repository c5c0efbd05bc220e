//! A block device, mounted at a file.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::mount::mount_bind;

use crate::{failed, is_mount};

/// It follows links.
pub fn is_block_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_block_device())
}

/// A second call changes nothing.
pub fn bind_device(device: &Path, target: &Path) -> io::Result<()> {
    if is_mount(target) {
        return Ok(());
    }
    let made = target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(target));
    made.map_err(failed("create", target))?;
    mount_bind(device, target).map_err(failed("mount", device))
}

/// Those that hold this file open, as the kubelet's do each device that it gives to a pod.
pub fn loop_devices_on(file: &Path) -> Vec<PathBuf> {
    let Ok(file) = file.canonicalize() else { return Vec::new() };
    let holds_it = |device: &fs::DirEntry| {
        let backing = fs::read(device.path().join("loop/backing_file"));
        backing.is_ok_and(|backing| backing.trim_ascii_end() == file.as_os_str().as_bytes())
    };
    let devices = fs::read_dir("/sys/block").into_iter().flatten().flatten();
    devices.filter(holds_it).map(|device| Path::new("/dev").join(device.file_name())).collect()
}
