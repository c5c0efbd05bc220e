//! A watch over WebSocket, as browsers and some Java clients ask for: one text message for each event.

use std::io;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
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

const NORMAL_CLOSURE: [u8; 2] = 1000_u16.to_be_bytes();
/// The most that a control frame holds. A watcher has nothing else to say.
const MAX_PAYLOAD_BYTES: u8 = 125;

pub(crate) fn is_websocket(request: &Request) -> bool {
    header(request.headers(), UPGRADE).eq_ignore_ascii_case("websocket")
}

/// Each item of `lines` is one or more whole lines.
pub(crate) fn over_websocket(
    mut request: Request,
    client: &Client,
    lines: impl Stream<Item = Bytes> + Send + 'static,
) -> Result<Reply> {
    let key = request.headers().get(SEC_WEBSOCKET_KEY).ok_or_else(|| Status::bad_request("no Sec-WebSocket-Key"))?;
    let accept = derive_accept_key(key.as_bytes());
    let mut offers = header(request.headers(), SEC_WEBSOCKET_PROTOCOL).split(',').map(str::trim);
    let protocol = offers.find(|offer| !offer.is_empty() && !offer.starts_with("base64url.bearer."));
    let mut reply = Reply::default();
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    let headers = [(UPGRADE, "websocket"), (CONNECTION, "Upgrade"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    for (name, value) in headers.into_iter().chain(protocol.map(|protocol| (SEC_WEBSOCKET_PROTOCOL, protocol))) {
        reply.headers_mut().insert(name, HeaderValue::from_str(value).map_err(Status::bad_request)?);
    }
    let upgrade = hyper::upgrade::on(&mut request);
    client.continue_with(Box::pin(async {
        let Ok(upgraded) = upgrade.await else { return };
        let ((reader, mut writer), (pings, pinged)) = (tokio::io::split(TokioIo::new(upgraded)), mpsc::channel(1));
        let speaking = async {
            speak(&mut writer, lines, pinged).await?;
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
    lines: impl Stream<Item = Bytes>,
    mut pinged: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let mut lines = pin!(lines);
    loop {
        tokio::select! {
            ping = pinged.recv() => {
                let Some(payload) = ping else { return Ok(()) };
                send(writer, OpCode::Control(Control::Pong), &payload).await?;
            }
            next = lines.next() => {
                let Some(next) = next else { return Ok(()) };
                for line in next.split_inclusive(|byte| *byte == b'\n') {
                    send(writer, OpCode::Data(Data::Text), line).await?;
                }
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
