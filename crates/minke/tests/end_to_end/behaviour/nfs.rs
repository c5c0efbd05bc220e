//! `nfs` volumes. Many kernels have no client, so a script stands in for `mount`, and binds a folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Run, minke, on_machine, pod};

const MOUNT: &str = r#"#!/bin/sh
printf '%s|' "$@" >/tmp/arguments
case $* in *silent:*) exec sleep inf ;; *refusing:*) echo access denied >&2; exit 32 ;; esac
shift $(($# - 1))
exec /bin/mount --bind /tmp/share "$1"
"#;

fn start(source: &str) -> Run {
    fs::create_dir_all("/tmp/bin").and_then(|()| fs::create_dir_all("/tmp/share")).unwrap();
    fs::write("/tmp/bin/mount", MOUNT).unwrap();
    fs::set_permissions("/tmp/bin/mount", fs::Permissions::from_mode(0o755)).unwrap();
    fs::write("/tmp/share/file", "shared\n").unwrap();
    let spec = format!(
        "restartPolicy: Never\nvolumes: [{{name: v, nfs: {source}}}]\n\
         containers: [{{name: app, image: BUSYBOX, command: [cat, /v/file], volumeMounts: [{{name: v, mountPath: /v}}]}}]"
    );
    let mut command = minke(&["run", "-"]);
    command.env("PATH", "/tmp/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    Run::of(command, pod("test", &spec).as_bytes())
}

#[test]
fn a_share_is_mounted_by_the_machines_program_and_left_as_it_was() {
    on_machine(|| {
        let transcript = start("{server: nas, path: '/a b;$(c)', readOnly: true}").finish();
        assert_eq!(transcript.assert_code(0).output("app"), ["shared"]);
        let arguments = fs::read_to_string("/tmp/arguments").unwrap();
        assert!(arguments.starts_with("-t|nfs|-o|ro|nas:/a b;$(c)|/"), "{arguments}");
        assert!(arguments.ends_with("/volumes/kubernetes.io~nfs/v|") && fs::exists("/tmp/share/file").unwrap());

        let mut refused = start("{server: refusing, path: /}");
        refused.wait_for("cannot mount the NFS share refusing:/: mount failed: exit status 32: access denied");
        refused.interrupt();

        let silent = start("{server: silent, path: /}");
        minke_testbed::wait_until("mount to be called", || {
            fs::read_to_string("/tmp/arguments").unwrap().contains("silent")
        });
        silent.interrupt();
    });
}
