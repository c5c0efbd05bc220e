//! WebSocket clients, on a library's framing: one of channels, and a tunnel.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::fixture::dial;

/// The library checks the server's proof, and that it chose the protocol.
fn connect(url: &str, protocol: &str) -> WebSocket<TcpStream> {
    let request = ClientRequestBuilder::new(url.replacen("http", "ws", 1).parse().unwrap());
    let request = if protocol.is_empty() { request } else { request.with_sub_protocol(protocol) };
    tungstenite::client(request, dial(url).0).unwrap().0
}

pub(crate) struct Channels {
    pub(crate) socket: WebSocket<TcpStream>,
    base64: bool,
}

impl Channels {
    pub(crate) fn connect(url: &str, protocol: &str) -> Self {
        Self { socket: connect(url, protocol), base64: protocol.contains("base64") }
    }

    pub(crate) fn send(&mut self, channel: u8, bytes: &[u8]) {
        let message = match self.base64 {
            true => Message::text(format!("{channel}{}", BASE64_STANDARD.encode(bytes))),
            false => Message::binary([&[channel], bytes].concat()),
        };
        self.socket.send(message).unwrap();
    }

    /// `None` after a normal close.
    pub(crate) fn receive(&mut self) -> Option<(u8, Vec<u8>)> {
        match (self.socket.read().unwrap(), self.base64) {
            (Message::Binary(bytes), false) => Some((bytes[0], bytes[1..].to_vec())),
            (Message::Text(text), true) => {
                Some((text.as_bytes()[0] - b'0', BASE64_STANDARD.decode(&text[1..]).unwrap()))
            }
            (Message::Close(Some(close)), _) if u16::from(close.code) == 1000 => None,
            (Message::Pong(_), _) => self.receive(),
            (other, _) => panic!("unexpected {other:?}"),
        }
    }

    /// What each channel carries until the close.
    pub(crate) fn read_all(&mut self) -> [Vec<u8>; 4] {
        let mut channels = <[Vec<u8>; 4]>::default();
        while let Some((channel, bytes)) = self.receive() {
            channels[usize::from(channel)].extend(bytes);
        }
        channels
    }
}

pub(crate) struct Tunnel(WebSocket<TcpStream>, VecDeque<u8>);

impl Tunnel {
    pub(crate) fn connect(url: &str) -> Self {
        Self(connect(url, "SPDY/3.1+portforward.k8s.io"), VecDeque::new())
    }
}

impl Read for Tunnel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.1.is_empty() {
            self.1.extend(self.0.read().map_err(io::Error::other)?.into_data());
        }
        self.1.read(buffer)
    }
}

impl Write for Tunnel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Message::binary(bytes.to_vec())).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
