//! What a watch does over time.

use std::io::{Read, Write};

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{MAPS, Rig};

fn version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].text()
}

fn brief(event: Value) -> String {
    format!("{} {}", event["type"].text(), event["object"].name())
}

#[test]
fn it_resumes_from_a_version_and_follows_a_selection() {
    let rig = Rig::new();
    let start = rig.add_map("a");
    let label =
        |value: Value| rig.admin.call("PATCH", &format!("{MAPS}/a"), &json!({"metadata": {"labels": {"k": value}}}));
    rig.add_map("b");
    let changes = ["1".into(), "2".into(), "2".into(), Value::Null, "3".into()].map(label);
    assert_eq!(changes[1], changes[2], "a write that changes nothing is not stored");

    let path = format!("{MAPS}?watch=1&labelSelector=k&resourceVersion={}", version(&start));
    let events: Vec<_> = rig.admin.connect().unwrap().watch(&path).take(4).collect();
    assert_eq!(version(&events[2]["object"]), version(&changes[3]));
    assert!(events.into_iter().map(brief).eq(["ADDED a", "MODIFIED a", "DELETED a", "ADDED a"]));
}

#[test]
fn a_bookmark_ends_the_initial_events() {
    let rig = Rig::new();
    let newest = ["a", "b"].map(|name| rig.add_map(name));
    let options = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let mut events = rig.admin.connect().unwrap().watch(&format!("{MAPS}?{options}"));
    assert!(events.by_ref().take(2).map(brief).eq(["ADDED a", "ADDED b"]));
    let metadata =
        json!({"resourceVersion": version(&newest[1]), "annotations": {"k8s.io/initial-events-end": "true"}});
    assert_eq!(events.next().unwrap()["object"]["metadata"], metadata);
    rig.add_map("c");
    assert_eq!(events.next().map(brief).unwrap(), "ADDED c");
}

#[test]
fn one_that_is_not_read_is_left_behind_and_told_so() {
    let rig = Rig::new();
    let path = format!("{MAPS}?watch=1&resourceVersion={}", version(&rig.add_map("a")));
    let stalled = rig.admin.connect().unwrap().watch(&path);
    // More than the history and the sockets hold.
    const WRITES: usize = 100;
    let mut writer = rig.admin.connect().unwrap();
    for round in 0..WRITES {
        let map = format!(r#"{{"metadata": {{"name": "a"}}, "data": {{"k": "{round}{}"}}}}"#, "x".repeat(1_000_000));
        assert_eq!(writer.exchange("PUT", &format!("{MAPS}/a"), &[], map.as_bytes()).unwrap().code, 200);
    }
    let codes: Vec<_> = stalled.map(|event| event["object"]["code"].as_u64()).collect();
    assert!(codes.len() < WRITES && codes.last() == Some(&Some(410)), "{codes:?}");
    let late: Vec<_> = rig.admin.connect().unwrap().watch(&path).collect();
    assert_eq!((late.len(), late[0]["object"]["reason"].text()), (1, "Expired"));
}

#[test]
fn it_runs_over_a_websocket() {
    let rig = Rig::new();
    let mut socket = rig.admin.websocket(&format!("{MAPS}?watch=1"));
    let mut read = |length: usize| {
        let mut bytes = vec![0; length];
        socket.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    rig.add_map("a");
    let head = read(4);
    assert_eq!(head[..2], [0x81, 126], "one text frame, with a length of two bytes");
    let event = read(u16::from_be_bytes([head[2], head[3]]).into());
    assert_eq!(brief(serde_json::from_slice(&event).unwrap()), "ADDED a");

    let (ping, close) = ([0x89, 0x81, 0, 0, 0, 0, b'!'], [0x88, 0x80, 0, 0, 0, 0]);
    socket.write_all(&[&ping[..], &close].concat()).unwrap();
    let mut rest = [0; 7];
    socket.read_exact(&mut rest).unwrap();
    assert_eq!(rest, [0x8a, 1, b'!', 0x88, 2, 3, 0xe8]);
}
