//! tokio's timers count the time that the machine has been awake, so one that is set for a time of day can go wrong.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// In place of a timer that cannot be set.
const FALLBACK: Duration = Duration::from_secs(600);

/// It becomes readable at `time`, in seconds since 1970, or as soon as the clock is set or the machine has slept.
pub fn alarm(time: u64) -> io::Result<AsyncFd<OwnedFd>> {
    let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
    let it_value = Timespec { tv_sec: time.try_into().unwrap_or(i64::MAX), tv_nsec: 0 };
    let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
    timerfd_settime(&timer, flags, &Itimerspec { it_interval: Timespec::default(), it_value })?;
    crate::watch(timer, Interest::READABLE)
}

/// Waits for such an alarm. It may return early, so the caller looks at the clock again.
pub async fn until(time: u64) {
    if let Err(error) = async { alarm(time)?.readable().await.map(drop) }.await {
        tracing::warn!("cannot set a timer by the wall clock, so renewals may be {FALLBACK:?} late: {error}");
        tokio::time::sleep(FALLBACK).await;
    }
}

#[tokio::test]
async fn an_alarm_rings_for_a_time_that_has_come_and_not_before() {
    alarm(1).unwrap().readable().await.unwrap().retain_ready();
    let never = alarm(u64::MAX).unwrap();
    assert_eq!(rustix::io::read(&never, &mut [0; 8]), Err(rustix::io::Errno::AGAIN));
}
