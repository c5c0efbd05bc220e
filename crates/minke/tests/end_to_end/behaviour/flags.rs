//! Each flag of `minke run` has its effect.

use std::fs;
use std::time::{Duration, Instant};

use minke_testbed::{Image, shell};

use super::journal::{await_note, note};
use super::pods::{Pod, script};
use crate::harness::{Run, minke, on_machine};

fn start(flags: &[&str], pod: &Pod) -> Run {
    Run::of(minke(&[&["run", "-"], flags].concat()), pod.to_string().as_bytes())
}

#[test]
fn data_dir_holds_the_images_and_what_containers_write() {
    on_machine(|| {
        // Each of these means something in a list of mount options.
        const DIRECTORY: &str = "/tmp/a b,c:d";
        let mut import = minke(&["image", "import", "-"]);
        import.env("MINKE_DATA_DIR", DIRECTORY);
        Run::of(import, &Image::busybox().oci_archive("example.test/elsewhere:1")).finish().assert_code(0);
        let app = script("app", "touch /written /v/written; note app wrote; await done")
            .set("image", "example.test/elsewhere:1")
            .set("imagePullPolicy", "Never")
            .mount("v", "/v", "");
        let pod = Pod::of(app).volume("v", "emptyDir: {}");

        let mut by_default = start(&[], &pod);
        by_default.wait_for("ErrImageNeverPull");
        by_default.interrupt();

        let written = || shell(&format!("find '{DIRECTORY}' -name written")).lines().count();
        let run = start(&["--data-dir", DIRECTORY], &pod);
        await_note("app wrote");
        assert_eq!(written(), 2);
        note("done");
        run.finish().assert_code(0);
        assert_eq!(written(), 0);
    });
}

#[test]
fn a_data_dir_that_cannot_be_made_is_named() {
    on_machine(|| {
        let run = start(&["--data-dir", "/etc/hosts/below"], &Pod::of(script("app", "true")));
        run.finish().assert_code(1).assert_in_order(&["/etc/hosts/below"]);
    });
}

#[test]
fn no_host_image_turns_the_built_in_image_off() {
    on_machine(|| {
        for policy in ["Always", "Never"] {
            let app = script("app", "true").set("image", "minke.invalid/host").set("imagePullPolicy", policy);
            let mut run = start(&["--no-host-image"], &Pod::of(app));
            let line = run.wait_for("app * ErrImage");
            assert!(line.contains("minke.invalid/host") && line.contains("leave out --no-host-image"), "{line}");
            assert_eq!(run.interrupt().count("Started"), 0);
        }
    });
}

#[test]
fn pod_cidr_is_where_addresses_come_from() {
    on_machine(|| {
        let run = start(&["--pod-cidr", "10.9.8.0/24"], &Pod::of(script("app", "ip -4 -o address show eth0")));
        run.finish().assert_code(0).assert_in_order(&["inet 10.9.8."]);
    });
}

#[test]
fn a_pod_cidr_that_touches_reserved_addresses_is_refused() {
    for (range, cause) in [
        ("127.0.0.0/8", "loopback"),
        ("127.9.0.0/16", "loopback"),
        ("96.0.0.0/3", "loopback"),
        ("0.1.0.0/16", "0.0.0.0/8"),
        ("0.0.0.0/0", "0.0.0.0/8"),
        ("169.254.7.0/24", "link-local"),
        ("239.1.0.0/16", "multicast"),
        ("fd00::/64", "IPv4 range"),
    ] {
        let run = Run::of(minke(&["run", "-", "--pod-cidr", range]), b"");
        run.finish().assert_code(2).assert_in_order(&[cause]);
    }
}

#[test]
fn pod_max_pids_limits_a_pods_processes() {
    on_machine(|| {
        let pod = Pod::of(script("app", "for i in $(seq 30); do sleep 3600 & done"));
        pod.run().assert_code(0);
        start(&["--pod-max-pids", "20"], &pod).finish().assert_code(2).assert_in_order(&["can't fork"]);
    });
}

#[test]
fn an_unsafe_sysctl_is_refused_unless_it_is_allowed() {
    on_machine(|| {
        let pod = Pod::of(script("app", "cat /proc/sys/net/core/somaxconn"))
            .set("securityContext", "{sysctls: [{name: net.core.somaxconn, value: '77'}]}");
        pod.run().assert_code(1).assert_in_order(&["Failed: SysctlForbidden"]);
        let allowed = start(&["--allowed-unsafe-sysctls", "kernel.msgmax,net.core.*"], &pod).finish();
        assert_eq!(allowed.assert_code(0).output("app"), ["77"]);
    });
}

#[test]
fn seccomp_dir_is_where_localhost_profiles_are() {
    on_machine(|| {
        let rule = r#"{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}"#;
        fs::write("/tmp/flat.json", format!(r#"{{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{rule}]}}"#)).unwrap();
        let pod = Pod::of(script("app", "mkdir /new"))
            .set("securityContext", "{seccompProfile: {type: Localhost, localhostProfile: flat.json}}");
        start(&["--seccomp-dir", "/tmp"], &pod).finish().assert_code(1).assert_in_order(&["Operation not permitted"]);

        let mut by_default = pod.start();
        by_default.wait_for("/var/lib/minke/seccomp/flat.json");
        assert_eq!(by_default.interrupt().count("Started"), 0);
    });
}

#[test]
fn sidecar_head_start_is_how_long_the_next_container_waits() {
    on_machine(|| {
        let sidecar = script("side", "serve side");
        let pod = Pod::of(script("app", "await side serves")).sidecar(sidecar);
        let began = Instant::now();
        start(&["--sidecar-head-start", "1500"], &pod).finish().assert_code(0);
        assert!(began.elapsed() >= Duration::from_millis(1500));
    });
}
