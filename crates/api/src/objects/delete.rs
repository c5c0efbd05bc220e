//! Delete. An object goes at once, or is marked and stays for its grace period and its finalizers.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use minke_model::{Attempt, Findings, Json, Kind, Operation, Status, time};
use serde_json::{Value, json};

use super::commit::Commit;
use super::convert::{served, served_json, served_value};
use super::read::Page;
use super::rules::{is_released, next_generation};
use crate::Result;
use crate::call::Call;
use crate::catalog::DEFINITIONS;
use crate::reply::{self, Form, Reply};
use crate::request::{Body, DeleteOptions, ListOptions, Request};

/// Of a collection's deletes. They share the wait for the disk.
const AT_ONCE: usize = 32;
const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";

pub(crate) async fn delete(call: &Call<'_>, request: Request) -> Result<Reply> {
    let (kind, form) = (&call.kind, Form::negotiate(request.headers(), &call.query)?);
    let options = DeleteOptions::read(&Body::read(request).await?, &call.query)?;
    let (object, is_gone) = delete_one(call, &call.target.name, &options).await?;
    if is_gone && !kind.rules.returns_deleted() {
        let mut details = json!({"name": object.name(), "kind": kind.plural, "uid": object.uid()});
        details.put("group", Some(&*kind.group).filter(|group| !group.is_empty()).into());
        let mut status = reply::success();
        status.put("details", details);
        return Ok(form.value(200, &status));
    }
    let is_accepted = !is_gone && options.write.for_admission["orphanDependents"] == false;
    Ok(form.object(if is_accepted { 202 } else { 200 }, kind, object.to_string().into()))
}

pub(crate) async fn delete_all(call: &Call<'_>, request: Request) -> Result<Reply> {
    let form = Form::negotiate(request.headers(), &call.query)?;
    let options = &DeleteOptions::read(&Body::read(request).await?, &call.query)?;
    let page = Page::read(call, &ListOptions::read(&call.query, false)?).await?;
    let names: Vec<_> = page.objects.iter().map(|object| object.key.name.clone()).collect();
    let delete = |name: String| async move {
        match delete_one(call, &name, options).await {
            Err(status) if status.code != 404 => Err(status),
            _ => Ok(()),
        }
    };
    stream::iter(names).map(Ok).try_for_each_concurrent(AT_ONCE, delete).await?;
    Ok(form.list(call.kind.clone(), page.metadata, served(call.server, &call.kind, &page.objects).await?))
}

/// Returns the object as it is served, and whether it has gone.
pub(crate) async fn delete_one(call: &Call<'_>, name: &str, options: &DeleteOptions) -> Result<(Value, bool)> {
    let (server, kind, key) = (call.server, &call.kind, call.key(name));
    // An eviction has been admitted as itself.
    let mut is_admitted = !call.target.subresource.is_empty();
    let mut preconditions = &options.preconditions;
    loop {
        let stored = server.store().get(&key).ok_or_else(|| Status::not_found(&kind.resource, name))?;
        let mut shown = served_value(server, kind, &stored).await?;
        check_preconditions(kind, &shown, preconditions)?;
        if !is_admitted {
            let attempt = Attempt { name, ..call.attempt(Operation::Delete, &shown, &options.write) };
            call.admit(&attempt, &mut Value::Null).await?;
        }
        let old = stored.value();
        let mut marked = old.clone();
        mark(kind, &mut marked, options, call.findings);
        let is_gone = is_released(kind, &marked);
        // A node learns of a forced delete from the grace period of 0, so that is stored before the pod goes.
        let is_marked_first = marked != old && (!is_gone || kind.rules.grace(&old, None).is_some());
        if options.write.is_dry_run {
            if is_marked_first {
                shown.put("metadata", marked.remove("metadata"));
                shown.put("status", marked.remove("status"));
            }
            return Ok((shown, is_gone));
        }

        let mut stored = stored;
        if is_marked_first {
            let Some(new) = Commit::begin(server, key.clone(), Some(&stored)).await.put(marked).await? else {
                continue;
            };
            shown = serde_json::from_slice(&served_json(server, kind, new.clone()).await?).map_err(Status::internal)?;
            (stored, is_admitted, preconditions) = (new, true, &Value::Null);
        }
        if !is_gone || Commit::begin(server, key.clone(), Some(&stored)).await.delete().await? {
            return Ok((shown, is_gone));
        }
        // Once it is marked, any write finishes the deletion, and a namesake may follow.
        if is_marked_first && server.store().get(&key).is_none_or(|now| now.value().uid() != shown.uid()) {
            return Ok((shown, true));
        }
    }
}

