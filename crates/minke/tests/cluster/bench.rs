//! `minke up` beside upstream's parts. `scripts/bench-up` runs it, and docs/performance.md has the method.

mod idle;
mod launch;
mod replicas;
mod traffic;
mod writes;

use std::process::Command;
use std::time::Duration;

use minke_testbed::{Kube, isolated_program};

use crate::harness::{Daemon, minke_under_test, wait_until};

/// Upstream's parts leave too much behind to be started twice on one machine.
const LAUNCH_MACHINES: usize = 3;

pub(crate) fn run(measures: &str) {
    for measure in measures.split_whitespace() {
        match measure {
            "launch" => (0..LAUNCH_MACHINES).for_each(|_| isolated_program(launch::measure)),
            "writes" => isolated_program(writes::measure),
            "replicas" => isolated_program(replicas::measure),
            "traffic" => isolated_program(traffic::measure),
            "idle" => isolated_program(idle::measure),
            _ => panic!("there is no measure {measure:?}"),
        }
    }
}

/// With no flag but its data directory. It is removed when dropped.
struct Minke {
    data: &'static str,
    daemon: Daemon,
}

impl Minke {
    fn launch() -> Self {
        let data = "/var/lib/bench";
        Self { data, daemon: Daemon::start("node", Command::new(minke_under_test()).args(["--data-dir", data, "up"])) }
    }

    fn client(&self) -> Kube {
        let path = format!("{}/admin.conf", self.data);
        poll(|| std::fs::exists(&path).unwrap());
        Kube::from_kubeconfig(path)
    }

    fn ready() -> (Self, Kube) {
        let minke = Self::launch();
        let (client, mut status) = (minke.client(), Command::new(minke_under_test()));
        status.arg("status");
        wait_until("minke to be up", || status.output().unwrap().status.success());
        (minke, client)
    }
}

impl Drop for Minke {
    fn drop(&mut self) {
        let _ = Command::new(minke_under_test()).args(["--data-dir", self.data, "reset", "--yes"]).output();
    }
}

/// It looks again after a fiftieth of the time so far, so it is late by 2% at most, and takes little from what it waits for.
fn poll(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < 3 * minke_testbed::patience(), "gave up waiting");
        std::thread::sleep(Duration::from_millis(1).max(began.elapsed() / 50));
    }
}

/// In milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3
}
