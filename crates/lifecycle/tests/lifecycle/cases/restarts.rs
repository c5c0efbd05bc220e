//! A restart of the node's process cannot be seen, whatever the wall clock has done meanwhile.

use super::waiting::{self, Work};
use super::{Case, ENDINGS, UPSETS, has};

const ROLES: [&str; 2] = ["app", "sidecar"];

#[test]
fn in_any_wait_it_changes_neither_the_status_nor_the_work_in_hand_nor_what_follows() {
    for (waiting, role) in waiting::all() {
        // A call that would only be undone is not made again.
        let endings = ENDINGS.iter().filter(|_| !matches!(waiting.work, Work::LetFinish(_)));
        for ending in endings.map(|ending| ending.command).chain([""]) {
            let begin = || {
                let mut case = waiting.begin(role);
                case.play(&format!("{ending}; wait 300ms"));
                case
            };
            let undisturbed = begin().play("wait 40s; phase; is it");
            for upset in &UPSETS[1..] {
                let mut case = begin();
                let before = case.play("status; in-flight");
                case.play(upset);
                case.expect("status; in-flight", &before);
                case.expect("wait 40s; phase; is it", &undisturbed);
            }
        }
    }
}

#[test]
fn a_hook_runs_again_only_if_it_was_in_flight() {
    let stops = ENDINGS.iter().map(|ending| ending.command).chain(["image it v2", "liveness it: fail; wait 10s"]);
    let hooks = stops.map(|stop| ("preStop", stop)).chain([("postStart", "")]);
    for ((hook, stop), role) in hooks.flat_map(|hook| ROLES.map(|role| (hook, role))) {
        for (answer, upset) in ["hang", "ok", "fail"].into_iter().flat_map(|it| UPSETS.map(|upset| (it, upset))) {
            let mut case = Case::new(&format!("grace=10; {role} it {hook} liveness.failureThreshold=1; app other"));
            let began = case.play(&format!("find other: hang; {hook} it: {answer}; go; {stop}"));
            case.check(began.contains(&format!("{hook} it")), "the hook to have begun");
            let runs_again = has(&case.play(upset), &format!("{hook} it"));
            case.check(runs_again == (answer == "hang" && !upset.is_empty()), "the hook to run again only if cut off");
        }
    }
}

#[test]
fn a_probe_keeps_its_count_and_its_pace() {
    // Each probe changes its verdict with its third try, 30 s after the container's start.
    let probes = [
        ("startup", "startup it: fail; go", "running", "running"),
        ("liveness", "liveness it: fail; go", "running ready", "running ready"),
        ("readiness", "go; readiness it: fail", "running ready", "running started"),
        ("readiness.successThreshold=3 readiness.initialDelaySeconds=10", "go", "running started", "running ready"),
    ];
    for ((words, script, before, after), role) in probes.into_iter().flat_map(|it| ROLES.map(|role| (it, role))) {
        for (seconds, upset) in [15, 25].into_iter().flat_map(|seconds| UPSETS.map(|upset| (seconds, upset))) {
            let mut case = Case::new(&format!("{role} it {words}; app other"));
            case.play(&format!("find other: hang; {script}; wait {seconds}s"));
            case.expect(&format!("{upset}; wait {}s; {upset}; is it", 29 - seconds), before);
            case.expect("wait 1s", if before == after { "1s signal it" } else { "" });
            case.expect("is it", after);
        }
    }
}

#[test]
fn a_probe_that_confirms_its_verdict_leaves_the_marks_alone() {
    for answer in ["ok", "fail", "unanswered"] {
        let mut case = Case::new("app it startup liveness readiness");
        case.play(&format!("readiness it: {answer}; go; wait 60s"));
        let marks = case.play("marks");
        case.expect("wait 600s; marks", &marks);
    }
}
