//! Timers count the time that the machine has been awake, so one that is set for a time of day can go wrong.

use std::io;
use std::os::fd::OwnedFd;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Calls `tell` whenever the clock has been set or the machine has slept, for ever.
pub(crate) async fn on_jump(tell: impl Fn()) {
    let error = loop {
        // It is set first, so that no jump goes untold.
        let alarm = match alarm() {
            Ok(alarm) => alarm,
            Err(error) => break error,
        };
        tell();
        if let Err(error) = alarm.readable().await {
            break error;
        }
    };
    tracing::warn!("cannot watch the clock, so CronJobs will be late if it is set or the machine sleeps: {error}");
}

/// A timer that is never due. The kernel cancels it when the clock jumps, and that makes it readable.
fn alarm() -> io::Result<AsyncFd<OwnedFd>> {
    let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
    let never = Itimerspec { it_interval: Timespec::default(), it_value: Timespec { tv_sec: i64::MAX, tv_nsec: 0 } };
    timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET, &never)?;
    #[allow(deprecated, reason = "it is sound for an `OwnedFd`, and its replacement is unsafe")]
    AsyncFd::with_interest(timer, Interest::READABLE)
}

#[tokio::test]
async fn the_alarm_can_be_set_and_does_not_ring_by_itself() {
    let alarm = alarm().unwrap();
    assert_eq!(rustix::io::read(alarm.get_ref(), &mut [0; 8]), Err(rustix::io::Errno::AGAIN));
}
