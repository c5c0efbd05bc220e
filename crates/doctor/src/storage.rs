//! The directories that minke writes to, their filesystems, and the room on those.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{Access, CWD, FileType, Mode, StatVfsMountFlags, XattrFlags};

use crate::aside::{nearest, scratch_for};
use crate::finding::or_fine;
use crate::kernel::{is_privileged, is_root};
use crate::{Finding, Plan, Verdict};

const ELSEWHERE: &str = "name another directory with --data-dir";
/// By their types in `statfs`. The kernel takes none of them for an overlay's upper layer.
const UNFIT: [(u32, &str); 7] = [
    (0x794c_7630, "overlayfs"),
    (0x6969, "NFS"),
    (0xff53_4d42, "CIFS"),
    (0xfe53_4d42, "SMB"),
    (0x4d44, "FAT"),
    (0x2011_bab0, "exFAT"),
    (0xf15f, "eCryptfs"),
];
/// Few images fit in less.
const COMFORTABLE_BYTES: u64 = 1 << 30;

fn has_flag(path: &Path, flag: StatVfsMountFlags) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|filesystem| filesystem.f_flag.contains(flag))
}

pub(crate) fn is_read_only(path: &Path) -> bool {
    has_flag(path, StatVfsMountFlags::RDONLY)
}

/// Why not even root could make or use this directory.
fn obstacle(directory: &Path) -> Option<String> {
    let place = nearest(directory);
    let cause = match rustix::fs::access(place, Access::WRITE_OK) {
        _ if !place.is_dir() => "is not a directory".into(),
        _ if is_read_only(place) => "is on a read-only filesystem".into(),
        Err(error) if is_root() => format!("cannot be written: {error}"),
        _ => return None,
    };
    Some(format!("{} {cause}", place.display()))
}

pub(crate) fn directories(plan: &Plan) -> Vec<Finding> {
    let purposes: [(&Path, &str, &str); 5] = [
        (&plan.data, "the cluster's data", ELSEWHERE),
        (&plan.images, "images", ELSEWHERE),
        (&plan.containers, "what containers write", ELSEWHERE),
        (&plan.settings.logs.directory, "pods' logs", "set podLogsDir in --config"),
        (&plan.state, "sockets and locks", "mount a tmpfs on /run"),
    ];
    let (mut told, mut problems) = (Vec::new(), Vec::new());
    for (directory, purpose, otherwise) in purposes {
        if let Some(obstacle) = obstacle(directory).filter(|obstacle| !told.contains(obstacle)) {
            let text = format!("{} is for {purpose}, but {obstacle}", directory.display());
            problems
                .push(Finding::failure(text, format!("make it a directory that root can write to, or {otherwise}")));
            told.push(obstacle);
        }
    }
    let place = nearest(&plan.settings.root_dir);
    if has_flag(place, StatVfsMountFlags::NOEXEC) {
        let text = format!("{} is mounted noexec, so pods cannot run programs from their volumes", place.display());
        problems.push(Finding::warning(text, format!("mount its filesystem without noexec, or {ELSEWHERE}")));
    }
    let [data, logs, state] = [&plan.data, &plan.settings.logs.directory, &plan.state].map(|path| path.display());
    or_fine(problems, format!("root can write to {data}, {logs} and {state}"))
}

/// It goes by the filesystems' types alone.
pub(crate) fn unfit_for_layers(containers: &Path, images: &Path) -> Option<String> {
    [containers, images].map(nearest).into_iter().find_map(|place| {
        let kind = rustix::fs::statfs(place).ok()?.f_type as u32;
        let (_, name) = UNFIT.iter().find(|(unfit, _)| kind == *unfit)?;
        Some(format!("{} is on {name}, which cannot hold containers' layers", place.display()))
    })
}

pub(crate) fn overlay(plan: &Plan) -> Vec<Finding> {
    let remedy = format!("mount ext4, XFS, Btrfs or tmpfs there (in a container, a volume), or {ELSEWHERE}");
    if let Some(text) = unfit_for_layers(&plan.containers, &plan.images) {
        return vec![Finding::failure(text, remedy)];
    }
    let place = nearest(&plan.images).display();
    if !is_privileged() {
        return vec![Finding::needs_root(&format!("try layers in {place}"))];
    }
    if obstacle(&plan.images).is_some() {
        return vec![Finding::new(Verdict::Unchecked, format!("layers cannot be tried in {place}"))];
    }
    vec![match try_layer(&plan.images) {
        Err(error) => Finding::failure(format!("{place} cannot hold images' layers: {error:#}"), remedy),
        Ok(()) if is_registered() => Finding::fine(format!("the kernel has it, and {place} can hold layers")),
        Ok(()) => Finding::fine(format!("{place} can hold layers; the trial pod will load the kernel's module")),
    }]
}

fn is_registered() -> bool {
    fs::read_to_string("/proc/filesystems").is_ok_and(|list| list.lines().any(|line| line.ends_with("\toverlay")))
}

/// Makes the two marks by which a layer hides what is beneath it. The trial's image has neither.
fn try_layer(images: &Path) -> Result<()> {
    let scratch = scratch_for(images).context("cannot make a directory")?;
    rustix::fs::setxattr(scratch.path(), "trusted.overlay.opaque", b"y", XattrFlags::empty())
        .context("cannot set an extended attribute")?;
    rustix::fs::mknodat(CWD, scratch.path().join("whiteout"), FileType::CharacterDevice, Mode::empty(), 0)
        .context("cannot make a device node")
}

pub(crate) fn space(plan: &Plan) -> Vec<Finding> {
    let place = nearest(&plan.data);
    let (disk, place) = match rustix::fs::statvfs(place) {
        Ok(disk) => (disk, place.display()),
        Err(error) => return vec![Finding::new(Verdict::Unchecked, format!("{}: {error}", place.display()))],
    };
    let [free, size] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
    // The level below which the node evicts pods, and admits none.
    let least = |signal: &str, whole: u64| {
        let hard = plan.settings.eviction.thresholds.iter().filter(|threshold| threshold.grace.is_none());
        let of_disks = hard.filter(|it| it.signal.split_once("fs.").is_some_and(|(_, rest)| rest == signal));
        let levels = of_disks.map(|it| it.amount.out_of(i64::try_from(whole).unwrap_or(i64::MAX)).unsigned_abs());
        // All of it is how a threshold is switched off.
        levels.filter(|level| *level != whole).max().unwrap_or(0)
    };
    let (least_bytes, least_inodes) = (least("available", size), least("inodesFree", disk.f_files));
    let (has, remedy) = (format!("{place} has {} free", amount(free)), format!("make room there, or {ELSEWHERE}"));
    vec![if size == 0 {
        Finding::new(Verdict::Unchecked, format!("the filesystem of {place} does not tell its size"))
    } else if free < least_bytes {
        Finding::failure(format!("{has}, and below {} the node evicts pods", amount(least_bytes)), remedy)
    } else if disk.f_favail < least_inodes {
        let text = format!("{place} has {} free inodes, and below {least_inodes} the node evicts pods", disk.f_favail);
        Finding::failure(text, remedy)
    } else if free < COMFORTABLE_BYTES {
        Finding::warning(format!("{has}, which is little for images"), remedy)
    } else {
        Finding::fine(has)
    }]
}

fn amount(bytes: u64) -> String {
    let (unit, name) = if bytes < 1 << 30 { (1 << 20, "MiB") } else { (1 << 30, "GiB") };
    format!("{:.1} {name}", bytes as f64 / f64::from(unit))
}
