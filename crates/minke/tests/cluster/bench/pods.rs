//! Creates and deletes pods, timed from the first request until a watch has shown the result for each.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use minke_testbed::Connection;
use serde_json::{Value, json};

use super::millis;
use crate::harness::{NODE, api, condition};

pub(super) const PODS: &str = "/api/v1/namespaces/default/pods";
const CLIENTS: usize = 8;

pub(super) fn names(prefix: &str, numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("{prefix}-{number}")).collect()
}

pub(super) fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True"
}

pub(super) fn has_succeeded(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded"
}

/// In milliseconds. The pods name their node.
pub(super) fn start(names: &[String], spec: &Value, is_done: fn(&Value) -> bool) -> f64 {
    let mut spec = spec.clone();
    spec["nodeName"] = NODE.into();
    let create = |name: &String| ("POST", PODS.into(), json!({"metadata": {"name": name}, "spec": spec}));
    time(names, create, |event| {
        let pod = &event["object"];
        assert_ne!(pod["status"]["phase"], "Failed", "{pod}");
        is_done(pod)
    })
}

/// In milliseconds.
pub(super) fn remove(names: &[String]) -> f64 {
    time(names, |name| ("DELETE", format!("{PODS}/{name}"), Value::Null), |event| event["type"] == "DELETED")
}

/// One pod after another. Returns the time of each one's start and of its removal.
///
/// The pauses before both are spread evenly over `period`, so that no loop of that period is always met at one point.
pub(super) fn series(rounds: usize, period: Duration, spec: &Value, is_done: fn(&Value) -> bool) -> Vec<[f64; 2]> {
    let mut pauses = Vec::from_iter((0..rounds).map(|round| period.mul_f64((round as f64 + 0.5) / rounds as f64)));
    fastrand::shuffle(&mut pauses);
    let round = |pause: Duration| {
        let name = [format!("single-{}", fastrand::u32(..))];
        thread::sleep(pause);
        let started = start(&name, spec, is_done);
        thread::sleep(period - pause);
        [started, remove(&name)]
    };
    pauses.into_iter().map(round).collect()
}

type Request = (&'static str, String, Value);

fn time(names: &[String], request: impl Fn(&String) -> Request, is_done: impl Fn(&Value) -> bool) -> f64 {
    let connect = || api::client().connect().unwrap();
    let list = api::get(&format!("{PODS}?limit=1"));
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    let mut events = connect().watch(&format!("{PODS}?watch=true&resourceVersion={version}"));
    let shares = Vec::from_iter(names.chunks(names.len().div_ceil(CLIENTS)).map(|names| {
        let mut connection = connect();
        send(&mut connection, &("GET", "/version".into(), Value::Null));
        (connection, Vec::from_iter(names.iter().map(&request)))
    }));
    let mut pending: HashSet<_> = names.iter().map(String::as_str).collect();
    let began = Instant::now();
    thread::scope(|scope| {
        for (mut connection, requests) in shares {
            scope.spawn(move || requests.iter().for_each(|request| send(&mut connection, request)));
        }
        while let Some(late) = pending.iter().next() {
            let Some(event) = events.next() else {
                panic!("the watch ended, or fell silent, before {}", api::client().find(&format!("{PODS}/{late}")));
            };
            if is_done(&event) {
                pending.remove(event["object"]["metadata"]["name"].as_str().unwrap());
            }
        }
        millis(began.elapsed())
    })
}

fn send(connection: &mut Connection, (method, path, body): &Request) {
    let (status, answer) = connection.request(method, path, body).unwrap();
    assert!(matches!(status, 200 | 201), "{method} {path}: {status} {answer}");
}
