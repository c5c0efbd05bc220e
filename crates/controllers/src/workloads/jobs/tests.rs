//! A Job's plan, from its spec, its status and its pods.

use minke_model::{Json, time};
use serde_json::{Value, json};

use super::plan::Plan;
use crate::workloads::samples::{at, names, pods, with};

/// At the second 100, for a Job that began at 0. Returns the status, and the rest in words.
fn plan(spec: &Value, status: Value, text: &str) -> (Value, String) {
    let plain = json!({"completions": 1, "parallelism": 1, "backoffLimit": 6});
    let job = with(json!({"spec": plain, "status": {"startTime": time::write(at(0))}}), spec, &status);
    let all = pods(text);
    let plan = Plan::of(&job, &all, at(100));
    let mut words = Vec::from_iter(plan.starts.iter().map(|start| match (start.index, start.earlier_failures) {
        (None, _) => "+".into(),
        (Some(index), [0, 0]) => format!("+{index}"),
        (Some(index), failures) => format!("+{index}{failures:?}"),
    }));
    for (word, pods) in [("count", &plan.counted), ("delete", &plan.dismissed)] {
        words.extend((!pods.is_empty()).then(|| format!("{word} {}", names(pods))));
    }
    let holding = plan.status["conditions"].items().iter().filter(|condition| condition["status"] == "True");
    words.extend(holding.map(|it| format!("{}:{}", it["type"].text(), it["reason"].text())));
    words.extend(plan.due.map(|due| format!("at {}", due.as_second())));
    (plan.status, words.join(" "))
}

fn check(spec: Value, cases: &[(Value, &str, &str)]) {
    for (status, pods, expected) in cases {
        assert_eq!(plan(&spec, status.clone(), pods).1, *expected, "{status} {pods}");
    }
}

const NEW: Value = Value::Null;

#[test]
fn a_pod_is_counted_once_wherever_the_count_is_interrupted() {
    let spec = json!({});
    let (noted, words) = plan(&spec, NEW, "a succeeded tracked");
    assert_eq!(words, "count a SuccessCriteriaMet:CompletionsReached");
    assert_eq!(json!([noted["succeeded"], noted["uncountedTerminatedPods"]["succeeded"]]), json!([0, ["a"]]));
    assert_eq!(plan(&spec, noted.clone(), "a succeeded tracked").0, noted);
    for after in ["a succeeded", ""] {
        let (done, words) = plan(&spec, noted.clone(), after);
        assert_eq!(words, "SuccessCriteriaMet:CompletionsReached Complete:CompletionsReached");
        assert_eq!(json!([done["succeeded"], done["uncountedTerminatedPods"]["succeeded"]]), json!([1, []]));
        assert_eq!(done["completionTime"], time::write(at(100)));
    }
}

#[test]
fn it_runs_as_many_as_are_allowed_and_needed() {
    let cases = [
        (NEW, "", "+ + +"),
        (json!({"succeeded": 3}), "a tracked", "+"),
        (json!({"succeeded": 4}), "a ready tracked, b tracked", "delete b"),
        (NEW, "a tracked, b tracked, c running deleting tracked", "+ count c"),
    ];
    check(json!({"completions": 5, "parallelism": 3}), &cases);
    let cases = [
        (NEW, "", "+ +"),
        (json!({"succeeded": 1}), "a tracked", ""),
        (json!({"succeeded": 1}), "a failed tracked", "count a SuccessCriteriaMet:CompletionsReached"),
    ];
    check(json!({"completions": null, "parallelism": 2}), &cases);
    check(json!({"podReplacementPolicy": "Failed"}), &[(NEW, "a running deleting tracked", "")]);
}

#[test]
fn failures_delay_the_next_pod_and_at_last_fail_the_job() {
    let failing = json!([{"type": "FailureTarget", "status": "True", "reason": "R"}]);
    let cases = [
        (NEW, "a failed=95 tracked", "count a at 105"),
        (json!({"failed": 2}), "a failed=50, b failed=95", "at 115"),
        (json!({"failed": 2}), "a failed=50, b failed=80", "+"),
        (json!({"failed": 2}), "a failed=90, b failed=91, c succeeded=92", "+"),
        (json!({"failed": 2}), "a failed tracked, b tracked", "count a b delete b FailureTarget:BackoffLimitExceeded"),
        (json!({"conditions": failing}), "a running deleting", "FailureTarget:R"),
        (json!({"conditions": failing}), "a failed deleting", "FailureTarget:R Failed:R"),
    ];
    check(json!({"backoffLimit": 2}), &cases);
    let cases = [(NEW, "a restarts=1", ""), (NEW, "a restarts=2", "delete a FailureTarget:BackoffLimitExceeded")];
    check(json!({"backoffLimit": 2, "template": {"spec": {"restartPolicy": "OnFailure"}}}), &cases);
}

