//! Shapes what a client gets.

mod form;
mod members;
mod table;
mod websocket;

use bytes::Bytes;
pub(crate) use form::{Form, media_ranges};
use futures_util::{Stream, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
pub(crate) use members::metadata_only;
use minke_model::Status;
use minke_serving::Body;
use serde_json::{Value, json};
pub(crate) use websocket::{is_websocket, log_over_websocket, watch_over_websocket};

pub(crate) const JSON: &str = "application/json";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";
/// Clients and proxies limit the size of a response's head.
const MAX_WARNING_CHARS: usize = 1024;
const MAX_ALL_WARNING_BYTES: usize = 16 << 10;

pub(crate) type Reply = Response<Body>;

fn with_body(code: u16, content_type: &'static str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    *reply.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    reply
}

pub(crate) fn whole(code: u16, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    with_body(code, content_type, Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

/// The stream is polled only as fast as the client reads.
pub(crate) fn streamed(body: impl Stream<Item = Bytes> + Send + 'static) -> Reply {
    with_body(200, JSON, StreamBody::new(body.map(|bytes| Ok(Frame::data(bytes)))).boxed_unsync())
}

pub(crate) fn refusal(status: &Status) -> Reply {
    let mut reply = whole(status.code, JSON, format!("{}\n", status.to_json()));
    if let Some(seconds) = status.details["retryAfterSeconds"].as_u64() {
        reply.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    reply
}

/// The Status for a write that has no object to show.
pub(crate) fn success() -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"})
}

pub(crate) fn no_such_page() -> Reply {
    whole(404, TEXT, "404 page not found\n")
}

pub(crate) fn add_warnings(reply: &mut Reply, warnings: Vec<String>) {
    let (mut room, count) = (MAX_ALL_WARNING_BYTES, warnings.len());
    for (index, warning) in warnings.into_iter().enumerate() {
        let text = if room == 0 { format!("and {} more warnings", count - index) } else { warning };
        let text: String = text.chars().take(MAX_WARNING_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let value = format!("299 - \"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
            reply.headers_mut().append(WARNING, value);
        }
        if room == 0 {
            break;
        }
        room = room.saturating_sub(value.len());
    }
}
