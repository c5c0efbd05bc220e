//! Who a container is, and what it may do.

use std::process::Command;

use minke_testbed::{Image, Layer, shell};
use rustix::process::getpid;
use serde_json::{Value, json};

use super::inspection::{self, inspectable};
use super::pods::{app, check, check_output, check_refused, manifest, merged, simple, start_with, with_image, write};
use super::processes::status;
use crate::harness::{Run, on_machine, run};

fn secured(script: &str, context: Value) -> String {
    simple(script, json!({"securityContext": context}))
}

#[test]
fn capabilities_are_the_default_ones_unless_the_pod_chooses() {
    on_machine(|| {
        let all = u64::from_str_radix(&status(getpid(), "CapPrm").unwrap(), 16).unwrap();
        let (default, bind_service, net_admin, net_raw) = (0xa804_25fb, 1 << 10, 1 << 12, 1 << 13);
        let swapped = default & !net_raw | net_admin;
        for (context, held, bounding) in [
            (json!({}), default, default),
            (json!({"capabilities": {"add": ["NET_ADMIN"], "drop": ["NET_RAW"]}}), swapped, swapped),
            (json!({"capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}}), bind_service, bind_service),
            (json!({"runAsUser": 1000}), 0, default),
            (json!({"runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}), 0, default),
            (json!({"privileged": true}), all, all),
        ] {
            // Inheritable, permitted, effective, bounding and ambient.
            let sets = [0, held, held, bounding, 0].map(|set| format!("{set:016x}"));
            check(&secured("grep ^Cap /proc/1/status | cut -f 2", context), &sets.each_ref().map(String::as_str));
        }
    });
}

#[test]
fn the_default_seccomp_profile_applies_when_asked_for_and_follows_the_capabilities() {
    on_machine(|| {
        let inherited: u32 = status(getpid(), "Seccomp_filters").unwrap().parse().unwrap();
        let (none, one) = (inherited.to_string(), (inherited + 1).to_string());
        let count = "grep ^Seccomp_filters /proc/self/status | cut -f 2";
        let script = format!("{count}; try unshare -U true");
        let profile = json!({"type": "RuntimeDefault"});
        check(&secured(count, json!({})), &[&none]);
        check(&secured(&script, json!({"seccompProfile": profile})), &[&one, "Operation not permitted"]);
        let admin = json!({"seccompProfile": profile, "capabilities": {"add": ["SYS_ADMIN"]}});
        check(&secured(&format!("{count}; try unshare -u true"), admin), &[&one, "ok"]);
    });
}

#[test]
fn a_localhost_seccomp_profile_applies_and_one_that_cannot_be_read_stops_the_container() {
    on_machine(|| {
        let rule = json!({"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 28});
        let profile = json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}).to_string();
        write("/var/lib/minke/seccomp/team/full.json", &profile);
        write("/tmp/profiles/elsewhere.json", &profile);
        write("/var/lib/minke/seccomp/broken.json", &profile[..30]);
        let using = |file: &str| {
            let context = json!({"seccompProfile": {"type": "Localhost", "localhostProfile": file}});
            secured("try mkdir /tmp/d; try touch /tmp/f", context)
        };
        let expected = ["No space left on device", "ok"];
        check(&using("team/full.json"), &expected);
        check_output(&start_with(&["--seccomp-dir", "/tmp/profiles"], &using("elsewhere.json")).finish(), &expected);
        for file in ["missing.json", "broken.json"] {
            check_refused(Run::start(&using(file)), &format!("seccomp profile /var/lib/minke/seccomp/{file}"));
        }
    });
}

#[test]
fn run_as_non_root_refuses_whatever_might_be_root() {
    on_machine(|| {
        let as_user = |user: &str| {
            let image = with_image(&Image::busybox().config("User", user));
            manifest(json!({"securityContext": {"runAsNonRoot": true}}), &[app("id -u", image)])
        };
        check(&as_user("1000"), &["1000"]);
        check_refused(Run::start(&as_user("")), "image will run as root");
        check_refused(Run::start(&as_user("0:1000")), "image will run as root");
        check_refused(Run::start(&as_user("app")), "non-numeric user (app)");
    });
}

#[test]
fn users_and_groups_come_from_the_container_then_the_pod_then_the_image() {
    on_machine(|| {
        let script = "echo $(id -u):$(id -g) $(grep ^Groups /proc/self/status | cut -f 2) $HOME";
        let strict = json!({"runAsUser": 1000, "supplementalGroups": [7], "supplementalGroupsPolicy": "Strict"});
        for (of_pod, of_container, expected) in [
            (json!({}), json!({}), "0:0 0 /root"),
            (json!({"runAsUser": 1000}), json!({}), "1000:1000 1000 2000 /home/app"),
            (json!({"runAsUser": 1000, "runAsGroup": 5}), json!({"runAsUser": 4242}), "4242:5 5 /"),
            (json!({"fsGroup": 8, "supplementalGroups": [7]}), json!({"runAsUser": 4242}), "4242:0 0 7 8 /"),
            (strict, json!({}), "1000:1000 7 1000 /home/app"),
        ] {
            let container = app(script, json!({"securityContext": of_container}));
            check(&manifest(json!({"securityContext": of_pod}), &[container]), &[expected]);
        }
    });
}

#[test]
fn a_read_only_root_leaves_only_volumes_and_shared_memory_writable() {
    on_machine(|| {
        let fields = json!({
            "securityContext": {"readOnlyRootFilesystem": true},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        let script = "for file in /tmp/f /etc/resolv.conf /etc/hostname /data/f /dev/shm/f; do try touch $file; done";
        let pod = manifest(json!({"volumes": [{"name": "data", "emptyDir": {}}]}), &[app(script, fields)]);
        let refused = "Read-only file system";
        check(&pod, &[refused, refused, refused, "ok", "ok"]);
    });
}

#[test]
fn setuid_programs_and_file_capabilities_work_unless_escalation_is_forbidden() {
    on_machine(|| {
        let busybox = shell("command -v busybox");
        let busybox = std::fs::read(busybox.trim()).unwrap();
        // Revision 2 with the effective flag, then the permitted set: CAP_NET_RAW.
        let net_raw = [0x0200_0001_u32, 1 << 13, 0, 0, 0].map(u32::to_le_bytes).concat();
        let mut programs = Layer::new().dir("setuid").file("setuid/ping", &busybox).mode(0o4755);
        programs = programs.dir("capable").file("capable/grep", &busybox).mode(0o755);
        let image = with_image(&Image::busybox().layer(programs.xattr("security.capability", net_raw)));
        // Of busybox's commands, ping keeps what setuid gives it. The sysctl leaves it no other way to a socket.
        let script = "/setuid/ping -c 1 127.0.0.1 >/dev/null 2>&1 && echo root || echo user
            /capable/grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | cut -f 2";
        let of_pod = json!({"runAsUser": 1000, "sysctls": [{"name": "net.ipv4.ping_group_range", "value": "1 0"}]});
        for (allowed, expected) in
            [(true, ["root", "0000000000002000", "0"]), (false, ["user", "0000000000000000", "1"])]
        {
            let fields = merged(image.clone(), json!({"securityContext": {"allowPrivilegeEscalation": allowed}}));
            check(&manifest(json!({"securityContext": of_pod}), &[app(script, fields)]), &expected);
        }
    });
}

#[test]
fn a_device_can_be_made_but_only_a_privileged_container_can_open_it() {
    on_machine(|| {
        let script = "try mknod /dev/made c 60 1; for node in /dev/made /char /block; do try cat $node; done
            mknod /dev/zeros c 1 5; try head -c 1 /dev/zeros";
        // No driver has those numbers, so the second is what passing the rules looks like.
        for (fields, cause) in
            [(json!({}), "Operation not permitted"), (inspection::privileged(), "No such device or address")]
        {
            check(&simple(script, inspectable(fields)), &["ok", cause, cause, cause, "ok"]);
        }
    });
}

#[test]
fn the_kernels_files_are_masked_or_read_only() {
    on_machine(|| {
        let script = "cat /proc/interrupts /proc/keys /proc/timer_list 2>/dev/null | wc -c; ls /sys/firmware | wc -l
            try sysctl -w net.ipv4.tcp_fin_timeout=31; try touch /sys/class/net/lo/mtu; try mkdir /sys/fs/cgroup/d";
        let refused = "Read-only file system";
        check(&simple(script, json!({})), &["0", "0", refused, refused, refused]);
    });
}

#[test]
fn a_hook_and_a_probe_are_confined_exactly_as_their_container_is() {
    on_machine(|| {
        let inspect = |name: &str| {
            let file = format!("/dev/shm/{name}");
            format!("(sh /inspect; cat /proc/self/cgroup) >{file}.new; mv {file}.new {file}")
        };
        let handler = |name| json!({"exec": {"command": ["sh", "-c", inspect(name)]}});
        let handlers = json!({
            "lifecycle": {"postStart": handler("hook")},
            "startupProbe": merged(handler("probe"), json!({"timeoutSeconds": 600})),
        });
        let script = format!(
            "{}; cd /dev/shm; until [ -e probe ]; do sleep 0.05; done
            grep -c ^namespace own; diff own hook; diff own probe",
            inspect("own")
        );
        for fields in [inspection::restricted(), inspection::with_added_capabilities(), inspection::privileged()] {
            check(&simple(&script, inspectable(merged(fields, handlers.clone()))), &["7"]);
        }
    });
}

#[test]
fn an_unprivileged_user_can_reopen_its_output() {
    on_machine(|| {
        let command = ["sh", "-c", "echo a >/dev/stdout; echo b >/proc/1/fd/1; echo c >/dev/stderr; cat /dev/stdin"];
        let transcript = run(&simple("", merged(inspection::restricted(), json!({"command": command}))));
        let mut lines = transcript.assert_code(0).output("app");
        lines.sort_unstable();
        assert_eq!(lines, ["a", "b", "c"]);
    });
}

#[test]
fn nothing_of_minkes_own_surroundings_reaches_a_container() {
    on_machine(|| {
        let mut command = Command::new("sh");
        let odd_start = r#"exec 7</tmp 8>/tmp/log; umask 077; trap '' HUP QUIT USR1; exec "$0" run -"#;
        command.args(["-c", odd_start, env!("CARGO_BIN_EXE_minke")]).env("TOKEN", "secret");
        let script = r"ls /proc/1/fd; tr '\0' '\n' </proc/1/environ | sort; umask
            grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -f 2
            try cat /etc/hosts /etc/hostname /etc/resolv.conf; try ls /made/here";
        let fields = json!({"workingDir": "/made/here", "securityContext": {"runAsUser": 1000}});
        let transcript = Run::of(command, simple(script, fields).as_bytes()).finish();
        let none = "0000000000000000";
        let expected = ["0", "1", "2", "HOME=/home/app", "HOSTNAME=test", "PATH=/bin", "0022", none, none, "ok", "ok"];
        check_output(&transcript, &expected);
    });
}
