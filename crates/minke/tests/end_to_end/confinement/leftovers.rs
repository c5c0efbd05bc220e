//! A run that ends, in whatever way, leaves nothing behind, and runs do not disturb each other.

use std::collections::BTreeSet;
use std::io::Read;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use minke_testbed::{Snapshot, patience, scaled, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::pods::{WAIT, app, container, entries, manifest, merged, named, simple, write};
use super::processes::{status, the_run};
use crate::harness::{Run, on_machine, run};

/// From when a run begins to occupy the machine until, on an idle one, well after its containers have started.
const MOMENTS_MICROS: [u64; 14] =
    [0, 500, 1000, 2000, 3000, 4500, 6000, 8000, 11_000, 15_000, 22_000, 35_000, 60_000, 120_000];

/// A pod that takes some of everything: an address, a host port, a reaper, and mounts of each kind.
pub(super) fn demanding(script: &str, fields: Value) -> String {
    write("/tmp/host/sub/precious", "data");
    let volumes = json!([
        {"name": "host", "hostPath": {"path": "/tmp/host"}},
        {"name": "secret", "secret": {"secretName": "key"}},
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        {"name": "disk", "emptyDir": {}},
    ]);
    let own = json!({
        "ports": [{"containerPort": 80, "hostPort": 8080}],
        "volumeMounts": [
            {"name": "host", "mountPath": "/host"},
            {"name": "host", "mountPath": "/sub", "subPath": "sub"},
            {"name": "secret", "mountPath": "/secret"},
            {"name": "secret", "mountPath": "/key", "subPath": "key"},
            {"name": "memory", "mountPath": "/memory"},
            {"name": "disk", "mountPath": "/disk"},
        ],
    });
    let init = container("first", "", json!({}));
    let spec = json!({"shareProcessNamespace": true, "volumes": volumes, "initContainers": [init]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "k"}});
    format!("{}---\n{secret}\n", manifest(spec, &[app(script, merged(own, fields))]))
}

/// After a [`demanding`] pod: the machine is as it was, no run has a directory, and the host's data is whole.
#[track_caller]
pub(super) fn assert_tidy(before: &Snapshot) {
    before.assert_unchanged();
    assert_eq!([entries("/run/minke/runs"), entries("/var/lib/minke/runs")].concat(), [""; 0]);
    assert_eq!(std::fs::read_to_string("/tmp/host/sub/precious").unwrap(), "data");
}

/// Starts a [`demanding`] pod again and again, and hands each run over at a later moment of its start.
pub(super) fn at_each_moment(mut end: impl FnMut(Run)) {
    for micros in MOMENTS_MICROS {
        let run = Run::start(&demanding(WAIT, json!({})));
        // It catches Ctrl-C before it makes anything. A pause between looks would miss the first moments.
        let (pid, began) = (the_run(), Instant::now());
        let interrupt = 1 << (Signal::INT.as_raw() - 1);
        while u64::from_str_radix(&status(pid, "SigCgt").unwrap(), 16).unwrap() & interrupt == 0 {
            assert!(began.elapsed() < patience(), "minke does not catch Ctrl-C");
            std::thread::yield_now();
        }
        std::thread::sleep(scaled(Duration::from_micros(micros)));
        println!("after {micros} microseconds");
        end(run);
    }
}

/// A pod that greets whoever connects to it.
pub(super) struct Server {
    run: Run,
    address: String,
}

impl Server {
    pub(super) fn start() -> Self {
        let mut run = Run::start(&simple(&format!("nc -ll -p 80 -e echo hello & hostname -i; {WAIT}"), json!({})));
        let address = run.wait_for("app | ").replace("app | ", "");
        run.wait_for("| waiting");
        wait_until("the pod to listen", || TcpStream::connect((address.as_str(), 80)).is_ok());
        Self { run, address }
    }

    /// It still answers, and then stops as it should.
    #[track_caller]
    pub(super) fn assert_undisturbed(self) {
        let (mut connection, mut greeting) = (TcpStream::connect((self.address.as_str(), 80)).unwrap(), String::new());
        connection.set_read_timeout(Some(patience())).unwrap();
        connection.read_to_string(&mut greeting).unwrap();
        assert_eq!(greeting, "hello\n");
        self.run.interrupt().assert_code(0);
    }
}

#[test]
fn nothing_is_left_after_a_success_a_failure_or_a_container_that_cannot_start() {
    on_machine(|| {
        let before = Snapshot::take();
        let messy = "setsid sleep 1000 & mkdir -p /disk/a/b /memory/c; chmod 0 /disk/a; ln -s /tmp/host /disk/link";
        for (script, fields, code) in
            [(messy, json!({}), 0), ("exit 3", json!({}), 3), ("", json!({"command": ["missing"]}), 128)]
        {
            run(&demanding(script, fields)).assert_code(code);
            assert_tidy(&before);
        }
    });
}

#[test]
fn host_data_that_a_container_has_mounted_into_its_own_volume_is_not_removed_with_it() {
    on_machine(|| {
        let before = Snapshot::take();
        let mounts = json!([
            {"name": "host", "mountPath": "/host"},
            {"name": "disk", "mountPath": "/disk", "mountPropagation": "Bidirectional"},
        ]);
        let fields = json!({"securityContext": {"privileged": true}, "volumeMounts": mounts});
        run(&demanding("mkdir /disk/in && mount --bind /host /disk/in", fields)).assert_code(0);
        assert_tidy(&before);
    });
}

#[test]
fn nothing_is_left_after_ctrl_c_at_any_moment() {
    on_machine(|| {
        let before = Snapshot::take();
        at_each_moment(|run| {
            let transcript = run.interrupt();
            assert!(
                transcript.code.is_some() && transcript.count("error") + transcript.count("warning") == 0,
                "{transcript}"
            );
            assert_tidy(&before);
        });
    });
}

#[test]
fn nothing_is_left_after_a_third_ctrl_c_kills_a_pod_that_will_not_stop() {
    on_machine(|| {
        let before = Snapshot::take();
        let mut run = Run::start(&demanding("trap '' TERM; echo waiting; sleep 1000", json!({})));
        for cue in ["| waiting", "stopping; press", "stopping within"] {
            run.wait_for(cue);
            run.signal(Signal::INT);
        }
        run.finish().assert_code(137);
        assert_tidy(&before);
    });
}

#[test]
fn runs_of_the_same_pod_come_and_go_beside_each_other() {
    on_machine(|| {
        let (first, second) = (Server::start(), Server::start());
        assert_ne!(first.address, second.address);
        let brief: Vec<_> = (0..6).map(|_| Run::start(&simple("echo done", json!({})))).collect();
        for run in brief {
            assert_eq!(run.finish().assert_code(0).output("app"), ["done"]);
        }
        first.assert_undisturbed();
        second.assert_undisturbed();
    });
}

#[test]
fn fifty_pods_run_at_once_each_with_its_own_address() {
    on_machine(|| {
        let script = "hostname -i; trap 'exit 0' TERM; echo waiting; sleep 1000 & wait";
        let pods: String = (0..50).map(|n| named(&format!("p{n}"), json!({}), &[app(script, json!({}))])).collect();
        let mut run = Run::start(&pods);
        (0..50).for_each(|_| drop(run.wait_for("| waiting")));
        let transcript = run.interrupt();
        let addresses: BTreeSet<_> = (0..50).map(|n| transcript.output(&format!("p{n}/app"))[0]).collect();
        assert_eq!((addresses.len(), transcript.assert_code(0).count("Succeeded")), (50, 50));
    });
}
