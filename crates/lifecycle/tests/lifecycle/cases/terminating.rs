//! A pod that is stopping is still looked after, whatever ended it.

use super::{Case, ENDINGS, POLICIES, SECOND, UPSETS};

/// A pod whose app `slow` takes all of a grace period that is long enough for two probes.
fn stopping(side: &str, slow: &str) -> impl Iterator<Item = Case> {
    let endings = ENDINGS.iter().filter(|ending| ending.grace > 2 * SECOND);
    let ways = endings.flat_map(|ending| POLICIES.map(|policy| (ending, policy)));
    ways.flat_map(|way| UPSETS.map(|upset| (way, upset))).map(move |((ending, policy), upset)| {
        let mut case = Case::new(&format!("{policy} grace=10; sidecar side {side}; app quick; app slow {slow}"));
        case.play(&format!("postStart side: ok; signal side: obeyed; go; wait 1s; {}; {upset}", ending.command));
        case
    })
}

#[test]
fn an_exit_is_shown_at_once() {
    for mut case in stopping("startup", "") {
        case.expect("exit quick 3; is quick; is slow", "Error 3, running ready");
        let why = case.play("why side");
        case.check(why.starts_with("stopping once slow has exited"), "the sidecar to wait for the app that is left");
    }
}

#[test]
fn readiness_follows_its_probe_both_ways() {
    let probe = "startup readiness.periodSeconds=1 readiness.failureThreshold=1";
    for name in ["side", "slow"] {
        for mut case in stopping(probe, probe) {
            case.expect(&format!("readiness {name}: fail; wait 1s; is {name}"), "running started");
            case.expect(&format!("readiness {name}: ok; wait 1s; is {name}"), "running ready");
        }
    }
}

#[test]
fn a_sidecar_that_fails_in_any_way_before_its_turn_is_restarted_and_none_after() {
    let failures = [
        ("startup", "exit side 0"),
        ("startup", "exit side 1"),
        ("postStart", "exit side 1"),
        ("startup preStop", "exit side 1"),
        ("startup liveness.periodSeconds=1 liveness.failureThreshold=1", "liveness side: fail; wait 1s"),
    ];
    for (words, failure) in failures {
        for mut case in stopping(words, "") {
            case.play(&format!("{failure}; preStop side: ok"));
            case.expect("is side", "running ready restarts=1");
            case.expect("exit quick 0", "");
            case.expect_among("exit slow 0", "signal side");
            case.expect("is side; in-flight", "Error 143 restarts=1");
        }
    }
}