#[test]
fn a_pod_that_ran_was_not_rejected() {
    let all = pods("a failed, b failed reason=DeadlineExceeded, c failed reason=Terminated, d failed reason=OutOfcpu");
    assert_eq!(names(&Vec::from_iter(all.iter().filter(|pod| super::was_rejected(pod)))), "d");
}

#[test]
fn the_deadline_counts_from_the_last_resumption() {
    let suspended = json!({"conditions": [{"type": "Suspended", "status": "True"}]});
    check(json!({"activeDeadlineSeconds": 101}), &[(NEW, "a", "at 101")]);
    let cases = [(NEW, "a", "delete a FailureTarget:DeadlineExceeded"), (suspended, "", "+ at 150")];
    check(json!({"activeDeadlineSeconds": 50}), &cases);
    check(
        json!({"activeDeadlineSeconds": 50, "suspend": true}),
        &[(NEW, "a tracked", "delete a Suspended:JobSuspended")],
    );
    assert!(plan(&json!({"suspend": true}), json!({"startTime": null}), "").0["startTime"].is_null());
}

#[test]
fn the_first_rule_that_matches_decides_and_a_shutdown_is_no_failure() {
    let rules = json!([
        {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [3]}},
        {"action": "Ignore", "onExitCodes": {"containerName": "other", "operator": "In", "values": [4]}},
        {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [1]}},
    ]);
    let cases = [
        (NEW, "a failed exit=3 tracked", "+ count a"),
        (NEW, "a failed exit=4 tracked", "count a FailureTarget:PodFailurePolicy"),
        (NEW, "a failed exit=1 tracked", "count a FailureTarget:BackoffLimitExceeded"),
        (NEW, "a failed=99 exit=143 reason=Terminated disrupted tracked", "+ count a"),
    ];
    check(json!({"backoffLimit": 0, "podFailurePolicy": {"rules": rules}}), &cases);
    let rules = json!([{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]);
    let cases = [(NEW, "a failed reason=Terminated disrupted tracked", "count a FailureTarget:PodFailurePolicy")];
    check(json!({"podFailurePolicy": {"rules": rules}}), &cases);
}

#[test]
fn each_index_has_one_pod_until_it_has_succeeded() {
    let spec = json!({"completionMode": "Indexed", "completions": 2_000_000_000, "parallelism": 3});
    let cases = [
        (json!({"completedIndexes": "0,2-1999999990"}), "a index=1", "+1999999991 +1999999992"),
        (NEW, "a index=0, b index=0 ready, c", "delete c a"),
    ];
    check(spec.clone(), &cases);
    let (status, _) =
        plan(&spec, json!({"completedIndexes": "0,2"}), "a index=1 succeeded tracked, b index=2 succeeded tracked");
    assert_eq!(json!([status["succeeded"], status["completedIndexes"]]), json!([3, "0-2"]));

    let rules = json!([{"succeededIndexes": "0,4"}, {"succeededIndexes": "1-3", "succeededCount": 2}]);
    let spec = json!({"completionMode": "Indexed", "completions": 5, "successPolicy": {"rules": rules}});
    check(spec.clone(), &[(json!({"completedIndexes": "0,1"}), "", "+2")]);
    let (status, words) = plan(&spec, json!({"completedIndexes": "1,3"}), "a index=0 tracked");
    assert_eq!(words, "count a delete a SuccessCriteriaMet:SuccessPolicy");
    assert_eq!(status["uncountedTerminatedPods"]["failed"], json!([]));
}

#[test]
fn an_index_carries_its_own_failures_from_pod_to_pod() {
    let spec = json!({
        "completionMode": "Indexed", "completions": 3, "backoffLimitPerIndex": 1, "maxFailedIndexes": 1,
    });
    let cases = [
        (NEW, "a index=0 failed=95 tracked", "+1 at 105"),
        (NEW, "a index=0 failed=90 tracked", "+0[1, 0]"),
        (NEW, "a index=0 failed=99 reason=Terminated tracked", "+0[0, 1]"),
        (NEW, "a index=0 failed=90 tracked, b index=0 failures=1 tracked", "count a"),
        (NEW, "b index=0 failures=1 failed=99 tracked", "+1 count b"),
        (
            json!({"failedIndexes": "0"}),
            "b index=1 failures=1 failed tracked",
            "count b FailureTarget:MaxFailedIndexesExceeded",
        ),
        (
            json!({"failedIndexes": "0", "completedIndexes": "1,2"}),
            "",
            "FailureTarget:FailedIndexes Failed:FailedIndexes",
        ),
    ];
    check(spec, &cases);
}
