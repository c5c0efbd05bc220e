//! Calls to an API server, in JSON, within a time limit and a rate.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use minke_model::Sieve;
use minke_throttle::{Rate, Throttle};
use serde_json::{Value, json};
use tokio::sync::watch;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A list of every Service of a very large cluster.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_MESSAGE_CHARS: usize = 1024;
/// Whatever a server asks for, it is tried again after this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A server allows one connection 100 streams, and a watch holds its stream for minutes.
const WATCHES_PER_CONNECTION: usize = 64;
const RENEW_SERVER: &str = ". To recover, check this machine's clock; if that is right, renew the API server's \
    certificate, as with `kubeadm certs renew all` on each control-plane node, and restart the control plane";

pub(crate) const JSON: &str = "application/json";
/// Media types that ask for nothing but the metadata: of one object or of a watch's, and of a list's.
pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub(crate) type Body = UnsyncBoxBody<Bytes, BoxError>;

/// One connection to the server, made again when it breaks. A request's URI is only a path and a query.
pub type Transport = BoxCloneSyncService<Request<Full<Bytes>>, Response<Body>, BoxError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused { code: u16, message: String, retry_after: Duration },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    /// It does not say what was wrong, since that may quote a secret.
    #[error("the API server's answer is not what was asked for")]
    Garbled,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether the server says that this object does not exist, and not only that it does not serve the path.
    pub fn is_not_found(&self, name: &str) -> bool {
        matches!(self, Self::Refused { code: 404, message, .. } if message.ends_with(&format!("{name:?} not found")))
    }

    /// How long the server has asked to be left alone.
    pub fn retry_after(&self) -> Duration {
        if let Self::Refused { retry_after, .. } = self { *retry_after } else { Duration::ZERO }
    }

    /// `retry_after` is the header's count of seconds, if there was one.
    pub(crate) fn of_status(code: u16, status: &Value, retry_after: Option<u64>) -> Self {
        let message = match status["message"].as_str() {
            _ if code == 401 => "the API server does not accept the kubeconfig's credentials".into(),
            Some(message) => message.chars().take(MAX_MESSAGE_CHARS).collect(),
            None => format!("the API server answered {code}"),
        };
        let seconds = retry_after.or(status["details"]["retryAfterSeconds"].as_u64()).unwrap_or(0);
        Self::Refused { code, message, retry_after: Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER) }
    }

    pub(crate) fn unreachable(error: BoxError) -> Self {
        let causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        // The TLS library's own error is out of reach, inside I/O errors.
        let remedy = if cause.contains("peer certificate: certificate expired") { RENEW_SERVER } else { "" };
        Self::Unreachable(cause + remedy)
    }
}

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    throttle: Arc<Throttle>,
    /// Whether a pod may be waiting for its calls.
    is_pressing: bool,
}

struct Shared {
    connect: Box<dyn Fn() -> Transport + Send + Sync>,
    for_calls: Transport,
    /// Each is shared with the watches that use it.
    for_watches: Mutex<Vec<Arc<Transport>>>,
    pressing_calls: watch::Sender<usize>,
}

impl Client {
    pub fn new(connect: impl Fn() -> Transport + Send + Sync + 'static, rate: Rate) -> Self {
        let (for_calls, connect) = (connect(), Box::new(connect));
        let shared =
            Shared { connect, for_calls, for_watches: Mutex::default(), pressing_calls: watch::Sender::new(0) };
        Self { shared: Arc::new(shared), throttle: Arc::new(Throttle::new(rate)), is_pressing: true }
    }

    /// The same server, for calls that have a rate of their own and that no pod waits for.
    pub fn aside(&self, rate: Rate) -> Self {
        Self { shared: self.shared.clone(), throttle: Arc::new(Throttle::new(rate)), is_pressing: false }
    }

