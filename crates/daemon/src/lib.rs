//! What a process needs to run as a service.
//!
//! | Module | Has |
//! |---|---|
//! | `supervisor` | what systemd is told: readiness, a status line, and pings for its watchdog |
//! | `socket` | a socket that only root can connect to |
//! | `memory` | the threads and the heap of a process that is mostly idle |

mod memory;
mod socket;
mod supervisor;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

pub use memory::{frugal_runtime, give_memory_back, serving_runtime};
pub use socket::{Socket, remove_if_stale};
pub use supervisor::{meet_supervisor, notify_ready, notify_status, vouch_by};

/// Catches SIGTERM and SIGINT from now on. The future ends at the first, and until then it pings systemd's watchdog.
pub fn termination() -> Result<impl Future<Output = ()>> {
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
