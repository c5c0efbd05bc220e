//! Follows a set of objects: lists them, watches from there, and lists again whenever the thread is lost.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use http_body_util::BodyExt;
use minke_model::Sieve;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use crate::client::{Body, JSON, METADATA, METADATA_LIST};
use crate::{Backoff, Client, Error, PATIENCE, Transport, escaped, meta};

/// Far above what an API server stores.
const MAX_EVENT_BYTES: usize = 16 << 20;
/// The server is asked to end a watch after this many seconds, and is given a little longer.
const LENGTH: std::ops::Range<u64> = 300..600;
const SLACK: Duration = Duration::from_secs(30);
/// A watch that ends sooner, having told nothing, has failed.
const SHORTEST: Duration = Duration::from_secs(1);
/// How many objects are held whole at once, on their way to being digested.
const PAGE: usize = 100;
const OF_A_LIST: Sieve = Sieve::within(&[("items", Sieve::Items(&Sieve::CONTENT))]);
const OF_AN_EVENT: Sieve = Sieve::within(&[("object", Sieve::CONTENT)]);

/// Objects come without their `managedFields`.
pub enum Change<T = Value> {
    /// All that there are now. What is not among them has been deleted.
    Listed(Vec<T>),
    Put(T),
    Deleted(T),
    /// It has failed for a while, and goes on trying.
    Failing(Error),
}

pub struct Watch<T = Value> {
    client: Client,
    path: String,
    selector: String,
    is_metadata_only: bool,
    is_paged: bool,
    digest: Box<dyn Fn(Value) -> T + Send + Sync>,
    /// What has been seen so far. Without one, a list comes next.
    version: Option<String>,
    stream: Option<Stream>,
    backoff: Backoff,
    listed: Instant,
    /// Before the next step.
    pause: Duration,
}

struct Stream {
    body: Body,
    unread: BytesMut,
    /// How much of that is known to hold no newline.
    searched: usize,
    opened: Instant,
    deadline: Instant,
    _connection: Arc<Transport>,
}

impl Watch {
    /// Those at `path` whose `field` has this value.
    pub fn of_some(client: Client, path: String, field: &str, value: &str) -> Self {
        Self { selector: format!("fieldSelector={field}%3D{}", escaped(value)), ..Self::of_all(client, path) }
    }

    pub fn of_all(client: Client, path: String) -> Self {
        let (version, stream, backoff, pause) = Default::default();
        let (selector, is_metadata_only, is_paged) = Default::default();
        let (digest, listed) = (Box::new(|object| object), Instant::now());
        Self { client, path, selector, is_metadata_only, is_paged, digest, version, stream, backoff, listed, pause }
    }

    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// Gives what `digest` makes of each object. It lists in pages, so that many objects take little memory.
    pub fn digested<T>(self, digest: impl Fn(Value) -> T + Send + Sync + 'static) -> Watch<T> {
        let Self { client, path, selector, is_metadata_only, version, stream, backoff, listed, pause, .. } = self;
        let (digest, is_paged) = (Box::new(digest), true);
        Watch { client, path, selector, is_metadata_only, is_paged, digest, version, stream, backoff, listed, pause }
    }
}

