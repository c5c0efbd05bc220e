//! A deadline moves only earlier, at once, and outlasts the node's process.

use super::{Case, ENDINGS, SECOND, UPSETS, wait};

#[test]
fn of_any_two_endings_the_earlier_deadline_holds() {
    let gap = SECOND / 4;
    for (first, second) in ENDINGS.iter().flat_map(|first| ENDINGS.iter().map(move |second| (first, second))) {
        for upset in UPSETS {
            let mut case = Case::new("grace=10; sidecar side startup; app hung preStop; app deaf");
            case.play(&format!("go; {}; {}; {upset}", first.command, wait(gap)));
            case.play(&format!("{}; {}; {upset}", second.command, wait(gap)));
            let deadline = first.grace.min(gap + second.grace) - 2 * gap;
            let (kill, last_kill) = (deadline.max(2 * SECOND - 2 * gap), deadline + 2 * SECOND);
            let actual = case.play("wait 60s");
            let expected = [
                (deadline, "signal side"),
                (deadline, "signal hung"),
                (kill, "kill deaf"),
                (last_kill, "kill side"),
                (last_kill, "kill hung"),
            ];
            for expected in expected.map(|(moment, action)| format!("{moment:?} {action}")) {
                case.check(super::has(&actual, &expected), &expected);
            }
        }
    }
}

#[test]
fn an_ending_can_shorten_any_stop_that_is_under_way_and_never_lengthens_one() {
    let by_restart = r#"resizePolicy=[{"resourceName":"cpu","restartPolicy":"RestartContainer"}]"#;
    // With the grace period that each gives.
    let stops = [
        ("", "go; image it v2", 10),
        (by_restart, "go; set it resources.limits.cpu=2m", 10),
        ("postStart", "postStart it: fail; go", 10),
        ("startup.failureThreshold=1", "startup it: fail; go; wait 10s", 10),
        ("startup.failureThreshold=1 startup.grace=5", "startup it: fail; go; wait 10s", 5),
        ("liveness.failureThreshold=1", "liveness it: fail; go; wait 10s", 10),
        ("liveness.failureThreshold=1 liveness.grace=60", "liveness it: fail; go; wait 10s", 60),
    ];
    for ((words, script, own), role) in stops.into_iter().flat_map(|stop| [(stop, "app"), (stop, "sidecar")]) {
        for (ending, upset) in ENDINGS.iter().flat_map(|ending| UPSETS.map(|upset| (ending, upset))) {
            let mut case = Case::new(&format!("grace=10; {role} it {words}; app other"));
            case.play(&format!("find other: hang; {script}"));
            case.expect("why it", &format!("signalled to stop ({own}s)"));
            case.play(&format!("wait 3s; {upset}; {}; {upset}", ending.command));
            case.expect("wait 60s", &format!("{:?} kill it", ending.grace.min((own - 3) * SECOND)));
        }
    }
}
