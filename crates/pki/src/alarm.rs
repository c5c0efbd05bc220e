//! Waits by the wall clock, which is what certificates expire by.

use std::io;
use std::time::Duration;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Returns once the clock has reached `time`, also if it gets there by being set or by a suspension.
pub async fn at(time: u64) {
    if let Err(error) = wait(time).await {
        tracing::warn!("cannot set a timer for the renewal of certificates: {error}");
        tokio::time::sleep(Duration::from_secs(crate::RETRY_AFTER)).await;
    }
}

async fn wait(time: u64) -> io::Result<()> {
    let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
    let it_value = Timespec { tv_sec: time.try_into().unwrap_or(i64::MAX), tv_nsec: 0 };
    // Any change of the clock rings it, so that one which was far ahead does not put renewals off.
    let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
    timerfd_settime(&timer, flags, &Itimerspec { it_interval: Timespec::default(), it_value })?;
    #[allow(deprecated, reason = "it is sound for an `OwnedFd`, and its replacement is unsafe")]
    let timer = AsyncFd::with_interest(timer, Interest::READABLE)?;
    timer.readable().await.map(drop)
}
