//! Get and list.

use std::ops::ControlFlow;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use minke_model::{Json, Status};
use minke_store::{Gone, Key, Object, Store};
use serde_json::{Value, json};

use super::convert::{served, served_json};
use super::filter::Filter;
use crate::Result;
use crate::call::Call;
use crate::reply::{Form, Reply};
use crate::request::{ListOptions, Request};

pub(crate) async fn get(call: &Call<'_>, request: Request) -> Result<Reply> {
    let form = Form::negotiate(request.headers(), &call.query)?;
    check_reached(call.server.store(), call.query.version()?)?;
    Ok(form.object(200, &call.kind, served_json(call.server, &call.kind, call.stored()?).await?))
}

pub(crate) async fn list(call: &Call<'_>, request: Request) -> Result<Reply> {
    let form = Form::negotiate(request.headers(), &call.query)?;
    let page = Page::read(call, &ListOptions::read(&call.query, false)?).await?;
    Ok(form.list(call.kind.clone(), page.metadata, served(call.server, &call.kind, &page.objects).await?))
}

/// No version is handed out before it can be read, so one that is ahead is another cluster's. Clients list anew.
pub(super) fn check_reached(store: &Store, version: Option<u64>) -> Result<()> {
    let current = store.version();
    let Some(version) = version.filter(|version| *version > current) else { return Ok(()) };
    let message = format!("Timeout: Too large resource version: {version}, current: {current}");
    Err(Status::new(504, "Timeout", message)
        .with("causes", json!([{"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}]))
        .with("retryAfterSeconds", 1.into()))
}

pub(super) fn expired(version: u64, Gone { oldest }: Gone) -> Status {
    Status::new(410, "Expired", format_args!("too old resource version: {version} ({oldest})"))
}

pub(super) struct Page {
    pub objects: Vec<Arc<Object>>,
    pub metadata: Value,
}

impl Page {
    pub(super) async fn read(call: &Call<'_>, options: &ListOptions) -> Result<Self> {
        let (store, filter) = (call.server.store(), Filter::new(call, options)?);
        let start = match options.continuation.as_str() {
            "" => Position { version: options.version.filter(|_| options.is_exact), after: None },
            token => Position::decode(token, &call.kind.stored_as)?,
        };
        check_reached(store, options.version.max(start.version))?;

        let (limit, mut objects, mut remaining) = (options.limit.unwrap_or(usize::MAX), Vec::new(), 0_u64);
        let version =
            store.scan(&call.kind.stored_as, filter.namespace(), start.version, start.after.as_ref(), |object| {
                match filter.may_match(object) {
                    true if objects.len() < limit || filter.needs_narrowing => objects.push(object.clone()),
                    true => remaining += 1,
                    false => {}
                }
                if remaining > 0 && filter.has_selector() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        let version = version.map_err(|gone| start.expired(gone))?;
        let mut objects = filter.narrow(call.server, objects, limit).await?;
        let has_more = remaining > 0 || objects.len() > limit;
        objects.truncate(limit);

        let mut metadata = json!({"resourceVersion": version.to_string()});
        if let Some(last) = objects.last().filter(|_| has_more) {
            metadata.put("continue", Position::encode(Some(version), &last.key));
            metadata.put("remainingItemCount", (!filter.has_selector()).then_some(remaining).into());
        }
        Ok(Self { objects, metadata })
    }
}

/// Where a page starts.
struct Position {
    /// None for the newest.
    version: Option<u64>,
    after: Option<Key>,
}

impl Position {
    fn encode(version: Option<u64>, after: &Key) -> Value {
        BASE64_URL_SAFE_NO_PAD.encode(json!([version, after.namespace, after.name]).to_string()).into()
    }

    fn decode(token: &str, resource: &str) -> Result<Self> {
        let parts = BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (version, namespace, name): (_, String, String) =
            parts.ok_or_else(|| Status::bad_request("invalid continue token: it is not one that this server made"))?;
        Ok(Self { version, after: Some(Key::new(resource, &namespace, &name)) })
    }

    /// A client that can do with a list that is not consistent may go on from here, at the newest version.
    fn expired(&self, gone: Gone) -> Status {
        let mut status = expired(self.version.unwrap_or_default(), gone);
        status.continuation = self.after.as_ref().map(|after| Self::encode(None, after).text().into());
        status
    }
}
