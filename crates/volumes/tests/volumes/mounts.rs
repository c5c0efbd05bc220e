//! Memory volumes, subPaths, and their removal.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use minke_testbed::isolated;
use minke_volumes::{Medium, bind_sub_path, make_directory, remove_tree};
use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::mount::{MountPropagationFlags, mount_bind_recursive, mount_change};

use crate::mode_and_group;

const MEMORY: Medium = Medium::Memory { bytes: Some(1 << 20) };

fn mounts_under(prefix: &str) -> usize {
    let table = fs::read_to_string("/proc/self/mounts").unwrap();
    table.lines().filter(|line| line.split(' ').nth(1).unwrap().starts_with(prefix)).count()
}

fn bind(sub_path: &str) -> std::io::Result<()> {
    bind_sub_path(Path::new("/tmp/volume"), Path::new(sub_path), Path::new("/tmp/pod/sub/0"))
}

#[test]
fn a_memory_volume_has_its_size_and_group_and_is_mounted_once() {
    isolated(|| {
        let volume = Path::new("/tmp/pod/ram");
        make_directory(volume, MEMORY, Some(3000)).unwrap();
        fs::write(volume.join("kept"), "x").unwrap();
        make_directory(volume, MEMORY, Some(3000)).unwrap();
        assert_eq!((mounts_under("/tmp/pod"), mode_and_group(volume)), (1, (0o3777, 3000)));
        assert_eq!(mode_and_group(volume.join("kept")).1, 3000);
        let error = fs::write(volume.join("large"), vec![0; 2 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    });
}

#[test]
fn a_sub_path_is_created_like_its_volume_and_may_follow_links_within_it() {
    isolated(|| {
        make_directory(Path::new("/tmp/volume"), Medium::Disk, Some(3000)).unwrap();
        bind("new/dir").unwrap();
        assert_eq!(mode_and_group("/tmp/volume/new/dir"), (0o2777, 3000));
        fs::write("/tmp/pod/sub/0/file", "text").unwrap();
        symlink("../new/dir", "/tmp/volume/new/relative").unwrap();
        symlink("/tmp/volume/new/dir", "/tmp/volume/absolute").unwrap();
        for sub_path in ["./new/dir/file", "new/relative/file", "absolute/file"] {
            bind(sub_path).unwrap();
            assert_eq!((fs::read_to_string("/tmp/pod/sub/0").unwrap(), mounts_under("/tmp/pod")), ("text".into(), 1));
        }
    });
}

#[test]
fn a_sub_path_cannot_leave_its_volume() {
    isolated(|| {
        for directory in ["/tmp/volume", "/tmp/outside"] {
            fs::create_dir(directory).unwrap();
        }
        symlink("/tmp/outside", "/tmp/volume/absolute").unwrap();
        symlink("../outside", "/tmp/volume/relative").unwrap();
        symlink("/tmp/outside/new", "/tmp/volume/dangling").unwrap();
        for sub_path in ["absolute", "relative", "relative/new", "dangling", "../outside", "/tmp/outside"] {
            let error = bind(sub_path).unwrap_err().to_string();
            assert!(error.contains("leaves the volume") || error.contains("must be relative"), "{sub_path}: {error}");
        }
        assert_eq!((fs::read_dir("/tmp/outside").unwrap().count(), mounts_under("/tmp/pod")), (0, 0));
    });
}

#[test]
fn removal_unmounts_everything_and_takes_nothing_of_the_host() {
    isolated(|| {
        make_directory(Path::new("/tmp/volume"), MEMORY, None).unwrap();
        mount_change("/tmp/volume", MountPropagationFlags::SHARED).unwrap();
        make_directory(Path::new("/tmp/volume/data/disk"), MEMORY, None).unwrap();
        let precious = ["/tmp/volume/data/file", "/tmp/volume/data/disk/file"];
        precious.iter().for_each(|file| fs::write(file, "keep").unwrap());

        bind("data").unwrap();
        bind_sub_path(Path::new("/tmp/volume"), Path::new("data/file"), Path::new("/tmp/pod/sub/1")).unwrap();
        make_directory(Path::new("/tmp/pod/ram"), MEMORY, None).unwrap();
        fs::create_dir("/tmp/pod/peer").unwrap();
        mount_bind_recursive("/tmp/volume", "/tmp/pod/peer").unwrap();
        symlink("/tmp/volume/data", "/tmp/pod/link").unwrap();

        remove_tree(Path::new("/tmp/pod")).unwrap();
        assert!(!Path::new("/tmp/pod").exists());
        assert_eq!((mounts_under("/tmp/pod"), mounts_under("/tmp/volume")), (0, 2));
        assert_eq!(precious.map(|file| fs::read_to_string(file).unwrap()), ["keep"; 2]);
    });
}

#[test]
fn a_tree_deeper_than_any_path_is_removed_and_a_missing_one_is_no_error() {
    let parent = tempfile::tempdir().unwrap();
    let mut directory = open(parent.path(), OFlags::DIRECTORY, Mode::empty()).unwrap();
    for _ in 0..3000 {
        mkdirat(&directory, "deep", Mode::RWXU).unwrap();
        directory = openat(&directory, "deep", OFlags::DIRECTORY, Mode::empty()).unwrap();
    }
    drop(directory);
    for path in ["deep", "deep", "deep/deep"] {
        remove_tree(&parent.path().join(path)).unwrap();
    }
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}
