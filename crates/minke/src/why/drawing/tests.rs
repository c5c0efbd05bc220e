use std::time::Duration;

use serde_json::{Value, json};

use super::*;

const PLAIN: Look = Look { width: 80, has_colour: false };

/// The time is `MM:SS.mmm`, in the last hour of a year, or `+MM:SS.mmm` in the first of the next.
fn time(text: &str) -> String {
    text.strip_prefix('+').map_or(format!("2029-12-31T23:{text}Z"), |text| format!("2030-01-01T00:{text}Z"))
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn entry(at: &str, container: &str, kind: &str, more: Value) -> Value {
    let (at, container) = (time(at), (container != "pod").then_some(container));
    let usual = json!({"at": at, "lastAt": at, "container": container, "kind": kind, "outcome": "done", "count": 1});
    with(with(usual, json!({"tookMs": null})), more)
}

fn container(name: &str, more: Value) -> Value {
    with(json!({"name": name, "role": "app", "ready": false, "restarts": 0}), more)
}

fn explanation(now: &str, containers: Vec<Value>, timeline: Vec<Value>) -> Explanation {
    let pod = json!({
        "namespace": "shop", "name": "web", "uid": "u1", "stage": "active", "phase": "Running", "ready": false,
        "sandbox": "s1",
    });
    let all = json!({"now": time(now), "pod": pod, "containers": containers, "timeline": timeline});
    serde_json::from_value(with(all, json!({"version": 1, "namesakes": []}))).unwrap()
}

fn crashing() -> Explanation {
    let wait =
        json!({"reason": "backoff", "message": "backing off for 10s before it restarts", "until": time("00:43.402")});
    let exit = json!({"code": 137, "reason": "Error", "at": time("00:33.402")});
    let failures = json!({
        "outcome": "failed", "tookMs": 0.84, "count": 3, "lastAt": time("00:03.400"),
        "detail": "HTTP probe failed with statuscode: 503",
    });
    let containers = vec![
        container("proxy", json!({"runningSince": time("00:00.330"), "ready": true})),
        container("app", json!({"waiting": wait, "lastExit": exit, "restarts": 1})),
    ];
    let timeline = vec![
        entry("00:00.000", "pod", "accepted", json!({})),
        entry("00:00.001", "pod", "startSandbox", json!({"tookMs": 12.5, "subject": "10.0.0.5"})),
        entry("00:00.002", "proxy", "pullImage", json!({"tookMs": 320, "subject": "envoy:1"})),
        entry("00:00.330", "proxy", "start", json!({"tookMs": 4.26, "run": 0})),
        entry("00:00.400", "app", "start", json!({"tookMs": 3, "run": 1})),
        entry("00:01.400", "app", "livenessProbe", failures),
        entry("00:03.401", "app", "signal", json!({})),
        entry("00:33.401", "app", "kill", json!({})),
        entry("00:33.402", "app", "exit", json!({"outcome": "failed", "exitCode": 137, "tookMs": 33002})),
        entry("00:33.403", "app", "backoff", json!({"outcome": "underway", "subject": "10s", "tookMs": 497})),
    ];
    explanation("00:33.900", containers, timeline)
}

#[test]
fn waits_come_first_and_then_a_lane_for_each_container() {
    let expected = "\
shop/web is Running, and not ready
uid u1

  proxy  running for 33.570s, and ready
  app    backing off for 10s before it restarts
         restarts in 9.502s, at 23:00:43.402
         last exited with code 137, 498ms ago; 1 restart

2029-12-31 UTC  took
23:00:00.000          ·      pod    accepted by the node
23:00:00.001    12ms  ┬      pod    started the sandbox, at 10.0.0.5
23:00:00.002   320ms  │ ·    proxy  pulled envoy:1
23:00:00.330   4.2ms  │ ┬    proxy  started run 0
23:00:00.400   3.0ms  │ │ ┬  app    started run 1
23:00:01.400   0.8ms  │ │ ×  app    liveness probe failed ×3 in 2.000s
                      │ │ │           HTTP probe failed with statuscode: 503
23:00:03.401          │ │ ▼  app    sent the stop signal
    +30.000s          ┊ ┊ ┊
23:00:33.401          │ │ ▼  app    sent SIGKILL
23:00:33.402          │ │ ×  app    exited with code 137 after 33.002s
23:00:33.403   497ms  │ │ ○  app    backing off for 10s
23:00:33.900          │ │    now
";
    let drawn = draw(&crashing(), PLAIN);
    assert_eq!(drawn, expected, "\n{drawn}");
}

#[test]
fn colour_adds_nothing_but_colour() {
    let coloured = draw(&crashing(), Look { has_colour: true, ..PLAIN });
    assert!(coloured.contains("\x1b[31m×"));
    assert_eq!(console::strip_ansi_codes(&coloured), draw(&crashing(), PLAIN));
}

#[test]
fn what_was_dropped_is_said_and_the_lanes_are_right_after_it() {
    let containers = vec![container("a", json!({})), container("b", json!({"runningSince": time("59:59.500")}))];
    let timeline = vec![
        entry("59:59.100", "a", "start", json!({"run": 0})),
        entry("+00:00.100", "a", "start", json!({"run": 9})),
        entry("+00:00.200", "a", "exit", json!({"exitCode": 0})),
    ];
    let mut explanation = explanation("+00:00.300", containers, timeline);
    let dropped = json!({"count": 70, "from": time("59:59.200"), "to": time("59:59.900")});
    explanation.dropped = serde_json::from_value(dropped).unwrap();
    let expected = "\
23:59:59.100            ┬    a    started run 0
23:59:59.200          ┊   ┊  dropped 70 more, from here to 23:59:59.900
2030-01-01 UTC  took  │   │
00:00:00.100          │ ┬ │  a    started run 9
00:00:00.200          │ ┴ │  a    exited with code 0
00:00:00.300          │   │  now
";
    let drawn = draw(&explanation, PLAIN);
    assert!(drawn.ends_with(expected), "\n{drawn}");
}

#[test]
fn every_line_fits_and_no_text_is_lost_whatever_the_names_and_messages() {
    let message = format!("{} {} {}", "界".repeat(90), "Z".repeat(200), "Q ".repeat(60));
    for (count, width) in [(1, 80), (4, 80), (9, 80), (40, 80), (9, 72), (9, 140)] {
        let names = Vec::from_iter((0..count).map(|number| format!("{number:n>63}")));
        let waiting = json!({"waiting": {"reason": "setback", "message": message}});
        let containers = names.iter().map(|name| container(name, waiting.clone())).collect();
        let failure = json!({"outcome": "failed", "detail": message, "tookMs": 59_999});
        let timeline = names.iter().map(|name| entry("00:00.000", name, "create", failure.clone())).collect();
        let mut explanation = explanation("00:01.000", containers, timeline);
        explanation.pod.name = "p".repeat(253);
        let drawn = draw(&explanation, Look { width, ..PLAIN });
        assert!(drawn.lines().all(|line| width_of(line) <= width && !line.ends_with(' ')), "\n{drawn}");
        assert_eq!(['界', 'Z', 'Q'].map(|it| drawn.matches(it).count()), [90, 200, 60].map(|each| each * 2 * count));
    }
}

#[test]
fn lengths_fit_their_column_and_never_round_up() {
    let micros = [0, 9_999, 999_999, 59_999_999, 3_599_999_999, 86_399_999_999, 999 * 86_400_000_000];
    let expected = ["0.0ms", "9.9ms", "999ms", "59.999s", "59m59s", "23h59m", "999d00h"];
    assert_eq!(micros.map(|micros| length(Duration::from_micros(micros))), expected);
}
