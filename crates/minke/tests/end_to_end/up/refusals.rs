//! What keeps a cluster from starting is named, in the foreground and with `--detach`.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use minke_testbed::shell;

use super::*;

#[track_caller]
fn assert_refused(flags: &str, code: i32, cause: &str) {
    for mode in ["up", "up --detach"] {
        let ended = command(&format!("{mode} {flags}"));
        ended.assert_code(code).assert_in_order(&[cause]);
        assert_eq!(ended.count("error:"), 1, "{ended}");
    }
}

#[test]
fn a_bad_flag_or_file_is_refused_before_anything_is_made() {
    isolated(|| {
        fs::write(
            "/tmp/config",
            "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: many",
        )
        .unwrap();
        for (flags, cause) in [
            ("--node-name a_b", "must be a DNS name"),
            ("--node-ip 0.0.0.0", "one address of this machine"),
            ("--tls-san a/b", "must be a DNS name or an address"),
            ("--pod-cidr 127.1.0.0/16", "loopback"),
            ("--service-cidr 10.0.0.0/8", "from /12"),
            ("--service-node-port-range 9-1", "the lower first"),
            ("--config /tmp/config", "/tmp/config:3:1: maxPods"),
            ("-- --max-pod=1", "did you mean --max-pods?"),
        ] {
            assert_refused(flags, 2, cause);
        }
        assert_eq!(shell(&format!("ls {DATA}")), "");
        assert_refused("--pod-cidr 10.1.0.0/16 --service-cidr 10.1.1.0/24", 1, "overlaps the Service range");
    });
}

#[test]
fn each_command_says_that_it_needs_root() {
    isolated(|| {
        for line in ["up", "up --detach", "down", "status", "reset", "kubeconfig", "backup file", "restore file"] {
            // Another user may have no way to the build's directory.
            let binary = fs::File::open(env!("CARGO_BIN_EXE_minke")).unwrap();
            let ended =
                Command::new("/proc/self/fd/0").args(line.split(' ')).stdin(binary).uid(65534).output().unwrap();
            let said = String::from_utf8_lossy(&ended.stderr);
            assert!(
                ended.status.code() == Some(1) && said.contains("needs root") && said.contains("sudo"),
                "{line}: {said}"
            );
        }
    });
}

#[test]
fn a_port_in_use_is_named() {
    isolated(|| {
        let (_api, _node) = (TcpListener::bind("0.0.0.0:6443").unwrap(), TcpListener::bind("0.0.0.0:10250").unwrap());
        assert_refused("", 1, "in use at 10.73.0.0:6443: stop the program that has it, or choose another with --port");
        command("reset --yes").assert_code(0);
        assert!(!exists(DATA) && !exists("/run/minke"));
        assert_refused("--port 7443", 1, "127.0.0.1:10250");
        assert_eq!(
            Cluster::up("--port 7443 -- --port 7250").node()["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"],
            7250
        );
    });
}

#[test]
fn a_machine_has_one_cluster_and_a_cluster_keeps_its_names() {
    with_image(|| {
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        assert_refused("", 1, "`minke up` is running already, as process");
        command("api --port 7443").assert_code(1).assert_in_order(&["another minke is using the cluster"]);
        drop(cluster);
        assert_refused("--data-dir /var/lib/other", 1, "the cluster in /var/lib/minke still has pods here");
        assert_refused("--node-name other", 1, "pods are bound to testbed");
        assert_refused("--service-cidr 10.97.0.0/16", 1, "Services are in 10.96.0.0/16");
        assert_eq!((Cluster::up("").exec("a", "echo alive"), notes("a")), ("alive".into(), "start".into()));
    });
}

#[test]
fn a_damaged_newer_or_missing_store_is_refused_and_left_as_it_is() {
    isolated(|| {
        drop(Cluster::up(""));
        let path = format!("{DATA}/store/store.db");
        let whole = fs::read(&path).unwrap();
        fs::remove_file(format!("{path}-wal")).unwrap();
        // SQLite keeps the application's own version at this place in its header.
        let newer = [&whole[..60], &99_u32.to_be_bytes(), &whole[64..]].concat();
        for (bytes, cause) in [(newer, "has format 99"), (vec![7; whole.len()], "is damaged")] {
            fs::write(&path, &bytes).unwrap();
            assert_refused("", 1, cause);
            assert!(fs::read(&path).unwrap() == bytes);
        }
        fs::remove_dir_all(format!("{DATA}/store")).unwrap();
        assert_refused("", 1, "the cluster's store is missing");
        command("down").assert_code(0);
        command("reset --yes").assert_code(0);
        Cluster::up("");
    });
}

#[test]
fn a_kernel_that_is_too_old_is_named_with_the_oldest_that_will_do() {
    isolated(|| {
        let mut up = Command::new("setarch");
        up.args(["--uname-2.6", env!("CARGO_BIN_EXE_minke"), "up"]);
        let cause = "Linux 5.12 or later to mount containers, and this is 2.6.";
        Run::of(up, b"").finish().assert_code(1).assert_in_order(&[cause]);
    });
}

#[test]
fn a_machine_on_which_pods_cannot_run_is_warned_of_and_gets_its_api() {
    isolated(|| {
        let warnings = |flags: &str| {
            let started = command(&format!("up --detach {flags}"));
            command(&format!("reset --yes {flags}")).assert_code(0);
            started.assert_code(0);
            Vec::from_iter(started.lines.into_iter().filter(|line| line.contains("pods will not run")))
        };
        assert_eq!(warnings(""), [""; 0]);
        let [warning] = &warnings("--data-dir /etc/minke")[..] else { panic!("there should be one") };
        assert!(warning.contains("is on overlayfs") && warning.contains("--data-dir /etc/minke doctor"), "{warning}");
        // Only v1 lets a test take a controller away.
        if exists("/sys/fs/cgroup/devices") {
            shell("umount /sys/fs/cgroup/devices");
            assert!(warnings("").concat().contains("no devices controller"));
        }
    });
}
