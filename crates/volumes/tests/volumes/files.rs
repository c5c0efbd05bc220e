//! Files that change all at once.

use std::fs;
use std::path::Path;

use minke_testbed::isolated;
use minke_volumes::{File, Files, write_files};

use crate::mode_and_group;

fn files(entries: &[(&str, &str)]) -> Files {
    entries
        .iter()
        .map(|(path, text)| (path.into(), File { content: text.as_bytes().into(), mode: 0o400, owner: None }))
        .collect()
}

fn names(volume: &Path) -> Vec<String> {
    let names = fs::read_dir(volume).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let version = fs::read_link(volume.join("..data")).unwrap();
    let mut names: Vec<_> = names.filter(|name| Path::new(name) != version).collect();
    names.sort();
    names
}

#[test]
fn an_update_swaps_every_file_and_leaves_nothing_of_the_old() {
    let directory = tempfile::tempdir().unwrap();
    let volume = directory.path();
    write_files(volume, &files(&[("a", "1"), ("./deep/b", "2"), ("gone", "3")]), None).unwrap();
    assert_eq!(fs::read_to_string(volume.join("deep/b")).unwrap(), "2");
    assert_eq!((mode_and_group(volume.join("a")).0, mode_and_group(volume.join("deep")).0), (0o400, 0o755));

    fs::create_dir(volume.join("mount-point")).unwrap();
    write_files(volume, &files(&[("a", "new"), ("deep", "now a file")]), None).unwrap();
    assert_eq!(names(volume), ["..data", "a", "deep", "mount-point"]);
    assert_eq!(["a", "deep"].map(|name| fs::read_to_string(volume.join(name)).unwrap()), ["new", "now a file"]);
}

#[test]
fn a_bad_update_leaves_the_volume_as_it_was() {
    let directory = tempfile::tempdir().unwrap();
    let volume = directory.path().join("volume");
    write_files(&volume, &files(&[("a", "1")]), None).unwrap();
    let outside = directory.path().join("out");
    for bad in ["../../out", "b/../../../out", outside.to_str().unwrap(), "..data", "", "a/under-a-file"] {
        assert!(write_files(&volume, &files(&[("a", "2"), (bad, "x")]), None).is_err(), "{bad}");
        assert_eq!(fs::read_to_string(volume.join("a")).unwrap(), "1");
        assert_eq!(names(&volume), ["..data", "a"]);
        assert!(!outside.exists());
    }
}

#[test]
fn the_pods_group_can_read_every_file() {
    isolated(|| {
        write_files(Path::new("/tmp/volume"), &files(&[("deep/b", "2")]), Some(3000)).unwrap();
        assert_eq!(mode_and_group("/tmp/volume/deep/b"), (0o440, 3000));
        assert_eq!(mode_and_group("/tmp/volume/deep"), (0o2755, 3000));
    });
}