impl<T> Watch<T> {
    /// The resource version that it has come to.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    pub async fn next(&mut self) -> Change<T> {
        loop {
            if !self.pause.is_zero() {
                tokio::time::sleep(std::mem::take(&mut self.pause)).await;
            }
            match self.step().await {
                Ok(Some(change)) => return change,
                Ok(None) => {}
                // The server is well, and has only forgotten that far back, as it has after any restart.
                Err(Error::Refused { code: 410, .. })
                    if self.version.is_some() && self.listed.elapsed() >= SHORTEST =>
                {
                    (self.stream, self.version, self.backoff) = Default::default();
                }
                Err(error) => {
                    self.stream = None;
                    // Only a server that is away or busy may still be able to go on from there.
                    self.version
                        .take_if(|_| !matches!(error, Error::Unreachable(_) | Error::Refused { code: 429, .. }));
                    if self.backoff.has_just_lasted() {
                        tracing::warn!("cannot follow {}: {error}", self.path);
                    }
                    let has_lasted = self.backoff.has_lasted();
                    self.pause = self.backoff.after(&error);
                    if has_lasted {
                        return Change::Failing(error);
                    }
                }
            }
        }
    }

    /// As `next`. If that is slow to come, `meanwhile` is called first.
    pub async fn next_or_meanwhile(&mut self, meanwhile: Option<impl FnOnce()>) -> Change<T> {
        let mut next = pin!(self.next());
        if let Some(meanwhile) = meanwhile {
            match timeout(PATIENCE, &mut next).await {
                Ok(change) => return change,
                Err(_) => meanwhile(),
            }
        }
        next.await
    }

    async fn step(&mut self) -> Result<Option<Change<T>>, Error> {
        let (path, selector) = (&self.path, &self.selector);
        let Some(version) = &self.version else {
            return self.list().await.map(|all| Some(Change::Listed(all)));
        };
        let Some(stream) = &mut self.stream else {
            let (version, seconds) = (escaped(version), fastrand::u64(LENGTH));
            let query =
                format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}");
            let accept = if self.is_metadata_only { METADATA } else { JSON };
            let (body, _connection) = self.client.stream(&format!("{path}?{query}&{selector}"), accept).await?;
            let (opened, unread) = (Instant::now(), BytesMut::new());
            let deadline = opened + Duration::from_secs(seconds) + SLACK;
            self.stream = Some(Stream { body, unread, searched: 0, opened, deadline, _connection });
            return Ok(None);
        };
        let line = stream.line().await;
        let has_lasted = stream.opened.elapsed() >= SHORTEST;
        if has_lasted {
            self.backoff = Backoff::default();
        }
        let Some(line) = line? else {
            (self.stream, self.pause) = (None, if has_lasted { Duration::ZERO } else { self.backoff.pause() });
            return Ok(None);
        };
        self.take(OF_AN_EVENT.parse(&line).map_err(|_| Error::Garbled)?)
    }

    async fn list(&mut self) -> Result<Vec<T>, Error> {
        let accept = if self.is_metadata_only { METADATA_LIST } else { JSON };
        let (mut all, mut page) = (Vec::new(), if self.is_paged { format!("&limit={PAGE}") } else { String::new() });
        loop {
            let path = format!("{}?{}{page}", self.path, self.selector);
            let mut list = self.client.get_part(&path, accept, OF_A_LIST).await?;
            match list.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => all.extend(items.into_iter().map(&self.digest)),
                Some(Value::Null) => {}
                _ => return Err(Error::Garbled),
            }
            match (meta(&list, "resourceVersion"), meta(&list, "continue")) {
                ("", _) => return Err(Error::Garbled),
                (version, "") => {
                    (self.version, self.listed) = (Some(version.into()), Instant::now());
                    return Ok(all);
                }
                (_, rest) if self.is_paged => page = format!("&limit={PAGE}&continue={}", escaped(rest)),
                // What a list lacks is taken to be deleted, so part of one will not do.
                _ => return Err(Error::Garbled),
            }
        }
    }

    fn take(&mut self, mut event: Value) -> Result<Option<Change<T>>, Error> {
        let object = event.get_mut("object").map(Value::take).ok_or(Error::Garbled)?;
        if event["type"] == "ERROR" {
            let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(Error::of_status(code.unwrap_or(500), &object, None));
        }
        self.version = Some(meta(&object, "resourceVersion").into());
        Ok(match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => Some(Change::Put((self.digest)(object))),
            Some("DELETED") => Some(Change::Deleted((self.digest)(object))),
            _ => None,
        })
    }
}

