//! What a command needs to run as a service: a log, a socket, a word to its supervisor, and the signals that end it.

mod logging;
mod memory;
mod socket;
mod supervisor;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::logging::{LogFormat, start_logging};
pub(crate) use self::memory::{frugal_runtime, give_memory_back, serving_runtime};
pub(crate) use self::socket::{Socket, remove_if_stale};
pub(crate) use self::supervisor::{meet_supervisor, notify_ready, notify_status, vouch_by};

/// Catches SIGTERM and SIGINT from now on. The future ends at the first, and until then it pings systemd's watchdog.
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    let catch = |kind| signal(kind).context("catching signals");
    let (mut terminate, mut interrupt) = (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = supervisor::ping_watchdog() => {}
        }
        supervisor::notify_stopping();
    })
}
