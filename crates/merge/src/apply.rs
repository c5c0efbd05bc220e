//! Server-side apply: who owns what, and conflicts.

use minke_fields::{Layout, ListType, Struct};
use minke_model::{Json, Status, time};
use serde_json::{Value, json};

use crate::combine::{check, overlay, prune};
use crate::fields::Fields;
use crate::managers::{Id, Managers, Operation, Writer, blank};
use crate::walk::{Difference, claimed};

/// The manager of what an object had before it was tracked.
const EARLIER_WRITERS: &str = "before-first-apply";
/// The manager that may take over from client-side apply.
const KUBECTL: &str = "kubectl";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// No more conflicts are listed once their paths are this long together.
const MAX_CONFLICT_BYTES: usize = 256 << 10;

/// The object, with its managed fields, once a configuration is applied to it. `live` is null if there is none yet.
pub fn apply(writer: &Writer, live: &Value, config: &Value, force: bool) -> Result<Value, Status> {
    check_config(writer, live, config)?;
    let blank = blank(config);
    let mut managers = Managers::of(live).unwrap_or_default();
    if managers.0.is_empty() && !live.is_null() {
        let earlier = Writer { manager: EARLIER_WRITERS, ..*writer };
        managers.update(&earlier, earlier.difference(&blank, live));
    }
    managers.0.values_mut().for_each(|share| fit(writer.layout, &mut share.fields));
    let live = if live.is_null() { &blank } else { live };

    let id = writer.id(Operation::Apply);
    let mut share = managers.0.remove(&id).unwrap_or_default();
    let mut owned = claimed(writer.layout, config);
    let mut before = std::mem::replace(&mut share.fields, owned.clone());
    writer.restrict(&mut share.fields);
    writer.restrict(&mut before);
    managers.0.values().for_each(|other| owned.add(other.fields.clone()));
    // The object's name is in there, whoever has applied what.
    owned.children.entry("f:metadata".into()).or_default().is_member = true;

    let mut object = live.clone();
    overlay(writer.layout, &mut object, config);
    prune(writer.layout, &mut object, &before, &owned);
    let difference = writer.difference(live, &object);
    if !force {
        let mut contested = difference.changed.clone();
        if writer.manager == KUBECTL {
            contested.subtract(&applied_by_client(writer, live));
        }
        check_conflicts(&managers, &contested)?;
    }
    managers.release(&difference);
    share.api_version = writer.api_version.into();
    if object != *live {
        share.time = time::now();
    }
    managers.0.insert(id, share);
    managers.write_to(&mut object);
    if writer.manager == KUBECTL && writer.subresource.is_empty() {
        renew_last_applied(&mut object, config);
    }
    Ok(object)
}

fn check_config(writer: &Writer, live: &Value, config: &Value) -> Result<(), Status> {
    let (api_version, kind) = (config["apiVersion"].text(), config["kind"].text());
    if api_version != writer.api_version || kind.is_empty() || live["kind"].as_str().is_some_and(|own| own != kind) {
        return Err(Status::bad_request(format_args!("invalid object type: {api_version}, Kind={kind}")));
    }
    if !config["metadata"]["managedFields"].is_null() {
        return Err(Status::bad_request("metadata.managedFields must be nil"));
    }
    let check_types = |of| minke_fields::normalize(of, &mut config.clone()).map(drop);
    check(writer.layout, config).and_then(|()| Struct::of(api_version, kind).map_or(Ok(()), check_types)).map_err(
        |fault| {
            // The fault is the client's, but this is upstream's answer, and tools match its first words.
            let (namespace, name) = (config.namespace(), config.name());
            let object = format!("{namespace}/{name}; {api_version}, Kind={kind}");
            Status::new(500, "", format_args!("{} ({object}): {fault}", Status::PATCH_DOES_NOT_FIT))
        },
    )
}

/// Whoever owned a part of what a changed schema has made atomic now owns all of it.
fn fit(layout: Layout, fields: &mut Fields) {
    let is_atomic = |step: &String| {
        if step.starts_with("f:") { layout.is_atomic() } else { layout.list_type() == ListType::Atomic }
    };
    if fields.children.keys().any(is_atomic) {
        *fields = Fields::leaf(true);
    }
    for (step, child) in &mut fields.children {
        fit(step.strip_prefix("f:").map_or_else(|| layout.item(), |name| layout.field(name)), child);
    }
}

/// Clients parse both the message and the causes.
fn check_conflicts(others: &Managers, contested: &Fields) -> Result<(), Status> {
    let (mut causes, mut lines, mut bytes) = (Vec::new(), Vec::new(), 0);
    for (id, share) in &others.0 {
        let (owner, start) = (describe(id), lines.len());
        share.fields.intersection(contested).each_path("", &mut |path| {
            (bytes < MAX_CONFLICT_BYTES).then_some(())?;
            bytes += path.len() + owner.len();
            if lines.len() == start {
                lines.push(format!("conflicts with {owner}:"));
            }
            lines.push(format!("- {path}"));
            causes.push(
                json!({"reason": "FieldManagerConflict", "message": format!("conflict with {owner}"), "field": path}),
            );
            Some(())
        });
    }
    let message = match &causes[..] {
        [] => return Ok(()),
        [only] => format!("Apply failed with 1 conflict: {}: {}", only["message"].text(), only["field"].text()),
        all => format!("Apply failed with {} conflicts: {}", all.len(), lines.join("\n")),
    };
    Err(Status::new(409, "Conflict", message).with("causes", causes.into()))
}

fn describe(id: &Id) -> String {
    let mut text = format!("{:?}", id.name);
    if !id.subresource.is_empty() {
        text += &format!(" with subresource {:?}", id.subresource);
    }
    if id.operation == Operation::Update {
        text += &format!(" using {}", id.api_version);
    }
    text
}

fn last_applied(object: &Value) -> &str {
    object["metadata"]["annotations"][LAST_APPLIED].text()
}

/// The fields that are still as client-side apply left them, which kubectl takes over without a conflict.
fn applied_by_client(writer: &Writer, live: &Value) -> Fields {
    let last: Value = serde_json::from_str(last_applied(live)).unwrap_or_default();
    if last["apiVersion"] != writer.api_version || check(writer.layout, &last).is_err() {
        return Fields::default();
    }
    let Difference { changed, removed } = writer.difference(&last, live);
    let mut fields = claimed(writer.layout, &last);
    fields.subtract(&changed);
    fields.subtract(&removed);
    fields
}

/// Keeps client-side apply's annotation true, if there is one, so that the user can go back to it.
fn renew_last_applied(object: &mut Value, config: &Value) {
    if last_applied(object).is_empty() {
        return;
    }
    let mut config = config.clone();
    if let Some(metadata) = config.get_mut("metadata") {
        let mut annotations = metadata.remove("annotations");
        annotations.remove(LAST_APPLIED);
        metadata.put("annotations", annotations);
    }
    let annotations = object.at("metadata").at("annotations");
    annotations.put(LAST_APPLIED, as_kubectl_writes(&config).into());
    if annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        annotations.remove(LAST_APPLIED);
    }
}

/// kubectl compares the text with its own, in which Go has escaped these.
fn as_kubectl_writes(config: &Value) -> String {
    let escape = |text: String, sign: char| text.replace(sign, &format!("\\u{:04x}", u32::from(sign)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(format!("{config}\n"), escape)
}
