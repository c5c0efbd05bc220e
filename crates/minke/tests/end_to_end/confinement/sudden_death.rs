//! What becomes of pods when their run or their keeper is killed.

use minke_runtime::HOST_IMAGE;
use minke_testbed::{Snapshot, require_tool, shell, wait_until};
use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::leftovers::{Server, assert_tidy, at_each_moment, demanding};
use super::pods::{WAIT, app, check_output, container, entries, manifest, simple, start_waiting, start_with};
use super::processes::{children, is_alive, the_keeper};
use crate::harness::{Run, Transcript, minke, on_machine};

const SWEPT: &str = "left when it was killed";

fn kill(run: Run) {
    run.signal(Signal::KILL);
    assert_eq!(run.finish().code, None);
}

/// It needs no image, so it works in any data directory.
#[track_caller]
fn next_run(flags: &[&str]) -> Transcript {
    let transcript = start_with(flags, &simple("echo next", json!({"image": HOST_IMAGE}))).finish();
    check_output(&transcript, &["next"]);
    assert_eq!(transcript.count("cannot"), 0, "in:\n{transcript}");
    transcript
}

#[test]
fn the_next_run_sweeps_a_killed_one_whatever_its_data_directory() {
    on_machine(|| {
        let before = Snapshot::take();
        for flags in [&[][..], &["--data-dir", "/tmp/other"]] {
            kill(start_waiting(&[], &demanding(WAIT, json!({}))));
            assert!(before.changes().iter().any(|change| change.ends_with("(minke-keeper)")));
            assert_eq!(next_run(flags).count(SWEPT), 1);
            assert_tidy(&before);
        }
        assert_eq!(entries("/tmp/other/runs"), [""; 0]);
    });
}

#[test]
fn the_next_run_sweeps_one_that_was_killed_at_any_moment() {
    on_machine(|| {
        let before = Snapshot::take();
        at_each_moment(|run| {
            kill(run);
            next_run(&[]);
            assert_tidy(&before);
        });
    });
}

#[test]
fn a_sweep_waits_for_the_programs_that_a_killed_run_had_started() {
    on_machine(|| {
        let nft = require_tool("nft", "nftables");
        shell(&format!(
            "mkdir /tmp/slow; cd /tmp/slow; echo 'cat >/tmp/rules; sleep 0.5; {} \"$@\" </tmp/rules; touch /tmp/done' >script
             (echo '#!/bin/sh'; cat script) >nft; chmod +x nft",
            nft.display()
        ));
        let mut command = minke(&["run", "-"]);
        command.env("PATH", format!("/tmp/slow:{}", std::env::var("PATH").unwrap()));
        let run = Run::of(command, simple(WAIT, json!({})).as_bytes());
        wait_until("nft to have its rules", || std::fs::read("/tmp/rules").is_ok_and(|rules| !rules.is_empty()));
        kill(run);
        next_run(&[]);
        wait_until("nft to finish", || std::fs::exists("/tmp/done").unwrap());
        assert_eq!(shell("nft list tables"), "");
    });
}

#[test]
fn a_killed_runs_host_port_is_free_for_the_next() {
    on_machine(|| {
        kill(start_waiting(&[], &demanding(WAIT, json!({}))));
        check_output(&Run::start(&demanding("cat /sub/precious", json!({}))).finish(), &["data"]);
    });
}

#[test]
fn sweeps_leave_a_live_run_alone_and_do_not_trip_over_each_other() {
    on_machine(|| {
        let live = Server::start();
        kill(start_waiting(&[], &demanding(WAIT, json!({}))));
        let sweeps: Vec<_> = (0..3).map(|_| std::thread::spawn(|| next_run(&[]).count(SWEPT))).collect();
        assert_eq!(sweeps.into_iter().map(|sweep| sweep.join().unwrap()).sum::<usize>(), 1);
        assert_eq!(entries("/run/minke/runs").len(), 1);
        live.assert_undisturbed();
    });
}

/// Starts a pod with an init container, kills its keeper, and waits for the death of all that the keeper had started.
fn kill_keeper(policy: &str, shares_processes: bool) -> Run {
    let init = container("first", "echo prepared", json!({}));
    let fields = json!({"restartPolicy": policy, "shareProcessNamespace": shares_processes, "initContainers": [init]});
    // A process that changes its user is no longer killed by the kernel when its parent dies.
    let command = json!({"command": ["su", "app", "-c", WAIT]});
    let run = start_waiting(&[], &manifest(fields, &[app("", command)]));
    let keeper = the_keeper();
    let processes = children(keeper);
    assert_eq!(processes.len(), 1 + usize::from(shares_processes));
    kill_process(keeper, Signal::KILL).unwrap();
    wait_until("the keeper's processes to die", || !processes.iter().copied().any(is_alive));
    run
}

#[test]
fn a_pod_whose_keeper_is_killed_starts_again_in_a_new_sandbox() {
    on_machine(|| {
        for (policy, shares_processes) in [("Always", false), ("OnFailure", true)] {
            let mut run = kill_keeper(policy, shares_processes);
            run.wait_for("| waiting");
            let story = ["prepared", "| waiting", "exit code 137", "prepared", "app * Started (restart 1)"];
            run.interrupt().assert_code(0).assert_in_order(&story);
        }
    });
}

#[test]
fn a_pod_that_never_restarts_fails_when_its_keeper_is_killed() {
    on_machine(|| {
        let transcript = kill_keeper("Never", false).finish();
        transcript.assert_code(137).assert_in_order(&["keeper died", "Failed"]);
        assert_eq!(transcript.count("prepared"), 1);
    });
}
