//! Agrees with a client on a transport and a protocol: the first that it offers and the server knows.

use http::header::{
    CONNECTION, CONTENT_TYPE, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tungstenite::handshake::derive_accept_key;

use crate::Request;
use crate::session::Transport::{self, Channels, Spdy, Tunnel};
use crate::session::{MAX_CHANNEL_PORTS, Session};
use crate::wire::Framing::{Base64, Binary};

pub(super) type Response = http::Response<String>;

const SPDY_PROTOCOL: HeaderName = HeaderName::from_static("x-stream-protocol-version");
const KNOWN_PROTOCOLS: HeaderName = HeaderName::from_static("x-accepted-stream-protocol-versions");

/// A name, and the transport and version that it stands for. The empty name is for a client that offers none.
type Protocol = (&'static str, Transport, u8);

const FOR_COMMANDS: &[Protocol] = &[
    ("v4.channel.k8s.io", Spdy, 4),
    ("v3.channel.k8s.io", Spdy, 3),
    ("v2.channel.k8s.io", Spdy, 2),
    ("channel.k8s.io", Spdy, 1),
    ("v5.channel.k8s.io", Channels(Binary), 5),
    ("v4.channel.k8s.io", Channels(Binary), 4),
    ("v4.base64.channel.k8s.io", Channels(Base64), 4),
    ("channel.k8s.io", Channels(Binary), 1),
    ("base64.channel.k8s.io", Channels(Base64), 1),
    ("", Channels(Binary), 1),
];
const FOR_PORTS: &[Protocol] = &[
    ("portforward.k8s.io", Spdy, 1),
    ("SPDY/3.1+portforward.k8s.io", Tunnel, 1),
    ("v4.channel.k8s.io", Channels(Binary), 4),
    ("v4.base64.channel.k8s.io", Channels(Base64), 4),
    ("", Channels(Binary), 4),
];

pub(super) struct Refusal {
    status: StatusCode,
    message: String,
    headers: Vec<(HeaderName, &'static str)>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), headers: vec![(CONNECTION, "close"), (CONTENT_TYPE, "text/plain")] }
    }

    fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn into_response(self) -> Response {
        response(self.status, self.headers, self.message + "\n")
    }
}

pub(super) fn negotiate(
    method: &Method,
    headers: &HeaderMap,
    request: Request,
) -> Result<(Session, Response), Refusal> {
    if !matches!(*method, Method::GET | Method::POST) {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "a stream is opened by GET or POST"));
    }
    let has = |name, wanted: &str| list(headers, name).any(|word| word.eq_ignore_ascii_case(wanted));
    let is_spdy = has(&UPGRADE, "SPDY/3.1");
    if !(has(&CONNECTION, "upgrade") && (is_spdy || has(&UPGRADE, "websocket"))) {
        return Err(Refusal::bad("a stream needs an upgrade to SPDY/3.1 or websocket"));
    }
    let (upgrade, protocol_header) =
        if is_spdy { ("SPDY/3.1", SPDY_PROTOCOL) } else { ("websocket", SEC_WEBSOCKET_PROTOCOL) };
    let (name, transport, version) = choose(&request, is_spdy, list(headers, &protocol_header).collect())?;
    if let (Request::PortForward { ports, .. }, Channels(_)) = (&request, transport)
        && !(1..=MAX_CHANNEL_PORTS).contains(&ports.len())
    {
        return Err(Refusal::bad(format!("this protocol needs from 1 to {MAX_CHANNEL_PORTS} ports in the request")));
    }

    let proof = if is_spdy { None } else { Some(websocket_proof(headers)?) };
    let mut answer = vec![(CONNECTION, "Upgrade"), (UPGRADE, upgrade)];
    answer.extend((!name.is_empty()).then_some((protocol_header, name)));
    answer.extend(proof.as_deref().map(|proof| (SEC_WEBSOCKET_ACCEPT, proof)));
    Ok((Session { request, transport, version }, response(StatusCode::SWITCHING_PROTOCOLS, answer, String::new())))
}

fn choose(request: &Request, is_spdy: bool, mut offered: Vec<&str>) -> Result<Protocol, Refusal> {
    let table = if matches!(request, Request::PortForward { .. }) { FOR_PORTS } else { FOR_COMMANDS };
    let known = || table.iter().copied().filter(|(_, transport, _)| (*transport == Spdy) == is_spdy);
    if offered.is_empty() {
        offered.push("");
    }
    offered.iter().find_map(|offer| known().find(|(name, ..)| name == offer)).ok_or_else(|| {
        let names: Vec<_> = known().map(|(name, ..)| name).filter(|name| !name.is_empty()).collect();
        let message = format!("the client offers none of the protocols {}", names.join(", "));
        let mut refusal = Refusal::new(StatusCode::FORBIDDEN, message);
        refusal.headers.extend(names.into_iter().map(|name| (KNOWN_PROTOCOLS, name)));
        refusal
    })
}

fn websocket_proof(headers: &HeaderMap) -> Result<String, Refusal> {
    let key = headers.get(SEC_WEBSOCKET_KEY).filter(|_| list(headers, &SEC_WEBSOCKET_VERSION).eq(["13"]));
    let key = key.ok_or_else(|| Refusal::bad("a WebSocket needs Sec-WebSocket-Key, and Sec-WebSocket-Version 13"))?;
    Ok(derive_accept_key(key.as_bytes()))
}

/// The words of a header, which may be repeated or have commas.
fn list<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|word| !word.is_empty())
}

fn response(status: StatusCode, headers: Vec<(HeaderName, &str)>, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_str(value).ok()?)));
    response.headers_mut().extend(headers);
    response
}
