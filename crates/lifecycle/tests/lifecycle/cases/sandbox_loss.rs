//! What follows when a pod loses its sandbox: every way to lose one, at every point of the pod's life.

use super::{Case, ENDINGS, POLICIES, UPSETS};

const CONTAINERS: &str = "init a; sidecar side startup; init b; app main postStart; app job";

/// The node is down for all but the first, and so hears of the new image only as it starts.
const LOSSES: [&str; 5] = [
    "stop-sandbox: hang; sandbox-dies; image main v2; stop-sandbox: ok",
    "down; sandbox-dies; image main v2; restart",
    "down; sandbox-dies; image main v2; restart older",
    "down; image main v2; reboot",
    "down; image main v2; reboot remembering",
];

/// Each goes on from the one before.
const STEPS: [&str; 7] = [
    "find a: hang; go",
    "find a: ok",
    "startup side: hang; exit a 0",
    "startup side: ok",
    "exit b 0",
    "postStart main: ok",
    "exit job 0",
];

/// A pod that has come so many steps.
fn at_step(policy: &str, steps: usize) -> Case {
    let mut case = Case::new(&format!("{policy} grace=10; {CONTAINERS}"));
    case.play(&format!("{}; wait 5s", STEPS[..steps].join(";")));
    case
}

fn every_case() -> impl Iterator<Item = (&'static str, usize, &'static str)> {
    let points = POLICIES.into_iter().flat_map(|policy| (1..=STEPS.len()).map(move |steps| (policy, steps)));
    points.flat_map(|(policy, steps)| LOSSES.map(|loss| (policy, steps, loss)))
}

#[test]
fn the_pod_initializes_again_in_order_unless_it_never_restarts_and_had_begun() {
    for ((policy, steps, loss), upset) in every_case().flat_map(|case| UPSETS.map(|upset| (case, upset))) {
        let mut case = at_step(policy, steps);
        let first = case.play(&format!("{loss}; {upset}; find a: ok; startup side: ok; postStart main: ok"));
        let starts: Vec<_> = first.split(", ").filter(|action| action.starts_with("start ")).collect();
        if policy == "Never" && steps > 1 {
            case.check(starts.is_empty(), "nothing to start");
            case.expect("phase; stage", "Failed, Finished");
            continue;
        }
        case.check(starts == ["start a"], "the first init container to start, alone");
        case.expect(&format!("{upset}; phase; exit a 0; phase"), "Pending, start side, start b, Pending");
        let job = if policy == "OnFailure" && steps == STEPS.len() { "" } else { ", start job" };
        case.expect(&format!("{upset}; exit b 0"), &format!("start main, postStart main{job}"));
        case.expect(
            "status containerStatuses/0/image; condition Ready",
            if job.is_empty() {
                "v2, False ContainersNotReady containers with unready status: [job]"
            } else {
                "v2, True"
            },
        );
        case.expect("phase", "Running");
        case.expect("is main", if steps >= 5 { "running ready restarts=1" } else { "running ready" });
    }
}

#[test]
fn a_pod_that_is_ending_gets_no_new_sandbox_unless_a_reboot_has_undone_the_ending() {
    for (loss, ending) in LOSSES.into_iter().flat_map(|loss| ENDINGS.iter().map(move |ending| (loss, ending))) {
        let mut case = at_step("Always", STEPS.len());
        case.play(&format!("show start-sandbox; {}", ending.command));
        let followed = case.play(loss);
        // These are the node's own doing, and their causes are weighed anew in the next boot.
        let is_the_nodes = ["evict", "preempt", "shutdown", "reject"].iter().any(|it| ending.command.starts_with(it));
        if loss.contains("reboot") && is_the_nodes {
            case.check(followed == "start-sandbox, start a", "the pod to start again");
        } else {
            case.check(!followed.contains("start"), "nothing to start");
            case.expect("phase; in-flight", ending.phase);
        }
    }
}
