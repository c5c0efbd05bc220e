//! An API server with one namespace, which can be made to fail in several ways.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use minke_cluster::{Client, Transport};
use minke_throttle::Rate;
use serde_json::{Value, json};
use tokio::sync::watch;
use tower::BoxError;

type Answer = Response<UnsyncBoxBody<Bytes, BoxError>>;
/// A kind, such as `pods`, and a name.
type Key = (String, String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    Refusing,
    Silent,
    /// It answers 429, with this many seconds in Retry-After.
    Busy(u64),
    /// Every call gets this code and this body.
    Answering(u16, &'static str),
    /// Only lists and watches fail.
    Unwatchable,
}

#[derive(Clone, Default)]
pub(crate) struct Api(Arc<watch::Sender<State>>);

#[derive(Default)]
struct State {
    objects: BTreeMap<Key, Value>,
    /// Every change, as a watch tells it. An object's version is the length of this after its change.
    history: Vec<(Key, Value)>,
    /// A watch from before this version gets 410.
    oldest: usize,
    trouble: Option<Trouble>,
    /// Methods and paths.
    calls: Vec<String>,
}

fn key(kind: &str, name: &str) -> Key {
    (kind.into(), name.into())
}

impl Api {
    /// Its calls go nowhere once the process is dead.
    pub(crate) fn client(&self, process: Weak<()>) -> Client {
        let api = self.clone();
        let service = tower::service_fn(move |request| {
            let (api, is_dead) = (api.clone(), process.strong_count() == 0);
            async move { if is_dead { std::future::pending().await } else { api.serve(request).await } }
        });
        Client::new(move || Transport::new(service.clone()), Rate::UNLIMITED)
    }

    pub(crate) fn fail(&self, trouble: Trouble) {
        self.0.send_modify(|state| state.trouble = Some(trouble));
    }

    /// As after a restart, no watch can go on from where it was.
    pub(crate) fn recover(&self) {
        self.patch("other", "other", json!({}));
        self.0.send_modify(|state| (state.trouble, state.oldest) = (None, state.history.len()));
    }

    /// Null if there is none.
    pub(crate) fn get(&self, kind: &str, name: &str) -> Value {
        self.0.borrow().objects.get(&key(kind, name)).cloned().unwrap_or_default()
    }

    /// Creates it if need be.
    pub(crate) fn patch(&self, kind: &str, name: &str, patch: Value) {
        let mut object = self.get(kind, name);
        let change = if object.is_null() { "ADDED" } else { "MODIFIED" };
        if object.is_null() {
            object = json!({"metadata": {"name": name, "namespace": "default", "uid": name}});
        }
        merge(&mut object, patch);
        self.record(key(kind, name), change, object);
    }

    pub(crate) fn remove(&self, kind: &str, name: &str) {
        self.record(key(kind, name), "DELETED", self.get(kind, name));
    }

    /// Every version that an object has had.
    pub(crate) fn versions(&self, kind: &str, name: &str) -> Vec<Value> {
        let state = self.0.borrow();
        state.history.iter().filter(|(of, _)| *of == key(kind, name)).map(|(_, it)| it["object"].clone()).collect()
    }

    /// Every change to any object of a kind.
    pub(crate) fn changes_of(&self, kind: &str) -> Vec<Value> {
        self.0.borrow().history.iter().filter(|(of, _)| of.0 == kind).map(|(_, change)| change.clone()).collect()
    }

    /// How many calls have had this in their method and path.
    pub(crate) fn calls(&self, part: &str) -> usize {
        self.0.borrow().calls.iter().filter(|line| line.contains(part)).count()
    }

    fn record(&self, key: Key, change: &str, mut object: Value) {
        self.0.send_modify(|state| {
            object["metadata"]["resourceVersion"] = (state.history.len() + 1).to_string().into();
            state.history.push((key.clone(), json!({"type": change, "object": object})));
            state.objects.remove(&key);
            state.objects.extend((change != "DELETED").then_some((key, object)));
        });
    }

    async fn serve(&self, request: Request<Full<Bytes>>) -> Result<Answer, BoxError> {
        let (head, body) = request.into_parts();
        self.0.send_if_modified(|state| {
            state.calls.push(format!("{} {}", head.method, head.uri));
            false
        });
        let body: Value = serde_json::from_slice(&body.into_inner().unwrap_or_default()).unwrap_or_default();
        let mut parts = Vec::from_iter(head.uri.path().split('/').skip_while(|part| *part != "v1").skip(1));
        parts.drain(..if parts[0] == "namespaces" { 2 } else { 0 });
        let trouble = self.0.borrow().trouble;
        Ok(match (trouble, head.method.as_str(), &parts[..]) {
            (Some(Trouble::Refusing), ..) | (Some(Trouble::Unwatchable), "GET", [_]) => Err("connection refused")?,
            (Some(Trouble::Silent), ..) => std::future::pending().await,
            (Some(Trouble::Busy(seconds)), ..) => {
                let mut busy = answer(429, "Too many requests, please try again later.");
                busy.headers_mut().insert("retry-after", seconds.into());
                busy
            }
            (Some(Trouble::Answering(code, text)), ..) => answer(code, text),
            (_, "GET", [kind]) => self.follow(kind, head.uri.query().unwrap_or_default()),
            (_, "POST", [_, _, "token"]) => answer(201, json!({"status": {"token": "hush-token"}})),
            (_, "POST", [kind]) => self.write(kind, body["metadata"]["name"].as_str().unwrap(), body.clone()),
            (_, _, [kind, name, ..]) if self.get(kind, name).is_null() => answer(404, "{}"),
            (_, "GET", [kind, name]) => answer(200, self.get(kind, name)),
            (_, "PATCH", [kind, name, ..]) => self.write(kind, name, body),
            (_, "DELETE", [kind, name]) if body["preconditions"]["uid"] == self.get(kind, name)["metadata"]["uid"] => {
                self.remove(kind, name);
                answer(200, "{}")
            }
            _ => answer(409, "{}"),
        })
    }

    fn write(&self, kind: &str, name: &str, patch: Value) -> Answer {
        let (given, stored) = (&patch["metadata"], &self.get(kind, name)["metadata"]);
        for (field, code) in [("uid", 422), ("resourceVersion", 409)] {
            if given.get(field).is_some_and(|value| *value != stored[field]) {
                return answer(code, json!({"message": format!("metadata.{field} differs")}));
            }
        }
        self.patch(kind, name, patch);
        answer(200, self.get(kind, name))
    }

    /// A list, or a watch.
    fn follow(&self, kind: &str, query: &str) -> Answer {
        let option = |prefix| query.split('&').find_map(|part| part.strip_prefix(prefix)).map(str::to_owned);
        let (kind, name, state) = (kind.to_owned(), option("fieldSelector=metadata.name%3D"), self.0.borrow());
        let is_wanted = move |key: &Key| key.0 == kind && name.as_ref().is_none_or(|name| key.1 == *name);
        let Some(from) = option("resourceVersion=").map(|version| version.parse::<usize>().unwrap()) else {
            let items = Vec::from_iter(state.objects.iter().filter(|(key, _)| is_wanted(key)).map(|(_, it)| it));
            return answer(
                200,
                json!({"metadata": {"resourceVersion": state.history.len().to_string()}, "items": items}),
            );
        };
        if from < state.oldest {
            return answer(200, json!({"type": "ERROR", "object": {"code": 410}}).to_string() + "\n");
        }
        let lines = stream::unfold((self.0.subscribe(), from, is_wanted), |(mut news, from, is_wanted)| async move {
            let next = |state: &State| (from..state.history.len()).find(|at| is_wanted(&state.history[*at].0));
            let state = news.wait_for(|state| state.trouble.is_some() || next(state).is_some()).await.ok()?;
            let at = next(&state).filter(|_| state.trouble.is_none());
            let line = at.map(|at| Frame::data(Bytes::from(state.history[at].1.to_string() + "\n")));
            drop(state);
            Some((line.ok_or("connection reset"), (news, at.map_or(from, |at| at + 1), is_wanted)))
        });
        Response::new(StreamBody::new(lines).map_err(BoxError::from).boxed_unsync())
    }
}

fn answer(code: u16, body: impl ToString) -> Answer {
    let body = Full::new(Bytes::from(body.to_string())).map_err(BoxError::from).boxed_unsync();
    Response::builder().status(code).body(body).unwrap()
}

/// Lists are replaced, which is enough while nobody else writes to those that the node does.
pub(crate) fn merge(target: &mut Value, patch: Value) {
    if patch.is_object() && !target.is_object() {
        *target = json!({});
    }
    match (target, patch) {
        (Value::Object(fields), Value::Object(patch)) => {
            patch.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Value::Null), value));
        }
        (target, Value::Array(items)) => *target = items.into_iter().filter(|it| it.get("$patch").is_none()).collect(),
        (target, patch) => *target = patch,
    }
}
