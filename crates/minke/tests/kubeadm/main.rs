//! Real kubeadm on two throwaway hosts, where `/usr/bin/kubelet` is a link to minke. `scripts/test-kubeadm` runs it.
//!
//! This machine is the network between the two. A `host` runs scripts, `cluster` is the two together, and `steps`
//! and `volume` are what is done to it.

#![allow(clippy::panic, clippy::unwrap_used, reason = "a step fails by panicking")]

mod cluster;
mod host;
mod steps;
mod volume;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};
use std::{env, thread};

use minke_testbed::{isolated_program, scaled};

use crate::cluster::Cluster;

type Step = (&'static str, fn(&Cluster));

const STEPS: &[Step] = &[
    ("two hosts get their runtimes, and a link from kubelet to minke", Cluster::furnish),
    ("kubeadm init", steps::init),
    ("kubeadm join, with a bootstrap token", steps::join),
    ("a privileged DaemonSet installs the CNI", steps::install_the_network),
    ("kubectl logs and exec, over certificates from the cluster", steps::use_logs_and_exec),
    ("a Service reaches pods on both hosts, from both", steps::reach_a_service),
    ("certificates rotate, with no restart", steps::outlive_certificates),
    ("kubeadm upgrade replaces a static pod", steps::upgrade_a_static_pod),
    ("a host is cut off, its pods go on, and the cluster heals", steps::cut_a_host_off),
    ("a force-deleted pod's volume moves, once its host has unmounted it", volume::move_from_a_live_host),
    ("it also moves from a host that is cut off, which unmounts it later", volume::move_from_a_lost_host),
    ("kubeadm reset, and join again", steps::reset_and_join_again),
    ("kubeadm reset leaves no pod, mount or file", steps::reset_both),
];

/// Longer than a certificate's life.
const PATIENCE: Duration = Duration::from_secs(240);

fn main() {
    match &env::args().collect::<Vec<_>>()[..] {
        [_, role, ..] if role == volume::ROLE => volume::drive(),
        _ if env::var_os("MINKE_TEST_KUBEADM_IMAGES").is_none() => println!("skipped: scripts/test-kubeadm runs this"),
        [_, role, name] if role == host::ROLE => host::serve(name),
        _ => isolated_program(run),
    }
}

fn run() {
    let cluster = Cluster::of_bare_hosts();
    for (title, step) in STEPS {
        let start = Instant::now();
        if let Err(failure) = catch_unwind(AssertUnwindSafe(|| step(&cluster))) {
            println!("FAILED  {title}");
            explain(&cluster);
            resume_unwind(failure);
        }
        println!("ok {:>4}s  {title}", start.elapsed().as_secs());
    }
}

fn explain(cluster: &Cluster) {
    let state =
        "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl --request-timeout 10s get nodes,pods,csr -A -o wide";
    println!("{}", cluster.one.attempt(state).unwrap_or_else(|error| error));
    for (host, unit) in cluster.hosts().into_iter().flat_map(|host| [(host, "kubelet"), (host, "runtime")]) {
        let log = host.log(unit);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].iter().for_each(|line| println!("  {} {unit}: {line:.300}", host.name));
    }
    if env::var_os("MINKE_TEST_KEEP").is_some() {
        println!("The hosts stay until Ctrl-C. To enter one: sudo nsenter -a -t $(pgrep -nf 'kubeadm-.* host one$')");
        loop {
            thread::park();
        }
    }
}

/// It asks seldom, since the control plane needs the CPUs.
#[track_caller]
fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + scaled(PATIENCE);
    loop {
        match attempt() {
            Some(found) => return found,
            None => assert!(Instant::now() < deadline, "gave up waiting for {what}"),
        }
        thread::sleep(Duration::from_secs(1));
    }
}
