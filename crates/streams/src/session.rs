//! A request whose client has come, and the protocol that they agreed on.

mod command;
mod forward;
mod resize;
mod status;

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use self::command::Command;
use self::forward::Forwarder;
use crate::connection::{self, Terms};
use crate::wire::{Framing, Wire};
use crate::{Backend, Limits, Request};

/// Beyond this a channel's number is no longer one character of text.
pub(crate) const MAX_CHANNEL_PORTS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Spdy,
    Tunnel,
    Channels(Framing),
}

pub(crate) struct Session {
    pub(crate) request: Request,
    pub(crate) transport: Transport,
    /// Of the protocol for commands. 3 adds a SPDY stream for the terminal's size, and 4 the exit code.
    pub(crate) version: u8,
}

impl Session {
    pub(crate) async fn run(self, socket: impl AsyncRead + AsyncWrite + Unpin, backend: &dyn Backend, limits: Limits) {
        let over_channels = matches!(self.transport, Transport::Channels(_));
        let terms = |channels, stall, grace| {
            let wire = match self.transport {
                Transport::Spdy => Wire::Spdy,
                Transport::Tunnel => Wire::Tunnel,
                Transport::Channels(framing) => Wire::Channels(framing, channels),
            };
            Terms { wire, streams: limits.streams, idle: limits.idle, stall, grace }
        };
        let (container, command, wanted) = match &self.request {
            Request::Exec { container, command, wanted } => (container, Some(command.as_slice()), *wanted),
            Request::Attach { container, wanted } => (container, None, *wanted),
            Request::PortForward { sandbox, ports } => {
                let is_alone = over_channels && ports.len() == 1;
                let terms = terms(forward::channels(ports), (!is_alone).then_some(limits.stall), limits.grace);
                let forwarder = Forwarder { backend, sandbox, over_channels, setup: limits.setup };
                return connection::run(socket, terms, |opened| forwarder.run(opened)).await;
            }
        };
        let (version, setup) = (self.version, limits.setup);
        let command = Command { backend, container, command, wanted, over_channels, version, setup };
        let terms = terms(command.streams(), None, if wanted.stdin { limits.grace } else { Duration::ZERO });
        connection::run(socket, terms, |opened| command.run(opened)).await;
    }
}