impl Stream {
    /// None at its end.
    async fn line(&mut self) -> Result<Option<BytesMut>, Error> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread[self.searched..]) {
                let line = self.unread.split_to(std::mem::take(&mut self.searched) + end + 1);
                if self.unread.is_empty() {
                    // An idle watch holds no buffer.
                    self.unread = BytesMut::new();
                }
                return Ok(Some(line));
            }
            self.searched = self.unread.len();
            if self.searched > MAX_EVENT_BYTES {
                return Err(Error::Garbled);
            }
            let Ok(Some(frame)) = timeout_at(self.deadline, self.body.frame()).await else { return Ok(None) };
            self.unread.extend_from_slice(&frame.map_err(Error::unreachable)?.into_data().unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mock;

    fn event(kind: &str, version: &str) -> String {
        json!({"type": kind, "object": {"metadata": {"resourceVersion": version}}}).to_string() + "\n"
    }

    #[tokio::test]
    async fn it_goes_on_from_what_it_has_seen_and_lists_again_when_it_cannot() {
        let (client, mut server) = mock::open();
        let list = |version| json!({"metadata": {"resourceVersion": version}, "items": [{}]});
        let serve = async {
            server.expect("GET /pods?fieldSelector=spec.nodeName%3Da%26b").await.answer(200, &list("1"));
            let two = event("ADDED", "2") + &event("DELETED", "3");
            server
                .expect("resourceVersion=1&field")
                .await
                .answer_in_pieces(200, &[&two[..9], &two[9..], &event("BOOKMARK", "4")]);
            drop(server.expect("resourceVersion=4").await);
            server.expect("resourceVersion=4").await.answer(429, &Value::Null);
            let expired = json!({"type": "ERROR", "object": {"code": 410}}).to_string() + "\n";
            server.expect("resourceVersion=4").await.answer_in_pieces(200, &[&expired]);
            server.expect("GET /pods?field").await.answer(200, &list("8"));
            server.expect("resourceVersion=8").await.answer_in_pieces(200, &["not JSON\n"]);
            server.expect("GET /pods?field").await.answer(200, &list("9"));
        };
        let follow = async {
            let (mut watch, mut seen) = (Watch::of_some(client, "/pods".into(), "spec.nodeName", "a&b"), Vec::new());
            for _ in 0..5 {
                seen.push(match watch.next().await {
                    Change::Listed(all) => format!("list of {}", all.len()),
                    Change::Put(object) => format!("put {}", meta(&object, "resourceVersion")),
                    Change::Deleted(object) => format!("deleted {}", meta(&object, "resourceVersion")),
                    Change::Failing(error) => error.to_string(),
                });
            }
            seen
        };
        assert_eq!(tokio::join!(serve, follow).1, ["list of 1", "put 2", "deleted 3", "list of 1", "list of 1"]);
    }

    #[tokio::test]
    async fn a_list_in_pages_is_given_whole_or_not_at_all() {
        let (client, mut server) = mock::open();
        let page = |name, rest| json!({"metadata": {"resourceVersion": "1", "continue": rest}, "items": [{"n": name}]});
        let serve = async {
            server.expect("limit=100").await.answer(200, &page("lost", "a="));
            server.expect("continue=a%3D").await.answer(410, &json!({}));
            server.expect("limit=100").await.answer(200, &page("first", "b"));
            server.expect("continue=b").await.answer(200, &page("second", ""));
        };
        let mut watch = Watch::of_all(client, "/pods".into()).digested(|object| object["n"].clone());
        assert!(matches!(tokio::join!(serve, watch.next()).1, Change::Listed(all) if all == ["first", "second"]));
    }

    #[tokio::test]
    async fn a_refusal_that_lasts_is_told() {
        let (client, mut server) = mock::open();
        tokio::spawn(async move {
            loop {
                server.expect("GET").await.answer(403, &json!({"message": "no relationship"}));
            }
        });
        let change = Watch::of_all(client, "/secrets".into()).next().await;
        assert!(matches!(change, Change::Failing(error) if error.to_string() == "no relationship"));
    }
}
