//! A watch or a log over WebSocket, as browsers and some Java clients ask for.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::{HeaderValue, StatusCode};
use hyper_util::rt::TokioIo;
use minke_model::Status;
use minke_serving::Client;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::Reply;
use crate::Result;
use crate::request::{Request, header};

const BINARY: &str = "binary.k8s.io";
const BASE64: &str = "base64.binary.k8s.io";
const NORMAL_CLOSURE: [u8; 2] = 1000_u16.to_be_bytes();
/// The most that a control frame holds. The client has nothing else to say.
const MAX_PAYLOAD_BYTES: u8 = 125;

pub(crate) fn is_websocket(request: &Request) -> bool {
    header(request.headers(), UPGRADE).eq_ignore_ascii_case("websocket")
}

/// One text message for each event. Each item of `lines` is one or more whole lines.
pub(crate) fn watch_over_websocket(
    request: Request,
    client: &Client,
    lines: impl Stream<Item = Bytes> + Send + 'static,
) -> Result<Reply> {
    let protocol = offers(&request).next().map(str::to_owned);
    let split = |some: Bytes| Vec::from_iter(some.split_inclusive(|byte| *byte == b'\n').map(|it| some.slice_ref(it)));
    serve(request, client, protocol, Data::Text, lines.map(split).flat_map(stream::iter).boxed())
}

/// The first message is empty, and tells the client that the log has been found.
pub(crate) fn log_over_websocket(
    request: Request,
    client: &Client,
    log: impl Stream<Item = Bytes> + Send + 'static,
) -> Result<Reply> {
    let protocol = offers(&request).find(|offer| [BINARY, BASE64].contains(offer)).map(str::to_owned);
    let messages = stream::iter([Bytes::new()]).chain(log);
    match protocol.as_deref() {
        None if offers(&request).next().is_some() => {
            Err(Status::bad_request(format_args!("a log's WebSocket protocol must be {BINARY} or {BASE64}")))
        }
        Some(BASE64) => {
            serve(request, client, protocol, Data::Text, messages.map(|it| BASE64_STANDARD.encode(it).into()).boxed())
        }
        _ => serve(request, client, protocol, Data::Binary, messages.boxed()),
    }
}

/// A browser sends its token as one of them, which must not be echoed.
fn offers(request: &Request) -> impl Iterator<Item = &str> {
    let all = header(request.headers(), SEC_WEBSOCKET_PROTOCOL).split(',').map(str::trim);
    all.filter(|offer| !offer.is_empty() && !offer.starts_with("base64url.bearer."))
}

fn serve(
    mut request: Request,
    client: &Client,
    protocol: Option<String>,
    kind: Data,
    messages: BoxStream<'static, Bytes>,
) -> Result<Reply> {
    let key = request.headers().get(SEC_WEBSOCKET_KEY).ok_or_else(|| Status::bad_request("no Sec-WebSocket-Key"))?;
    let accept = derive_accept_key(key.as_bytes());
    let mut reply = Reply::default();
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    let headers = [(UPGRADE, "websocket"), (CONNECTION, "Upgrade"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    for (name, value) in
        headers.into_iter().chain(protocol.as_deref().map(|protocol| (SEC_WEBSOCKET_PROTOCOL, protocol)))
    {
        reply.headers_mut().insert(name, HeaderValue::from_str(value).map_err(Status::bad_request)?);
    }
    let upgrade = hyper::upgrade::on(&mut request);
    client.continue_with(Box::pin(async move {
        let Ok(upgraded) = upgrade.await else { return };
        let ((reader, mut writer), (pings, pinged)) = (tokio::io::split(TokioIo::new(upgraded)), mpsc::channel(1));
        let speaking = async {
            speak(&mut writer, kind, messages, pinged).await?;
            send(&mut writer, OpCode::Control(Control::Close), &NORMAL_CLOSURE).await
        };
        // The end of listening closes the channel, which ends the speaking.
        tokio::select! {
            _ = speaking => {}
            () = async { drop(listen(reader, pings).await); std::future::pending().await } => {}
        }
    }));
    Ok(reply)
}

async fn speak(
    writer: &mut (impl AsyncWrite + Unpin),
    kind: Data,
    mut messages: BoxStream<'static, Bytes>,
    mut pinged: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    loop {
        tokio::select! {
            ping = pinged.recv() => {
                let Some(payload) = ping else { return Ok(()) };
                send(writer, OpCode::Control(Control::Pong), &payload).await?;
            }
            message = messages.next() => {
                let Some(message) = message else { return Ok(()) };
                send(writer, OpCode::Data(kind), &message).await?;
            }
        }
    }
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), opcode: OpCode, payload: &[u8]) -> io::Result<()> {
    let mut frame = Vec::new();
    FrameHeader { opcode, ..FrameHeader::default() }
        .format(payload.len() as u64, &mut frame)
        .map_err(io::Error::other)?;
    frame.extend(payload);
    writer.write_all(&frame).await?;
    writer.flush().await
}

/// Passes pings on, until the client closes.
async fn listen(mut reader: impl AsyncRead + Unpin, pings: mpsc::Sender<Vec<u8>>) -> io::Result<()> {
    loop {
        let mut head = [0; 6];
        reader.read_exact(&mut head).await?;
        let [first, second, mask @ ..] = head;
        let (opcode, length) = (OpCode::from(first & 0xf), second & 0x7f);
        if opcode == OpCode::Control(Control::Close) || length > MAX_PAYLOAD_BYTES {
            return Ok(());
        }
        let mut payload = vec![0; length.into()];
        reader.read_exact(&mut payload).await?;
        if opcode == OpCode::Control(Control::Ping) {
            payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
            pings.send(payload).await.map_err(io::Error::other)?;
        }
    }
}
