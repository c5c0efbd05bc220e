//! The built-in image shows the host's programs, and nothing else of it.

use minke_runtime::HOST_IMAGE;
use minke_testbed::shell;
use serde_json::json;

use super::pods::{check, check_refused, simple, start_with, write};
use crate::harness::{on_machine, run};

fn on_host_image(script: &str) -> String {
    simple(script, json!({"image": HOST_IMAGE}))
}

#[test]
fn the_hosts_programs_are_read_only_nosuid_and_nodev_down_to_mounts_among_them() {
    on_machine(|| {
        shell("mount -t tmpfs tmpfs /usr/local; echo below >/usr/local/note");
        check(&on_host_image("cat /usr/local/note; try touch /usr/local/note"), &["below", "Read-only file system"]);
        let transcript = run(&on_host_image("cut -d ' ' -f 5,6 /proc/self/mountinfo"));
        shell("umount /usr/local");

        let mut mounts = transcript.assert_code(0).output("app");
        let own = ["/ ", "/proc", "/sys", "/dev", "/etc/hosts ", "/etc/hostname ", "/etc/resolv.conf "];
        mounts.retain(|mount| !own.iter().any(|start| mount.starts_with(start)));
        assert!(mounts.iter().any(|mount| mount.starts_with("/usr/local ")), "in:\n{transcript}");
        for mount in mounts {
            assert!(mount.contains(" ro,nosuid,nodev"), "{mount}");
        }
    });
}

#[test]
fn nothing_else_of_the_host_is_visible_and_what_a_container_writes_is_its_own() {
    on_machine(|| {
        for path in ["/etc/private", "/tmp/private", "/run/private", "/var/lib/private"] {
            write(path, "");
        }
        let script = r"ls / | grep -vxE 'usr|s?bin|lib(|32|64|x32)'; ls -A /etc | grep -vxE 'alternatives|ld.so.cache'
            find /root /run /tmp /var -type f; cut -d : -f 1 /etc/passwd
            touch /tmp/new /etc/new; echo new >>/etc/passwd";
        let top = ["dev", "etc", "proc", "root", "run", "sys", "tmp", "var"];
        let etc = ["group", "hostname", "hosts", "passwd", "resolv.conf"];
        for _ in 0..2 {
            check(&on_host_image(script), &[&top[..], &etc, &["root", "nobody"]].concat());
        }
    });
}

#[test]
fn a_flag_turns_it_off() {
    on_machine(|| check_refused(start_with(&["--no-host-image"], &on_host_image("id")), "is turned off"));
}
