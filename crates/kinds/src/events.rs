//! Events. `events.k8s.io` serves the core group's objects, with other names for some fields and stricter rules.

use minke_model::{At, Json, Write, formats, time};
use serde_json::Value;

use crate::checks::{self, Checks};
use crate::declared::{Declared, NAME, Shown, column};
use crate::{cells, edits};

/// Each field's name in the core group, and in `events.k8s.io`.
const RENAMED: [(&str, &str); 7] = [
    ("involvedObject", "regarding"),
    ("message", "note"),
    ("reportingComponent", "reportingController"),
    ("source", "deprecatedSource"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("count", "deprecatedCount"),
];

/// Only the core group writes these when they are empty.
const REPORTER: [&str; 2] = ["reportingComponent", "reportingInstance"];
const REFERENCE: [&str; 7] = ["kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath"];

pub(crate) static CORE: Declared = Declared {
    validate: |event, _| validate(event),
    name_format: checks::path_segment,
    is_created_by_update: true,
    selected: |event, field| match field {
        "source" => Some(component(event).into()),
        _ => selected(event, field, "involvedObject.", "reportingComponent"),
    },
    columns: COLUMNS,
    ..Declared::PLAIN
};

pub(crate) static VIEW: Declared = Declared {
    validate: validate_strictly,
    is_created_by_update: true,
    selected: |event, field| selected(event, field, "regarding.", "reportingController"),
    to_served,
    to_stored,
    columns: COLUMNS,
    ..Declared::PLAIN
};

const COLUMNS: &[Shown] = &[
    column("Last Seen", |event| age([&event["series"]["lastObservedTime"], field(event, "lastTimestamp")], event)),
    column("Type", |event| cells::text(&event["type"])),
    column("Reason", |event| cells::text(&event["reason"])),
    column("Object", subject),
    column("Subobject", |event| cells::text(&field(event, "involvedObject")["fieldPath"])).wide(),
    column("Source", source).wide(),
    column("Message", |event| field(event, "message").text().trim().into()),
    column("First Seen", |event| age([], event)).wide(),
    column("Count", |event| event["series"]["count"].as_i64().or(field(event, "count").as_i64()).unwrap_or(1).into())
        .wide(),
    NAME.wide(),
];

fn to_served(event: &mut Value) {
    for name in REPORTER {
        if event[name] == "" {
            event.remove(name);
        }
    }
    RENAMED.into_iter().for_each(|(core, served)| rename(event, core, served));
}

fn to_stored(event: &mut Value) {
    RENAMED.into_iter().for_each(|(core, served)| rename(event, served, core));
    REPORTER.into_iter().for_each(|name| edits::or_text(event, name, ""));
}

fn rename(event: &mut Value, from: &str, to: &str) {
    if let Some(value) = event.as_object_mut().and_then(|fields| fields.remove(from)) {
        *event.at(to) = value;
    }
}

/// What both groups ask, of the core group's form. Both report faults by its names.
fn validate(event: &At) {
    let is_timed = !event["eventTime"].is_null();
    let namespace = event.below("involvedObject.namespace");
    let agrees = match (namespace.text(), event.namespace()) {
        ("", "default") => true,
        ("", own) => is_timed && own == "kube-system",
        (subjects, own) => is_timed || subjects == own,
    };
    namespace.check(agrees, "does not match event.namespace");
    if is_timed {
        event.field("reportingComponent").require();
        event.field("reportingComponent").conforms(formats::qualified_name);
        for text in ["reportingInstance", "action", "reason"].map(|name| event.field(name)) {
            text.needs(|text| checks::rule(text.len() <= 128, "can have at most 128 characters"));
        }
        event.field("message").conforms(|text| checks::rule(text.len() <= 1024, "can have at most 1024 characters"));
    }
}

fn validate_strictly(served: &At, write: Write) {
    let stored = |event: &Value| {
        let mut event = event.clone();
        to_stored(&mut event);
        event
    };
    let (event, old) = (stored(served), write.old.map(stored));
    let event = served.holding(&event);
    validate(&event);
    if let Some(series) = event.set("series").filter(|series| old.as_ref().is_none_or(|old| old["series"] != **series))
    {
        series.field("count").within(2..=i64::MAX);
        series.field("lastObservedTime").require();
    }
    if let Some(old) = old {
        event.keeps(&old, &["involvedObject", "reason", "message", "source", "firstTimestamp", "lastTimestamp"]);
        event.keeps(&old, &["count", "type", "eventTime", "action", "related", "reportingInstance"]);
        let controller = event.field("reportingController").holding(&event.value["reportingComponent"]);
        return controller.immutable(&old["reportingComponent"]);
    }
    event.field("eventTime").require();
    event.field("type").check(matches!(event["type"].text(), "Normal" | "Warning"), "must be Normal or Warning");
    for field in ["firstTimestamp", "lastTimestamp", "count", "source"].map(|name| event.field(name)) {
        field.check(field.as_object().map_or(field.is_null(), |source| source.is_empty()), "needs to be unset");
    }
}

fn selected(event: &Value, field: &str, reference: &str, reporter: &str) -> Option<String> {
    let is_of_reference = field.strip_prefix(reference).is_some_and(|name| REFERENCE.contains(&name));
    (is_of_reference || ["reason", "type", reporter].contains(&field)).then(|| cells::plain(edits::below(event, field)))
}

/// A field of an event in either group's form, by its name in the core group.
fn field<'a>(event: &'a Value, name: &str) -> &'a Value {
    let renamed = || RENAMED.iter().find(|(core, _)| *core == name).and_then(|(_, served)| event.get(served));
    event.get(name).or_else(renamed).unwrap_or_default()
}

/// Of the first of these times that is set, or else of the event's start.
fn age<const N: usize>(times: [&Value; N], event: &Value) -> Value {
    let mut times = times.into_iter().chain([field(event, "firstTimestamp"), &event["eventTime"]]);
    time::age(times.find(|time| !time.is_null()).unwrap_or_default()).into()
}

fn subject(event: &Value) -> Value {
    let subject = field(event, "involvedObject");
    let kind = subject["kind"].text().to_lowercase();
    subject["name"].as_str().map_or_else(|| kind.clone(), |name| format!("{kind}/{name}")).into()
}

fn component(event: &Value) -> &str {
    field(event, "source")["component"].as_str().unwrap_or(field(event, "reportingComponent").text())
}

fn source(event: &Value) -> Value {
    match field(event, "source")["host"].as_str().unwrap_or(event["reportingInstance"].text()) {
        "" => component(event).into(),
        host => format!("{}, {host}", component(event)).into(),
    }
}
