//! No wait blocks a pod's end or its other containers, lasts longer than its cause, or leaves anything behind.

use std::time::Duration;

use super::waiting::{self, Work};
use super::{Case, ENDINGS, SECOND, UPSETS, has, wait};

#[test]
fn every_ending_ends_every_wait_on_time_and_leaves_nothing() {
    for (waiting, role) in waiting::all() {
        for (ending, upset) in ENDINGS.iter().flat_map(|ending| UPSETS.map(|upset| (ending, upset))) {
            let mut case = waiting.begin(role);
            case.play(ending.command);
            let in_flight = case.play("in-flight");
            match waiting.work {
                Work::None => {}
                Work::Cancelled(work) => case.check(!has(&in_flight, work), "the work to be cancelled"),
                Work::GoesOn(work) => case.check(has(&in_flight, work), "the work to go on"),
                Work::LetFinish(work) => {
                    case.check(has(&in_flight, work), "the work to be let finish");
                    case.play(&format!("{work}: ok"));
                }
            }
            case.play(upset);
            if let Some(pre_stop) = waiting.pre_stop {
                let kill = ending.grace.max(pre_stop.min(ending.grace) + 2 * SECOND);
                case.expect_among(&wait(kill), &format!("{kill:?} kill it"));
            }
            case.expect("phase; in-flight", ending.phase);
            case.expect("delete; stage; kept; in-flight", "Gone, 0 sandboxes, 0 runs");
        }
    }
}

#[test]
fn no_wait_holds_back_anothers_restart_or_status_or_a_debugger() {
    for (waiting, role) in waiting::all().filter(|(waiting, _)| !waiting.ahead.is_empty()) {
        let mut case = waiting.begin(role);
        let why = case.play("why it");
        case.expect("exit first 1; is first", "start first, running ready restarts=1");
        case.expect("debug shell", "start shell");
        case.expect("why it", &why);
    }
}

#[test]
fn every_wait_ends_in_the_millisecond_that_its_cause_does() {
    let tick = Duration::from_millis(1);
    for (waiting, role) in waiting::all() {
        let (mut case, (relief, after)) = (waiting.begin(role), waiting.relief);
        case.play(relief);
        if let Some(almost) = after.checked_sub(tick) {
            let why = case.play(&format!("{}; why it", wait(almost)));
            case.check(!has(&why, "nothing"), "it to be waiting still");
            case.play(&wait(tick));
        }
        case.expect("why it", "nothing");
        let state = case.play("is it");
        case.check(state.starts_with("running"), "it to be running");
    }
}

#[test]
fn no_kind_of_restart_piles_up_runs_sandboxes_or_marks() {
    let rounds = [
        ("exit it 1; wait 300s", "1 sandboxes, 2 runs"),
        ("liveness it: fail; wait 32s; liveness it: ok; wait 400s", "1 sandboxes, 2 runs"),
        ("image it v2; exit it 0; image it v1; exit it 0", "1 sandboxes, 2 runs"),
        ("sandbox-dies; wait 10s", "2 sandboxes, 2 runs"),
        ("reboot remembering; wait 10s", "2 sandboxes, 2 runs"),
        ("down; sandbox-dies; restart; wait 10s", "2 sandboxes, 2 runs"),
    ];
    for role in ["app", "sidecar"] {
        for ((round, kept), upset) in rounds.iter().flat_map(|round| UPSETS.map(|upset| (round, upset))) {
            let mut case = Case::new(&format!("{role} it liveness; app other"));
            case.play("find other: hang; go");
            for _ in 0..20 {
                case.play(&format!("{round}; {upset}"));
                case.expect("kept", kept);
                let marks = case.play("marks");
                case.check(marks.len() < 1500, "marks of a bounded size");
            }
        }
    }
}
