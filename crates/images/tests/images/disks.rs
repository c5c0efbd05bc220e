//! A store on a filesystem that takes no writes.

use std::fs;

use minke_testbed::{Layer, isolated, shell};

use crate::fixture::{add, assert_fails, contents, image_of, image_with, import, in_root, noise, store};

const DISK: &str = "/var/lib/minke";

fn on_small_disk(test: impl FnOnce()) {
    isolated(|| {
        shell(&format!("mkdir -p {DISK}; mount -t tmpfs -o size=2m,nr_inodes=200 tmpfs {DISK}"));
        test();
    });
}

fn use_up_space() {
    shell(&format!("! cat /dev/zero >>{DISK}/filler"));
}

fn use_up_inodes() {
    shell(&format!("while mktemp -p {DISK}; do :; done"));
}

#[test]
fn images_can_be_removed_one_after_another_from_a_disk_with_no_room_at_all() {
    for fill in [use_up_space, use_up_inodes] {
        on_small_disk(|| {
            let large = |name| image_of([Layer::new().file(name, noise(300_000))]);
            let [kept, first, second] = ["kept", "first", "second"].map(|name| add(name, &large(name)));
            for image in [first, second] {
                fill();
                let before = contents();
                assert_fails(import(&large("new").oci_archive("new")), "No space left on device");
                assert_eq!(contents(), before);
                assert!(store().remove(&image.id).unwrap().deleted);
                assert!(!image.layers[0].exists());
            }
            assert_eq!(fs::read(kept.layers[0].join("kept")).unwrap(), noise(300_000));
            assert_eq!(store().list().unwrap(), [kept]);
        });
    }
}

#[test]
fn a_read_only_store_is_read_and_names_the_cause_until_it_can_be_written() {
    on_small_disk(|| {
        let (image, before) = (add("old", &image_with(&["a"])), contents());
        shell(&format!("mount -o remount,ro {DISK}"));
        assert_fails(import(&image_with(&["b"]).oci_archive("new")), "Read-only file system");
        assert_fails(store().remove("old"), "Read-only file system");
        store().sweep().unwrap();
        store().lease(&store().find("old").unwrap().unwrap()).unwrap();
        assert_eq!((in_root(&image, "cat a"), contents()), ("a".into(), before));

        shell(&format!("mount -o remount,rw {DISK}"));
        add("new", &image_with(&["b"]));
        store().remove("old").unwrap();
    });
}
