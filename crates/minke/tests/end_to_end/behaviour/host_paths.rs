//! The machine's own files and mounts, in a pod.

use std::os::unix::net::UnixListener;

use minke_testbed::shell;

use super::journal::{await_note, note};
use super::pods::{Pod, check_output, script};
use crate::harness::on_machine;

const VOLUME: &str = "hostPath: {path: /tmp/host}";

#[test]
fn each_type_is_checked_or_made() {
    on_machine(|| {
        shell("cd /tmp; mkdir dir; echo x >file; ln -s dir link; mknod block b 7 0");
        let _socket = UnixListener::bind("/tmp/socket").unwrap();
        let pod = |path: &str, kind: &str| {
            let app = script("app", "stat -c '%F %a' /v").mount("v", "/v", "");
            Pod::of(app).volume("v", format!("hostPath: {{path: {path}, type: '{kind}'}}"))
        };
        for (path, kind, seen) in [
            ("/tmp/dir", "Directory", "directory 755"),
            ("/tmp/link", "Directory", "directory 755"),
            ("/tmp/new/dir", "DirectoryOrCreate", "directory 755"),
            ("/tmp/unchecked", "", "directory 755"),
            ("/tmp/file", "File", "regular file 644"),
            ("/tmp/new-file", "FileOrCreate", "regular empty file 644"),
            ("/tmp/socket", "Socket", "socket 755"),
            ("/dev/null", "CharDevice", "character special file 666"),
            ("/tmp/block", "BlockDevice", "block special file 644"),
        ] {
            check_output(pod(path, kind), &[seen]);
        }
        for (path, kind) in [
            ("/tmp/absent", "Directory"),
            ("/tmp/file", "DirectoryOrCreate"),
            ("/tmp/dir", "File"),
            ("/tmp/absent/file", "FileOrCreate"),
            ("/tmp/file", "Socket"),
            ("/tmp/block", "CharDevice"),
        ] {
            let mut run = pod(path, kind).start();
            assert!(run.wait_for("FailedMount").contains(path));
            assert_eq!(run.interrupt().count("Started"), 0);
        }
    });
}

#[test]
fn the_machines_data_outlives_the_pod_however_it_was_mounted() {
    on_machine(|| {
        shell("mkdir -p /tmp/host/part; echo old >/tmp/host/part/old");
        let app = script("app", "echo whole >/whole/new; echo part >/scratch/part/new; echo more >>/file")
            .mount("host", "/whole", "")
            .mount("scratch", "/scratch", "mountPropagation: Bidirectional")
            .mount("host", "/scratch/part", "subPath: part")
            .mount("host", "/file", "subPath: part/old")
            .set("securityContext", "{privileged: true}");
        check_output(Pod::of(app).volume("host", VOLUME).volume("scratch", "emptyDir: {}"), &[]);
        assert_eq!(shell("cd /tmp/host; cat new part/new part/old"), "whole\npart\nold\nmore\n");
    });
}

#[test]
fn a_later_mount_on_the_machine_reaches_only_a_container_that_asks() {
    on_machine(|| {
        shell("mkdir -p /tmp/host/later");
        let app = script("app", "note app runs; await mounted; find /asks /private -type f")
            .mount("host", "/asks", "mountPropagation: HostToContainer")
            .mount("host", "/private", "");
        let run = Pod::of(app).volume("host", VOLUME).start();
        await_note("app runs");
        shell("mount -t tmpfs later /tmp/host/later; touch /tmp/host/later/file");
        note("mounted");
        assert_eq!(run.finish().assert_code(0).output("app"), ["/asks/later/file"]);
        shell("umount /tmp/host/later");
    });
}

#[test]
fn a_containers_mount_reaches_the_machine_only_if_bidirectional() {
    on_machine(|| {
        let app = script("app", "for d in /both/a /one/b; do mkdir $d; mount -t tmpfs made $d; touch $d/file; done")
            .mount("host", "/both", "mountPropagation: Bidirectional")
            .mount("host", "/one", "mountPropagation: HostToContainer")
            .set("securityContext", "{privileged: true}");
        check_output(Pod::of(app).volume("host", VOLUME), &[]);
        assert_eq!(shell("find /tmp/host -type f; umount /tmp/host/a"), "/tmp/host/a/file\n");
    });
}

#[test]
fn a_mount_in_an_empty_dir_reaches_another_container_and_goes_with_the_pod() {
    on_machine(|| {
        let mounter = script("mounter", "mkdir /v/made; mount -t tmpfs made /v/made; touch /v/made/file; note mounted")
            .mount("v", "/v", "mountPropagation: Bidirectional")
            .set("securityContext", "{privileged: true}");
        let app = script("app", "await mounted; ls /v/made").mount("v", "/v", "mountPropagation: HostToContainer");
        check_output(Pod::of(app).app(mounter).volume("v", "emptyDir: {}"), &["file"]);
    });
}

#[test]
fn read_only_covers_mounts_below_only_if_recursive() {
    on_machine(|| {
        shell("mkdir -p /tmp/host/below; mount -t tmpfs below /tmp/host/below");
        let app = script("app", "for d in /v/* /v/*/below; do if touch $d/new 2>/dev/null; then echo $d; fi; done")
            .mount("host", "/v/plain", "readOnly: true")
            .mount("host", "/v/enabled", "readOnly: true, recursiveReadOnly: Enabled")
            .mount("host", "/v/possible", "readOnly: true, recursiveReadOnly: IfPossible");
        check_output(Pod::of(app).volume("host", VOLUME), &["/v/plain/below"]);
        shell("umount /tmp/host/below");
    });
}
