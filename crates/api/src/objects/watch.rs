//! A watch. It holds only its place in the store's history, so one that is not read costs nothing, and then expires.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use minke_model::{Json, Kind, Status};
use minke_serving::Client;
use minke_store::{Event, Gone, Object};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::convert::served_json;
use super::filter::Filter;
use super::read::{check_reached, expired};
use crate::Result;
use crate::call::Call;
use crate::catalog::DEFINITIONS;
use crate::reply::{self, Form, Reply};
use crate::request::{ListOptions, Request};
use crate::server::Server;

const USUAL_SECONDS: std::ops::Range<u64> = 1800..3600;
const LONGEST_SECONDS: u64 = 365 * 24 * 3600;
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// Events that are ready go out together, up to this.
const BATCH_BYTES: usize = 32 << 10;

pub(crate) fn watch(call: &Call<'_>, request: Request, client: Option<&Client>) -> Result<Reply> {
    let (form, options) = (Form::negotiate(request.headers(), &call.query)?, ListOptions::read(&call.query, true)?);
    let filter = Filter::new(call, &options)?;
    let watcher = Watcher::start(call, form, filter, &options);
    let lines = stream::unfold(Some(watcher), |watcher| async {
        let (mut lines, mut watcher) = (Vec::new(), watcher?);
        let goes_on = match &mut watcher {
            Ok(watcher) => watcher.write_next(&mut lines).await,
            Err(status) => Err(status.clone()),
        };
        let goes_on = goes_on.unwrap_or_else(|status| {
            write_event("ERROR", status.to_json().to_string().as_bytes(), &mut lines);
            false
        });
        (goes_on || !lines.is_empty()).then(|| (Bytes::from(lines), goes_on.then_some(watcher)))
    });
    match client.filter(|_| reply::is_websocket(&request)) {
        Some(client) => reply::watch_over_websocket(request, client, lines),
        None => Ok(reply::streamed(lines)),
    }
}

struct Watcher {
    server: Arc<Server>,
    kind: Arc<Kind>,
    form: Form,
    filter: Filter,
    initial: VecDeque<Arc<Object>>,
    /// Whether a bookmark is still to mark the end of the initial events.
    owes_initial_end: bool,
    changes: minke_store::Watch,
    /// For a custom resource. Its watches end when its definition changes, as their schema is then out of date.
    definitions: Option<minke_store::Watch>,
    /// The newest version that the client knows of.
    told: u64,
    has_sent_columns: bool,
    next_bookmark: Option<Instant>,
    deadline: Instant,
}

impl Watcher {
    fn start(call: &Call, form: Form, filter: Filter, options: &ListOptions) -> Result<Self> {
        let (store, resource) = (call.server.store(), &call.kind.stored_as);
        check_reached(store, options.version)?;
        let (mut initial, mut version) = (VecDeque::new(), options.version.unwrap_or_else(|| store.version()));
        if options.sends_initial_events.unwrap_or(options.version.is_none()) {
            let keep = |object: &Arc<Object>| {
                initial.push_back(object.clone());
                ControlFlow::Continue(())
            };
            version =
                store.scan(resource, filter.namespace(), None, None, keep).map_err(|gone| expired(version, gone))?;
            initial.retain(|object| filter.may_match(object));
        }
        let seconds = options.timeout_seconds.unwrap_or_else(|| fastrand::u64(USUAL_SECONDS)).min(LONGEST_SECONDS);
        Ok(Self {
            server: call.server.clone(),
            kind: call.kind.clone(),
            form,
            filter,
            initial,
            owes_initial_end: options.sends_initial_events == Some(true) && options.allows_bookmarks,
            changes: store.watch(resource, version).map_err(|gone| expired(version, gone))?,
            definitions: call.kind.schema.as_ref().and_then(|_| store.watch(DEFINITIONS, store.version()).ok()),
            told: version,
            has_sent_columns: false,
            next_bookmark: options.allows_bookmarks.then(|| Instant::now() + BOOKMARK_INTERVAL),
            deadline: Instant::now() + Duration::from_secs(seconds),
        })
    }

