//! Durable writes of ConfigMaps with 1 KiB of data: how many, how soon a watcher hears, and what a full store costs.

use std::thread;
use std::time::{Duration, Instant};

use minke_testbed::{Connection, Kube};
use serde_json::{Value, json};

use super::figures::Sheet;
use super::{Minke, Plan, millis};
use crate::harness::{Daemon, Stack, api, control_plane, machine, wait_until};

const OBJECTS: &str = "/api/v1/namespaces/default/configmaps";
const WRITERS: usize = 16;
const SAMPLES: usize = 500;
const ROWS: [(&str, &str); 8] = [
    ("Creates, by 1 writer", "a second"),
    ("Creates, by 16 writers", "a second"),
    ("Write to watch, median", "ms"),
    ("Write to watch, 99th percentile", "ms"),
    ("An update, among 1,000 objects", "ms"),
    ("An update, among 10,000 objects", "ms"),
    ("A create, among 1,000 objects", "ms"),
    ("A create, among 10,000 objects", "ms"),
];

pub(super) fn measure(_: &Plan, sheet: &mut Sheet) {
    machine::prepare();
    let own = {
        let (_minke, client) = Minke::ready();
        figures(&client)
    };
    let (authority, _) = control_plane::configure(Stack::named("upstream"));
    let [etcd, api_server, ..] = control_plane::upstream(&authority, "/var/lib/etcd");
    let _upstream = [etcd, api_server].map(|(name, mut command)| Daemon::start(name, &mut command));
    wait_until("the API server", || {
        api::try_text("/readyz").and(api::try_text("/api/v1/namespaces/default")).is_some()
    });
    let upstream = figures(api::client());

    for ((name, unit), (own, upstream)) in ROWS.into_iter().zip(own.into_iter().zip(upstream)) {
        sheet.record(name, unit, "upstream", upstream);
        sheet.record(name, unit, "solo", own);
    }
}

/// In the order of [`ROWS`].
fn figures(client: &Kube) -> [f64; 8] {
    // It also warms the server up.
    create_together(client, 0, 1000);
    let [update_of_few, create_of_few] = costs(client, 1000);
    let alone = rate(SAMPLES, || drop(time_each(client, |index| ("POST", OBJECTS.into(), object(1000 + index)))));
    let mut delays = watch_delays(client);
    let together = rate(9000 - SAMPLES, || create_together(client, 1000 + SAMPLES, 10_000));
    let [update_of_many, create_of_many] = costs(client, 10_000);
    let [usual, worst] = [50, 99].map(|percent| percentile(&mut delays, percent));
    [alone, together, usual, worst, update_of_few, update_of_many, create_of_few, create_of_many]
}

fn object(number: usize) -> Value {
    json!({"metadata": {"name": format!("object-{number}")}, "data": {"text": format!("{:01024}", fastrand::u64(..))}})
}

fn write(connection: &mut Connection, (method, path, body): &(&str, String, Value)) {
    let (status, answer) = connection.request(method, path, body).unwrap();
    assert!(matches!(status, 200 | 201), "{method} {path}: {status} {answer}");
}

fn update(number: usize) -> (&'static str, String, Value) {
    ("PUT", format!("{OBJECTS}/object-{number}"), object(number))
}

fn rate(count: usize, work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    count as f64 / began.elapsed().as_secs_f64()
}

fn create_together(client: &Kube, first: usize, end: usize) {
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                let mut connection = client.connect().unwrap();
                for number in (first + writer..end).step_by(WRITERS) {
                    write(&mut connection, &("POST", OBJECTS.into(), object(number)));
                }
            });
        }
    });
}

/// One after another, on one connection.
fn time_each(client: &Kube, request: impl Fn(usize) -> (&'static str, String, Value)) -> Vec<Duration> {
    let mut connection = client.connect().unwrap();
    let timed = |request| {
        let began = Instant::now();
        write(&mut connection, &request);
        began.elapsed()
    };
    (0..SAMPLES).map(request).map(timed).collect()
}

/// The median of an update and of a create, among so many objects. What it creates it deletes.
fn costs(client: &Kube, objects: usize) -> [f64; 2] {
    let updates = time_each(client, |_| update(fastrand::usize(..objects)));
    let creates = time_each(client, |index| ("POST", OBJECTS.into(), object(objects + index)));
    time_each(client, |index| ("DELETE", format!("{OBJECTS}/object-{}", objects + index), Value::Null));
    [updates, creates].map(|mut times| percentile(&mut times, 50))
}

/// From sending a write until a watcher on another connection has its event.
fn watch_delays(client: &Kube) -> Vec<Duration> {
    let list = client.call("GET", &format!("{OBJECTS}?limit=1"), &Value::Null);
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    let events = client.connect().unwrap().watch(&format!("{OBJECTS}?watch=true&resourceVersion={version}"));
    let watcher = thread::spawn(move || Vec::from_iter(events.take(SAMPLES).map(|_| Instant::now())));
    let mut connection = client.connect().unwrap();
    let send = |request| {
        thread::sleep(Duration::from_millis(5));
        let sent = Instant::now();
        write(&mut connection, &request);
        sent
    };
    let sent: Vec<_> = (0..SAMPLES).map(update).map(send).collect();
    let heard = watcher.join().unwrap();
    assert_eq!(heard.len(), SAMPLES, "the watch ended early");
    heard.into_iter().zip(sent).map(|(heard, sent)| heard - sent).collect()
}

/// In milliseconds.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    millis(times[(times.len() - 1) * percent / 100])
}
