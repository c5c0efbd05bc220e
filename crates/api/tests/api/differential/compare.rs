//! What it is for two answers to be the same.
//!
//! Each server has its own uids, versions and clock, and its own words in messages and descriptions.

use std::collections::BTreeSet;

use minke_model::{Json, time};
use serde_json::{Value, json};

const OWN_TO_EACH: [&str; 2] = ["resourceVersion", "continue"];
const LONGEST_LAG_SECONDS: u64 = 120;

pub(super) fn differences(upstreams: &Value, minkes: &Value, ignored: &[Vec<String>]) -> Vec<String> {
    let told = |answer: &Value| format!("{} {:.600}", answer["code"], answer["body"]["message"].text());
    if upstreams["code"] != minkes["code"] {
        return vec![format!("upstream: {}", told(upstreams)), format!("minke: {}", told(minkes))];
    }
    let mut found = Vec::new();
    let [upstreams, minkes] = [upstreams, minkes].map(|answer| {
        let mut body = answer["body"].clone();
        scrub(&mut body);
        ignored.iter().for_each(|path| remove(&mut body, path));
        body
    });
    compare("", Some(&upstreams), Some(&minkes), &mut found);
    found
}

/// A `*` is any one step, and `**` any number.
fn remove(value: &mut Value, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return *value = Value::Null };
    if step == "**" {
        remove(value, rest);
    }
    let children: Vec<(String, _)> = match value {
        Value::Object(entries) => entries.iter_mut().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    for (key, child) in children {
        match step.as_str() {
            "**" => remove(child, path),
            _ if step == "*" || *step == key => remove(child, rest),
            _ => {}
        }
    }
}

fn scrub(value: &mut Value) {
    if value["kind"] == "Status" {
        value.remove("message");
        value.or_set("details", json!({}));
        // Upstream repeats a cause for each pattern that a name fails.
        if let Some(causes) = value.pointer_mut("/details/causes") {
            let mut by_field = json!({});
            causes.items().iter().for_each(|it| by_field[it["field"].text()][it["reason"].text()] = true.into());
            *causes = by_field;
        }
    }
    // minke's own changes have no manager, and the order of the rest follows their times.
    if let Some(Value::Array(entries)) = value.get_mut("managedFields") {
        entries.retain(|entry| entry["manager"] != "kube-apiserver");
        entries.sort_by_key(|entry| ["manager", "operation", "subresource"].map(|by| entry[by].to_string()));
    }
    if value["resource"].is_string() || value["singularName"].is_string() {
        value.remove("storageVersionHash");
        value.items_mut("verbs").sort_by_key(Value::to_string);
    }
    value.items_mut("columnDefinitions").iter_mut().for_each(|column| drop(column.remove("description")));
    value.items_mut("conditions").iter_mut().for_each(|condition| drop(condition.remove("message")));
    for cell in value.items_mut("cells").iter_mut().filter(|cell| is_recent_age(cell.text())) {
        *cell = "an age".into();
    }
    match value {
        Value::Object(entries) => {
            for (key, value) in entries {
                if OWN_TO_EACH.contains(&key.as_str()) && value.is_string() {
                    *value = (value != "").then_some("its own").into()
                } else {
                    scrub(value)
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::String(text) => *text = without_uids(text),
        _ => {}
    }
}

fn is_recent_age(cell: &str) -> bool {
    cell.strip_suffix('s').is_some_and(|seconds| seconds.parse::<u8>().is_ok())
}

fn without_uids(text: &str) -> String {
    let is_uid = |word: &&str| word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let uids = text.split(|c: char| !c.is_ascii_hexdigit() && c != '-').filter(is_uid);
    uids.fold(text.into(), |text, uid| text.replace(uid, "a uid"))
}

fn compare(path: &str, upstreams: Option<&Value>, minkes: Option<&Value>, found: &mut Vec<String>) {
    match (upstreams, minkes) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            for key in BTreeSet::from_iter(a.keys().chain(b.keys())) {
                compare(&format!("{path}.{key}"), a.get(key), b.get(key), found);
            }
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            (0..a.len().max(b.len())).for_each(|at| compare(&format!("{path}.{at}"), a.get(at), b.get(at), found));
        }
        (Some(a), Some(b)) if a == b || are_close_in_time(a, b) => {}
        // No client tells these apart.
        (Some(Value::Null), None) | (None, Some(Value::Null)) => {}
        (a, b) => {
            let [a, b] = [a, b].map(|value| value.map_or("nothing".into(), Value::to_string));
            found.push(format!("{path}: upstream has {a:.300}, minke {b:.300}"));
        }
    }
}

/// Only for times that the servers took from their clocks.
fn are_close_in_time(a: &Value, b: &Value) -> bool {
    let (Some(at), Some(bt)) = (time::read(a), time::read(b)) else { return false };
    a.text().len() == b.text().len() && at.as_second().abs_diff(bt.as_second()) < LONGEST_LAG_SECONDS
}

#[test]
fn only_what_each_server_makes_up_may_differ() {
    let answer = |uid: &str, time: &str, replicas: u8| {
        let metadata = json!({"uid": uid, "resourceVersion": uid, "creationTimestamp": time});
        json!({"code": 200, "body": {"metadata": metadata, "spec": {"replicas": replicas}}})
    };
    let first = answer(&minke_model::uid(), "2020-01-01T00:00:00Z", 1);
    let count = |other, ignored: &[Vec<String>]| differences(&first, &other, ignored).len();
    assert_eq!(count(answer(&minke_model::uid(), "2020-01-01T00:00:05Z", 1), &[]), 0);
    assert_eq!(count(answer("a", "2020-01-01T01:00:00Z", 2), &[]), 3);
    assert_eq!(count(answer("a", "2020-01-01T01:00:00Z", 2), &[vec!["**".into(), "replicas".into()]]), 2);
}
