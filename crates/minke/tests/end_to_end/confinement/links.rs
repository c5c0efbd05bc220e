//! Symbolic links in an image or a volume never lead minke out of the container's root.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use minke_runtime::HOST_IMAGE;
use minke_testbed::{Image, Layer, shell};
use serde_json::{Value, json};

use super::pods::{
    app, check, check_output, check_refused, container, entries, manifest, merged, simple, with_image, write,
};
use crate::harness::{Run, on_machine};

/// Runs `body` on a machine whose `/tmp/host` is what the links aim at, and fails if that has changed.
fn beside_host_files(body: impl FnOnce()) {
    const PASSWD: &str = "ghost:x:4242:4242::/:/bin/sh\n";
    on_machine(|| {
        write("/tmp/host/passwd", PASSWD);
        body();
        assert_eq!(entries("/tmp/host"), ["passwd"]);
        assert_eq!(fs::read_to_string("/tmp/host/passwd").unwrap(), PASSWD);
    });
}

fn image_with_link(path: &str, target: &str) -> Image {
    Image::busybox().layer(Layer::new().symlink(path, target))
}

fn empty_dirs() -> Value {
    json!({"volumes": [{"name": "outer", "emptyDir": {}}, {"name": "inner", "emptyDir": {}}]})
}

#[test]
fn a_mount_target_or_working_directory_behind_an_images_link_stays_in_the_root() {
    beside_host_files(|| {
        for target in ["/tmp/host", "../../../../../../../../tmp/host"] {
            let fields =
                json!({"workingDir": "/link/work", "volumeMounts": [{"name": "inner", "mountPath": "/link/volume"}]});
            let fields = merged(with_image(&image_with_link("link", target)), fields);
            let script = "pwd -P; ls /tmp/host; grep -c ' /tmp/host/volume ' /proc/self/mountinfo";
            check(&manifest(empty_dirs(), &[app(script, fields)]), &["/tmp/host/work", "volume", "work", "1"]);
        }
    });
}

#[test]
fn a_mount_target_behind_a_volumes_link_stays_in_the_root_and_a_sub_path_is_refused() {
    beside_host_files(|| {
        let outer = json!({"name": "outer", "mountPath": "/outer"});
        let init = container("first", "ln -s /tmp/host /outer/link", json!({"volumeMounts": [outer]}));
        let mounting = |mount: Value| {
            let fields = merged(empty_dirs(), json!({"initContainers": [init]}));
            manifest(fields, &[app("ls /tmp/host", json!({"volumeMounts": [outer, mount]}))])
        };
        check(&mounting(json!({"name": "inner", "mountPath": "/outer/link/volume"})), &["volume"]);
        check_refused(
            Run::start(&mounting(json!({"name": "outer", "mountPath": "/in", "subPath": "link"}))),
            "subPath",
        );
    });
}

#[test]
fn files_that_minke_reads_or_replaces_in_an_image_are_never_the_hosts() {
    beside_host_files(|| {
        let hosts = with_image(&image_with_link("etc/hosts", "/tmp/host/passwd"));
        check(&simple("echo more >>/etc/hosts; head -c 12 /tmp/host/passwd", hosts), &["# Kubernetes"]);
        let volume = image_with_link("data", "/tmp/host").config("Volumes", json!({"/data": {}}));
        check(&simple("touch /data/new; ls /data/", with_image(&volume)), &["new"]);
        let accounts = image_with_link("etc/passwd", "/tmp/host/passwd").config("User", "ghost");
        check_refused(Run::start(&simple("id", with_image(&accounts))), "no user \"ghost\"");
    });
}

#[test]
fn a_link_in_place_of_a_kernel_filesystem_stops_the_container() {
    beside_host_files(|| {
        for (path, cause) in [("proc", "mounting /proc"), ("sys", "mounting /sys"), ("dev", "/dev/null")] {
            check_refused(Run::start(&simple("id", with_image(&image_with_link(path, "/tmp/host")))), cause);
        }
    });
}

#[test]
fn a_dev_null_that_is_not_the_device_stops_the_container() {
    beside_host_files(|| {
        write("/tmp/with-file/null", "");
        fs::create_dir("/tmp/with-link").unwrap();
        symlink("/tmp/host/passwd", "/tmp/with-link/null").unwrap();
        for directory in ["/tmp/with-file", "/tmp/with-link"] {
            let volumes = json!({"volumes": [{"name": "dev", "hostPath": {"path": directory}}]});
            // With an input of its own the container needs /dev/null only to mask paths with.
            for stdin in [false, true] {
                let fields = json!({"stdin": stdin, "volumeMounts": [{"name": "dev", "mountPath": "/dev"}]});
                check_refused(Run::start(&manifest(volumes.clone(), &[app("id", fields)])), "/dev/null");
            }
        }
    });
}

#[test]
fn a_working_directory_through_proc_stops_the_container() {
    beside_host_files(|| {
        let linked = with_image(&image_with_link("link", "/proc/1/root/tmp/host"));
        let descriptors = (3..12).map(|fd| format!("/proc/self/fd/{fd}"));
        for directory in descriptors.chain(["/link".to_owned()]) {
            let fields = merged(linked.clone(), json!({"workingDir": directory}));
            let pod = manifest(json!({"hostPID": true}), &[app("touch here", fields)]);
            check_refused(Run::start(&pod), "working directory");
        }
    });
}

#[test]
fn minkes_program_cannot_be_changed_through_proc() {
    on_machine(|| {
        fs::copy(env!("CARGO_BIN_EXE_minke"), "/tmp/minke").unwrap();
        let describe = || shell("stat -c '%a %s %Y' /tmp/minke");
        let before = describe();
        // It is minke that this container executes, and that then waits for a manifest.
        let decoy = json!({
            "name": "decoy", "image": HOST_IMAGE, "command": ["/proc/self/exe", "run", "-"],
            "stdin": true, "restartPolicy": "Always",
        });
        // A running program's content is safe anyway. Its mode shows whether it would be afterwards.
        let script = "decoy=$(grep -l '^/proc/self/exe' /proc/[0-9]*/cmdline)
            for exe in ${decoy%cmdline}exe /proc/1/exe; do
                try chmod 777 $exe; tee -a $exe </dev/null >/dev/null 2>&1 || echo shut
            done";
        let tracer = app(script, json!({"securityContext": {"capabilities": {"add": ["SYS_PTRACE"]}}}));
        let pod = manifest(json!({"shareProcessNamespace": true, "initContainers": [decoy]}), &[tracer]);
        let mut command = Command::new("/tmp/minke");
        command.args(["run", "-"]);
        let transcript = Run::of(command, pod.as_bytes()).finish();
        check_output(&transcript, &["Read-only file system", "shut"].repeat(2));
        assert_eq!(describe(), before);
    });
}
