//! Marks outlive the minke that wrote them, so each of their forms is pinned here.

use minke_lifecycle::Marks;
use serde_json::{Value, json};

const TIME: &str = "2030-01-01T00:00:00.5Z";

fn moment() -> Value {
    json!({"secs": 9, "nanos": 1})
}

fn is_read_whole(stored: &Value) {
    assert_eq!(json!(serde_json::from_value::<Marks>(stored.clone()).unwrap()), *stored);
}

fn with_stop(stop: &Value) -> Value {
    json!({"deadline": moment(), "verdict": "Shutdown", "runs": {"main": {"attempt": 2, "crashes": 1, "stop": stop}}})
}

fn with_standing(volumes: &str, sandbox: &Value, container: &Value) -> Value {
    let exit = json!({"code": 1, "reason": "", "message": "oops", "started_at": TIME, "finished_at": TIME});
    let main = json!({
        "image": "v1", "resources": {"limits": {"cpu": "1"}},
        "cleared_the_way": true, "crashes": 1, "ended": 2, "state": container, "before_last": ["id", exit],
    });
    json!({
        "deadline": null, "verdict": null, "runs": {}, "age": {"at": moment(), "was": moment()},
        "standing": {
            "is_active": true, "volumes": volumes, "sandbox": {"count": 1, "failures": 0, "state": sandbox},
            "containers": {"main": main},
        },
    })
}

#[test]
fn a_stop_is_read_with_or_without_its_later_fields() {
    let mut stop = json!({
        "cause": "PodEnding", "began_at": "2030-01-01T00:00:00Z", "deadline": moment(), "is_in_pre_stop": true,
        "earliest_kill": null,
    });
    is_read_whole(&with_stop(&stop));
    (stop["began_at"], stop["began"], stop["sleeps_until"]) = (TIME.into(), moment(), moment());
    is_read_whole(&with_stop(&stop));
}

#[test]
fn every_standing_is_read() {
    for volumes in ["Unmounted", "Mounting", "Mounted"] {
        is_read_whole(&with_standing(volumes, &json!("Awaited"), &json!("Done")));
    }
    let backing_off = json!({"BackingOff": {"until": moment(), "error": "oops"}});
    for sandbox in [backing_off, json!({"Ready": {"since": moment()}}), json!("Going"), json!("Stopped")] {
        is_read_whole(&with_standing("Mounted", &sandbox, &json!("Done")));
    }

    let setbacks = ["InvalidImageName", "Inspect", "NeverPull", "Pull", "PullBackoff", "Config", "Create"];
    let launching = setbacks.map(|kind| {
        json!({"Launching": {
            "setback": {"kind": kind, "error": "oops"}, "failures": 1, "back_off": [moment(), moment()],
            "start_error": "oops", "old_resources": {"limits": {"cpu": "1"}},
        }})
    });
    let probe = json!({"verdict": "Passing", "wavering": {"streak": ["Failing", 2], "next_regular": moment()}});
    let healths = [
        json!({"PostStart": {"sleeps_until": moment()}}),
        json!({"Startup": probe}),
        json!({"Started": {"liveness": probe, "readiness": probe}}),
        json!("Abandoned"),
        json!("Orphaned"),
    ];
    let running = healths.map(|health| {
        let began = json!({"boot": moment(), "wall": TIME});
        json!({"Running": {"started_at": TIME, "began": began, "health": health, "is_being_resized": false}})
    });
    let backing_off = json!({"BackingOff": {"delay": moment(), "until": moment()}});
    for container in launching.iter().chain(&running).chain([&backing_off]) {
        is_read_whole(&with_standing("Mounted", &json!("Going"), container));
    }
}
