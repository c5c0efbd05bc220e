//! Provisioned folders, their mounts and their owners.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use minke_testbed::{isolated, shell};
use minke_volumes::{GroupChange, bind_directory, give_to_group, is_mount, provision, remove_provisioned, remove_tree};

use crate::mode_and_group;

const NAME: &str = "pvc-01234567-89ab-cdef-0123-456789abcdef";

#[test]
fn only_the_folder_that_was_provisioned_is_removed() {
    isolated(|| {
        shell("mkdir /run/own /run/copy /run/precious; touch /run/precious/file");
        let (parent, own) = (Path::new("/run/own/a/b"), Path::new("/run/own"));
        for (parent, name) in [(parent, "../x"), (Path::new("a"), NAME), (Path::new("/run/a/../b"), NAME)] {
            assert_eq!(provision(parent, name, "n/c", own).unwrap_err().kind(), ErrorKind::InvalidInput);
        }
        let (data, home) = (provision(parent, NAME, "n/c", own).unwrap(), parent.join(NAME));
        assert_eq!([mode_and_group(&home).0, mode_and_group(&data).0], [0o700, 0o777]);
        assert_eq!(fs::read_to_string(home.join("minke-volume")).unwrap(), "minke volume 1\nn/c\n/run/own\n");

        let remove = |path: &str, cluster: &str, is_in_use| {
            remove_provisioned(path.as_ref(), NAME, cluster.as_ref(), &|_| is_in_use).map_err(|error| error.kind())
        };
        let data = data.to_str().unwrap();
        shell(&format!("mkdir -p /run/fake/{NAME}/data /run/link; ln -s {} /run/link/{NAME}", home.display()));
        for path in ["/run/precious".into(), format!("/run/fake/{NAME}/data"), format!("/run/link/{NAME}/data")] {
            assert_eq!(remove(&path, "/run/own", false), Err(ErrorKind::InvalidInput), "{path}");
        }
        assert_eq!(remove(data, "/run/copy", false), Err(ErrorKind::InvalidInput));
        assert_eq!(remove(data, "/run/own", true), Err(ErrorKind::ResourceBusy));
        shell(&format!("cd {data}; ln -s /run/precious link; mkdir mount; mount --bind /run/precious mount"));
        assert_eq!(remove(data, "/run/own", false), Err(ErrorKind::Other));
        shell(&format!("umount {data}/mount"));
        assert_eq!([remove(data, "/run/own", false), remove(data, "/run/own", false)], [Ok(()); 2]);
        assert!(!home.exists() && Path::new("/run/precious/file").exists());
    });
}

#[test]
fn a_group_gets_the_volume_and_nothing_that_it_leads_to() {
    isolated(|| {
        shell(
            "cd /run; mkdir -m 700 out v v/a v/mount; touch v/a/file; ln -s /run/out v/link; mount --bind out v/mount",
        );
        let give = |group, when| assert!(give_to_group("/run/v".as_ref(), group, when).unwrap().is_none());
        give(7, GroupChange::OnNewGroup);
        let found = ["/run/v", "/run/v/a/file", "/run/out"].map(mode_and_group);
        assert_eq!([found[0], (found[1].0 & 0o770, found[1].1), found[2]], [(0o2770, 7), (0o660, 7), (0o700, 0)]);
        for (narrowed, when, expected) in [
            ("v v/a", GroupChange::OnNewGroup, 0o700),
            ("v v/a", GroupChange::OnRootMismatch, 0o2770),
            ("v/a", GroupChange::OnRootMismatch, 0o700),
            ("v/a", GroupChange::Always, 0o2770),
        ] {
            shell(&format!("cd /run; chmod 00700 {narrowed}"));
            give(7, when);
            assert_eq!(mode_and_group("/run/v/a").0, expected, "{narrowed}, {when:?}");
        }
    });
}

#[test]
fn what_cannot_be_given_to_a_group_is_passed_over() {
    isolated(|| {
        shell(&format!("cd /run; mkdir -p v/{} ro; touch v/a v/z; mount -o bind,ro v ro", "d/".repeat(300)));
        let refusal = |path: &str| give_to_group(path.as_ref(), 7, GroupChange::Always).unwrap().unwrap();
        assert!(refusal("/run/v").to_string().contains("deep"));
        assert_eq!(["/run/v", "/run/v/a", "/run/v/z"].map(|path| mode_and_group(path).1), [7; 3]);
        shell("rm -r /run/v/d; chgrp 0 /run/v/a");
        assert_eq!(refusal("/run/ro").kind(), ErrorKind::ReadOnlyFilesystem);
    });
}

#[test]
fn a_mount_has_its_options_and_its_removal_leaves_the_data() {
    isolated(|| {
        shell("mkdir /run/disk; mount -t tmpfs -o nosuid none /run/disk; touch /run/disk/file");
        let (source, target) = (Path::new("/run/disk"), Path::new("/run/pod/v"));
        assert!(bind_directory(source, target, &["hard".into()]).unwrap_err().to_string().contains("\"hard\""));
        assert!(!is_mount(target));
        bind_directory(source, target, &["ro,noexec".into()]).unwrap();
        let mounts = shell("grep /run/pod /proc/self/mounts");
        assert!(is_mount(target) && mounts.lines().count() == 1 && mounts.contains(" ro,nosuid,noexec"), "{mounts}");
        remove_tree("/run/pod".as_ref()).unwrap();
        assert_eq!(shell("ls /run/disk"), "file\n");
    });
}
