//! Responses. Their words are the kubelet's, which clients show and match.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;

pub(crate) const TEXT: &str = "text/plain; charset=utf-8";
pub(crate) const JSON: &str = "application/json";

pub(crate) type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

fn with_body(content_type: &'static str, body: UnsyncBoxBody<Bytes, io::Error>) -> Reply {
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    reply
}

pub(crate) fn whole(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    with_body(content_type, Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

/// An error cuts the response off, so that the client knows it to be incomplete.
pub(crate) fn streamed(
    content_type: &'static str,
    body: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Reply {
    with_body(content_type, StreamBody::new(body.map_ok(Frame::data)).boxed_unsync())
}

pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = whole(TEXT, body);
    *reply.status_mut() = status;
    reply
}

pub(crate) fn moved(location: &str) -> Reply {
    let mut reply = text(StatusCode::MOVED_PERMANENTLY, "Moved Permanently\n");
    reply.headers_mut().extend(HeaderValue::from_str(location).map(|value| (LOCATION, value)));
    reply
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn no_such_page() -> Self {
        Self::not_found("404 page not found\n")
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub(crate) fn too_many(what: &str) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, format_args!("too many {what}; try again later\n"))
    }

    pub(crate) fn into_reply(self) -> Reply {
        let mut reply = text(self.status, self.message);
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
        }
        reply
    }
}

/// Any failure of a call to the runtime is the node's own, as far as the client is concerned.
pub(crate) async fn from_runtime<T, E: Display>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Refusal> {
    let late = |_| Refusal::failed(format_args!("the runtime did not answer within {limit:?}"));
    tokio::time::timeout(limit, call).await.map_err(late)?.map_err(Refusal::failed)
}