    /// Waits until no pressing call has been in flight for this long.
    pub async fn lull(&self, length: Duration) {
        let mut calls = self.shared.pressing_calls.subscribe();
        while calls.wait_for(|count| *count == 0).await.is_ok() {
            if tokio::time::timeout(length, calls.changed()).await.is_err() {
                return;
            }
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value, Error> {
        self.get_as(path, JSON).await
    }

    pub async fn get_as(&self, path: &str, accept: &'static str) -> Result<Value, Error> {
        self.get_part(path, accept, Sieve::Whole).await
    }

    pub(crate) async fn get_part(&self, path: &str, accept: &'static str, kept: Sieve) -> Result<Value, Error> {
        self.call(Call { accept, kept, ..Call::new(Method::GET, path, String::new()) }).await
    }

    pub async fn post(&self, path: &str, object: &Value) -> Result<Value, Error> {
        self.call(Call::new(Method::POST, path, object.to_string())).await
    }

    pub async fn put(&self, path: &str, object: &Value) -> Result<Value, Error> {
        self.call(Call::new(Method::PUT, path, object.to_string())).await
    }

    /// A strategic merge patch. The answer comes without its `managedFields`.
    pub async fn patch(&self, path: &str, patch: String) -> Result<Value, Error> {
        let content_type = "application/strategic-merge-patch+json";
        self.call(Call { content_type, kept: Sieve::CONTENT, ..Call::new(Method::PATCH, path, patch) }).await
    }

    /// A JSON merge patch, which replaces lists whole, and which custom resources take too.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value, Error> {
        let content_type = "application/merge-patch+json";
        self.call(Call { content_type, ..Call::new(Method::PATCH, path, patch.to_string()) }).await
    }

    /// A server-side apply, whose `path` names the field manager. Returns the server's warnings.
    pub async fn apply(&self, path: &str, object: &Value) -> Result<Vec<String>, Error> {
        let content_type = "application/apply-patch+yaml";
        let call = Call { content_type, ..Call::new(Method::PATCH, path, object.to_string()) };
        self.throttle.turn().await;
        let answer = within_the_limit(send(&self.shared.for_calls, call)).await?;
        Ok(answer.headers().get_all(WARNING).iter().map(|header| text_of_warning(header.as_bytes())).collect())
    }

    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value, Error> {
        self.call(Call::new(Method::DELETE, path, options.to_string())).await
    }

    /// Removes the pod with this uid at once. It is fine if that one is gone, or if another has its name.
    pub async fn remove_pod(&self, path: &str, uid: &str) -> Result<(), Error> {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        match self.delete(path, &options).await {
            Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }

    async fn call(&self, call: Call<'_>) -> Result<Value, Error> {
        let _counted = self.is_pressing.then(|| Counted::new(&self.shared.pressing_calls));
        self.throttle.turn().await;
        let kept = call.kept;
        within_the_limit(async { read(send(&self.shared.for_calls, call).await?.into_body(), kept).await }).await
    }

    /// The connection counts as in use for as long as it is kept.
    pub(crate) async fn stream(&self, path: &str, accept: &'static str) -> Result<(Body, Arc<Transport>), Error> {
        let connection = {
            let mut all = self.shared.for_watches.lock().unwrap_or_else(PoisonError::into_inner);
            all.iter().find(|each| Arc::strong_count(each) <= WATCHES_PER_CONNECTION).cloned().unwrap_or_else(|| {
                let another = Arc::new((self.shared.connect)());
                all.push(another.clone());
                another
            })
        };
        let call = Call { accept, ..Call::new(Method::GET, path, String::new()) };
        Ok((within_the_limit(send(&connection, call)).await?.into_body(), connection))
    }
}

struct Call<'a> {
    method: Method,
    path: &'a str,
    body: String,
    content_type: &'static str,
    accept: &'static str,
    /// Of the answer.
    kept: Sieve,
}

impl<'a> Call<'a> {
    fn new(method: Method, path: &'a str, body: String) -> Self {
        Self { method, path, body, content_type: JSON, accept: JSON, kept: Sieve::Whole }
    }
}

async fn within_the_limit<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = |_| Err(Error::Unreachable(format!("no answer within {TIME_LIMIT:?}")));
    tokio::time::timeout(TIME_LIMIT, call).await.unwrap_or_else(silent)
}

async fn send(transport: &Transport, call: Call<'_>) -> Result<Response<Body>, Error> {
    let Call { method, path, body, content_type, accept, .. } = call;
    let request = Request::builder().method(method).uri(path).header(ACCEPT, accept).header(CONTENT_TYPE, content_type);
    let request = request.body(body.into()).map_err(|error| Error::unreachable(error.into()))?;
    let (head, body) = transport.clone().oneshot(request).boxed().await.map_err(Error::unreachable)?.into_parts();
    if head.status.is_success() {
        return Ok(Response::from_parts(head, body));
    }
    let retry_after = head.headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    Err(match (head.status.as_u16(), read(body, Sieve::Whole).await) {
        // Only the API server's own word means that an object has gone, and not that of a proxy on the way to it.
        (404, Err(_)) => Error::Unreachable("something else answered 404".into()),
        (code, status) => Error::of_status(code, &status.unwrap_or_default(), retry_after),
    })
}

/// The header is a code, an agent and a quoted string.
fn text_of_warning(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    serde_json::from_str(header.splitn(3, ' ').last().unwrap_or_default()).unwrap_or_else(|_| header.to_string())
}

async fn read(body: Body, kept: Sieve) -> Result<Value, Error> {
    let bytes = Limited::new(body, MAX_ANSWER_BYTES).collect().boxed().await.map_err(Error::unreachable)?.to_bytes();
    kept.parse(&bytes).map_err(|_| Error::Garbled)
}

struct Counted<'a>(&'a watch::Sender<usize>);

impl<'a> Counted<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
