//! Tells systemd how the daemon is, if it has asked: readiness, a status line, and pings for its watchdog.

use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::OnceLock;
use std::time::Duration;

const SEND_LIMIT: Duration = Duration::from_secs(5);
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

static SUPERVISOR: OnceLock<Supervisor> = OnceLock::new();

type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

struct Supervisor {
    socket: OsString,
    /// It kills a daemon that has not pinged for this long.
    watchdog: Option<Duration>,
    health: OnceLock<Check>,
}

/// Takes systemd's variables out of the environment, so that no plugin can speak for minke. Call it before any thread.
pub fn meet_supervisor() {
    let names = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"];
    let [socket, microseconds, pid] = names.map(minke_keeper::take_variable);
    let Some(socket) = socket.filter(|socket| !socket.is_empty()) else { return };
    let number = |text: OsString| text.to_str()?.parse::<u64>().ok();
    let is_ours = pid.is_none_or(|pid| number(pid) == Some(std::process::id().into()));
    let watchdog = microseconds.and_then(number).filter(|limit| is_ours && *limit > 0).map(Duration::from_micros);
    let _ = SUPERVISOR.set(Supervisor { socket, watchdog, health: OnceLock::new() });
}

pub fn notify_ready() {
    if let Some(Err(error)) = SUPERVISOR.get().map(|supervisor| supervisor.send("READY=1", Some(SEND_LIMIT))) {
        tracing::warn!("cannot report readiness to NOTIFY_SOCKET: {error}");
    }
}

/// The line that `systemctl status` shows.
pub fn notify_status(status: &str) {
    notify(&format!("STATUS={}", status.replace(char::is_control, " ")));
}

pub(crate) fn notify_stopping() {
    notify("STOPPING=1");
}

/// From now on the watchdog is pinged only while this passes. It must not block.
pub fn vouch_by(check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
    if let Some(supervisor) = SUPERVISOR.get() {
        let _ = supervisor.health.set(Box::new(check));
    }
}

/// It never returns. Poll it in the daemon's main task, so that the pings stop when that is stuck.
pub(crate) async fn ping_watchdog() {
    let Some(Supervisor { watchdog: Some(limit), health, .. }) = SUPERVISOR.get() else {
        return std::future::pending().await;
    };
    let mut was_well = true;
    loop {
        // Two in a row may be late, on a loaded machine.
        tokio::time::sleep(SHORTEST_PERIOD.max(*limit / 3)).await;
        let verdict = health.get().map_or(Ok(()), |check| check());
        match &verdict {
            Ok(()) => notify("WATCHDOG=1"),
            Err(cause) if was_well => tracing::error!("systemd's watchdog gets no more pings: {cause}"),
            Err(_) => {}
        }
        was_well = verdict.is_ok();
    }
}

/// It is lost if systemd is behind.
fn notify(message: &str) {
    if let Some(Err(error)) = SUPERVISOR.get().map(|supervisor| supervisor.send(message, None)) {
        tracing::debug!("cannot send {message} to NOTIFY_SOCKET: {error}");
    }
}

impl Supervisor {
    fn send(&self, message: &str, patience: Option<Duration>) -> io::Result<()> {
        let address = match self.socket.as_bytes() {
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
            _ => SocketAddr::from_pathname(&self.socket)?,
        };
        let sender = UnixDatagram::unbound()?;
        sender.set_nonblocking(patience.is_none())?;
        sender.set_write_timeout(patience)?;
        sender.send_to_addr(message.as_bytes(), &address).map(drop)
    }
}
