//! Finds the filesystems that take no writes. Nothing is written to one that has room. Every call blocks.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use minke_node::DiskFault;
use rustix::fs::{Mode, OFlags, StatVfsMountFlags, open, statvfs};

/// With less than this available, a write is tried. The figures alone do not tell, as root may use reserved blocks.
const DOUBTFUL_BYTES: u64 = 1 << 20;
const TRIAL_BYTES: usize = 64 << 10;

pub(super) struct Place {
    pub contents: &'static str,
    pub path: PathBuf,
    /// Whether the node writes there, and not the runtime.
    pub is_own: bool,
}

#[derive(PartialEq)]
pub(super) struct Finding {
    /// Of its event.
    pub reason: &'static str,
    pub fault: DiskFault,
    pub path: PathBuf,
}

/// At most one for each filesystem.
pub(super) fn examine(places: Vec<Place>) -> Vec<Finding> {
    let (mut findings, mut faulty) = (Vec::new(), Vec::new());
    for place in places {
        let Some((reason, state)) = fault_of(&place) else { continue };
        let device = rustix::fs::stat(&place.path).map(|stat| stat.st_dev);
        if !faulty.contains(&device) {
            faulty.push(device);
            findings.push(Finding { reason, fault: DiskFault { contents: place.contents, state }, path: place.path });
        }
    }
    findings
}

/// The event's reason, and the fault's state. A directory that is not there has neither.
fn fault_of(Place { path, is_own, .. }: &Place) -> Option<(&'static str, &'static str)> {
    let sizes = statvfs(path).ok()?;
    // A node in a container may be given a read-only view of what the runtime can write to.
    if sizes.f_flag.contains(StatVfsMountFlags::RDONLY)
        && (*is_own || minke_mounts::of(path).ok()??.is_read_only_for_all)
    {
        return Some(("DiskReadOnly", "is read-only"));
    }
    let lacks_inodes = sizes.f_files > 0 && sizes.f_ffree == 0;
    let is_doubtful = lacks_inodes || sizes.f_bavail.saturating_mul(sizes.f_frsize) < DOUBTFUL_BYTES;
    (is_doubtful && !may_have_room(path))
        .then_some(("DiskFull", if lacks_inodes { "has no inodes left" } else { "is full" }))
}

/// The trial's file has no name, so nothing can be left of it.
fn may_have_room(directory: &Path) -> bool {
    let file = open(directory, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR);
    let trial = file.map_err(Into::into).and_then(|file| File::from(file).write_all(&vec![1; TRIAL_BYTES]));
    !trial.is_err_and(|error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