pub(crate) fn check_preconditions(kind: &Kind, object: &Value, preconditions: &Value) -> Result<()> {
    for (field, words) in [("uid", "UID"), ("resourceVersion", "ResourceVersion")] {
        let actual = object["metadata"][field].text();
        if let Some(wanted) = preconditions[field].as_str().filter(|wanted| *wanted != actual) {
            let cause =
                format!("the {words} in the precondition ({wanted}) does not match the {words} in record ({actual})");
            let named = if kind.group.is_empty() { kind.kind.clone() } else { format!("{}.{}", kind.kind, kind.group) };
            return Err(Status::conflict(&named, object.name(), cause));
        }
    }
    Ok(())
}

fn mark(kind: &Kind, object: &mut Value, options: &DeleteOptions, findings: &Findings) {
    let now = Timestamp::now();
    if object.is_deleting() {
        shorten_grace(object.at("metadata"), options.grace_seconds, now);
        return choose_propagation(kind, object, &options.propagation);
    }
    let grace = kind.rules.grace(object, options.grace_seconds).unwrap_or(0);
    let is_orphaning =
        options.propagation.is_empty() && matches!(&*kind.resource, "jobs.batch" | "replicationcontrollers");
    if is_orphaning && !object["metadata"]["finalizers"].texts().any(|finalizer| finalizer == FOREGROUND) {
        findings.warn("its pods are kept by default; set propagationPolicy to Background to delete them");
        choose_propagation(kind, object, "Orphan");
    }
    choose_propagation(kind, object, &options.propagation);
    object.at("metadata").put("deletionTimestamp", time::write(time::after(now, grace)));
    match &*kind.resource {
        "namespaces" => object.at("status").put("phase", "Terminating".into()),
        DEFINITIONS => {
            object.at("metadata").at("finalizers").push("customresourcecleanup.apiextensions.k8s.io");
            object.at("status").at("conditions").push(json!({
                "type": "Terminating", "status": "True", "lastTransitionTime": time::write(now),
                "reason": "InstanceDeletionPending", "message": "its objects are about to be deleted",
            }));
        }
        _ => {
            object.at("metadata").put("deletionGracePeriodSeconds", grace.into());
            next_generation(object);
        }
    }
}

/// The new period counts from the first delete.
fn shorten_grace(metadata: &mut Value, asked: Option<i64>, now: Timestamp) {
    let (period, end) = (metadata["deletionGracePeriodSeconds"].as_i64(), time::read(&metadata["deletionTimestamp"]));
    let (Some(asked), Some(period), Some(end)) = (asked, period, end) else { return };
    if asked < period {
        let end = time::after(end, asked - period);
        // One that has already run out still leaves the node a moment, unless this is a forced delete.
        let (end, period) = if end < now { (now, asked.min(1)) } else { (end, asked) };
        metadata.put("deletionTimestamp", time::write(end));
        metadata.put("deletionGracePeriodSeconds", period.into());
    }
}

/// Sets the finalizer that tells the garbage collector what to do with the object's dependents.
fn choose_propagation(kind: &Kind, object: &mut Value, policy: &str) {
    let wanted = match policy {
        _ if kind.stored_as == "events" => return,
        "Orphan" => Some(ORPHAN),
        "Foreground" => Some(FOREGROUND),
        "Background" => None,
        _ => return,
    };
    let mut finalizers: Vec<_> = object["metadata"]["finalizers"].texts().collect();
    finalizers.retain(|finalizer| ![ORPHAN, FOREGROUND].contains(finalizer) || Some(*finalizer) == wanted);
    finalizers.extend(wanted.filter(|wanted| !finalizers.contains(wanted)));
    let finalizers = (!finalizers.is_empty()).then(|| json!(finalizers));
    object.at("metadata").put("finalizers", finalizers.into());
}
