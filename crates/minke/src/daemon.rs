//! What a command needs to run as a service: a log, a socket, a word to its supervisor, and the signals that end it.

mod logging;
mod memory;
mod socket;

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::logging::{LogFormat, start_logging};
pub(crate) use self::memory::{frugal_runtime, give_memory_back, serving_runtime};
pub(crate) use self::socket::{Socket, remove_if_stale};

/// Tells systemd, if that started minke with `Type=notify`.
pub(crate) fn notify_ready() {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET").filter(|socket| !socket.is_empty()) else { return };
    let send = || -> io::Result<usize> {
        let address = match socket.as_bytes() {
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
            _ => SocketAddr::from_pathname(&socket)?,
        };
        let sender = UnixDatagram::unbound()?;
        sender.set_write_timeout(Some(std::time::Duration::from_secs(5)))?;
        sender.send_to_addr(b"READY=1", &address)
    };
    if let Err(error) = send() {
        tracing::warn!("cannot report readiness to NOTIFY_SOCKET {}: {error}", socket.display());
    }
}

/// Catches SIGTERM and SIGINT from now on. The future ends at the first.
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    let catch = |kind| signal(kind).context("catching signals");
    let (mut terminate, mut interrupt) = (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
