//! Footprints of trees that a container could make, and the filesystems that hold them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::path::Path;

use minke_meters::{Filesystem, Footprint};
use minke_testbed::{isolated, shell};
use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

const MIB: u64 = 1 << 20;

/// On a tmpfs directories and short links take no space, so the sums are exact.
fn footprint_after(script: &str) -> Footprint {
    shell(&format!("mkdir /run/own && mount -t tmpfs -o size=16m none /run/own && cd /run/own && {script}"));
    Footprint::of(Path::new("/run/own")).unwrap()
}

#[test]
fn links_holes_and_mounts_add_nothing() {
    isolated(|| {
        let script = "mkdir -p a/b c bound other /run/else && head -c 1M /dev/zero | tee a/b/file >/run/else/file \
            && ln a/b/file c/second && ln a/b/file third && truncate -s 1G sparse && touch bound-file && mkfifo pipe \
            && ln -s /run/else link && ln -s . loop && mount --bind a bound && mount --bind /run/else other \
            && mount --bind /run/else/file bound-file";
        assert_eq!(footprint_after(script), Footprint { bytes: MIB, inodes: 9 });
        assert_eq!(Footprint::of(Path::new("/run/own/link")).unwrap(), Footprint { bytes: 0, inodes: 1 });
        assert_eq!(Footprint::of(Path::new("/run/else/file")).unwrap().inodes, 1);
        assert!(Footprint::of(Path::new("/run/own/absent")).is_err());
    });
}

#[test]
fn no_depth_hides_a_file() {
    const DEPTH: u64 = 30_000;
    isolated(|| {
        footprint_after("true");
        let mut directory = open("/run/own", OFlags::DIRECTORY, Mode::empty()).unwrap();
        for _ in 0..DEPTH {
            ["before", "down", "after"].iter().for_each(|name| mkdirat(&directory, *name, Mode::RWXU).unwrap());
            directory = openat(&directory, "down", OFlags::DIRECTORY, Mode::empty()).unwrap();
        }
        let file = openat(&directory, "file", OFlags::CREATE | OFlags::WRONLY, Mode::RWXU).unwrap();
        rustix::io::write(file, &[1; MIB as usize]).unwrap();
        assert_eq!(Footprint::of(Path::new("/run/own")).unwrap(), Footprint { bytes: MIB, inodes: 3 * DEPTH + 2 });
    });
}

#[test]
fn a_filesystem_is_found_also_for_what_is_not_there_yet() {
    isolated(|| {
        footprint_after("head -c 1M /dev/zero >file");
        let own = Filesystem::of(Path::new("/run/own/not/yet")).unwrap();
        assert_eq!((own.capacity, own.used, own.available), (16 * MIB, MIB, 15 * MIB));
        assert_eq!(own.inodes - own.free_inodes, 2);
        assert_ne!(own.device, Filesystem::of(Path::new("/run")).unwrap().device);
    });
}