    /// Waits until there is something to send. Returns whether more may follow.
    async fn write_next(&mut self, lines: &mut Vec<u8>) -> Result<bool> {
        while let Some(object) = self.initial.pop_front_if(|_| lines.len() < BATCH_BYTES) {
            if !self.filter.needs_narrowing || self.filter.select(&self.server, Some(&object)).await?.is_some() {
                self.write_object("ADDED", object, None, lines).await?;
            }
        }
        if self.initial.is_empty() && std::mem::take(&mut self.owes_initial_end) {
            self.write_bookmark(self.told, true, lines);
        }
        while lines.is_empty() {
            let bookmark = self.next_bookmark.unwrap_or(self.deadline);
            tokio::select! {
                biased;
                () = sleep_until(self.deadline) => {
                    self.write_progress(lines);
                    return Ok(false);
                }
                event = self.changes.next() => self.write_changes(event, lines).await?,
                () = redefinition(&mut self.definitions, &self.kind.resource) => return Ok(false),
                () = sleep_until(bookmark) => self.write_progress(lines),
            }
        }
        Ok(true)
    }

    async fn write_changes(&mut self, first: Result<Arc<Event>, Gone>, lines: &mut Vec<u8>) -> Result<()> {
        let mut next = Some(first);
        while let Some(event) = next {
            let event = event.map_err(|gone| expired(self.told, gone))?;
            let old = self.filter.select(&self.server, event.old.as_ref()).await?;
            let change = match (old, self.filter.select(&self.server, event.new.as_ref()).await?) {
                (None, Some(new)) => Some(("ADDED", new, None)),
                (Some(_), Some(new)) => Some(("MODIFIED", new, None)),
                (Some(old), None) => Some(("DELETED", old, Some(event.version))),
                (None, None) => None,
            };
            if let Some((kind, object, version)) = change {
                self.write_object(kind, object, version, lines).await?;
                self.told = event.version;
            }
            tokio::task::consume_budget().await;
            next = if lines.len() < BATCH_BYTES { self.changes.try_next().transpose() } else { None };
        }
        Ok(())
    }

    /// An object that has gone is shown as it last was, with the version of its going.
    async fn write_object(
        &mut self,
        kind: &str,
        object: Arc<Object>,
        version: Option<u64>,
        lines: &mut Vec<u8>,
    ) -> Result<()> {
        let mut json = served_json(&self.server, &self.kind, object).await?;
        if let Some(version) = version {
            let mut value: serde_json::Value = serde_json::from_slice(&json).map_err(Status::internal)?;
            value.at("metadata").put("resourceVersion", version.to_string().into());
            json = value.to_string().into();
        }
        let has_columns = !std::mem::replace(&mut self.has_sent_columns, true);
        write_event(kind, &self.form.shaped(&self.kind, json, has_columns), lines);
        Ok(())
    }

    fn write_progress(&mut self, lines: &mut Vec<u8>) {
        let Some(next) = &mut self.next_bookmark else { return };
        *next = Instant::now() + BOOKMARK_INTERVAL;
        let version = self.changes.version();
        if version > self.told {
            self.told = version;
            self.write_bookmark(version, false, lines);
        }
    }

    fn write_bookmark(&self, version: u64, ends_initial_events: bool, lines: &mut Vec<u8>) {
        let mut metadata = json!({"resourceVersion": version.to_string()});
        metadata.put("annotations", ends_initial_events.then(|| json!({"k8s.io/initial-events-end": "true"})).into());
        write_event("BOOKMARK", self.form.bookmark(&self.kind, metadata).to_string().as_bytes(), lines);
    }
}

fn write_event(kind: &str, object: &[u8], lines: &mut Vec<u8>) {
    for part in [br#"{"type":""#, kind.as_bytes(), br#"","object":"#, object, b"}\n"] {
        lines.extend_from_slice(part);
    }
}

/// Returns when the definition has gone, or has a new spec.
async fn redefinition(definitions: &mut Option<minke_store::Watch>, name: &str) {
    let Some(definitions) = definitions else { return std::future::pending().await };
    while let Ok(event) = definitions.next().await {
        let Some(old) = event.old.as_ref().filter(|old| old.key.name == name) else { continue };
        if event.new.as_ref().is_none_or(|new| new.value()["spec"] != old.value()["spec"]) {
            return;
        }
    }
}
