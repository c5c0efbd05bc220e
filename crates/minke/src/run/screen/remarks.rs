//! The lines of minke's own, which wait here for their turn among containers' output.
//!
//! The printer tells each when its turn comes. But the printer may be stuck on a reader of standard output, and then
//! a second thread tells them out of turn.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::terminal;

/// How long one waits for the output that came before it.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Remarks {
    /// Each with the time that it was added.
    waiting: Mutex<VecDeque<(Instant, String)>>,
    added: Condvar,
    /// Held from taking a remark until it is written, which keeps them in order.
    telling: Mutex<()>,
}

impl Remarks {
    pub(super) fn add(&self, line: String) -> Instant {
        let (mut waiting, now) = (self.waiting(), Instant::now());
        waiting.push_back((now, line));
        self.added.notify_one();
        now
    }

    /// Prints those that were added no later than `time`, and have not been printed.
    pub(super) fn tell_until(&self, time: Instant) -> io::Result<()> {
        let _telling = self.telling.lock().unwrap_or_else(PoisonError::into_inner);
        let lines: String = {
            let mut waiting = self.waiting();
            let count = waiting.partition_point(|(added, _)| *added <= time);
            waiting.drain(..count).map(|(_, line)| line).collect()
        };
        terminal::without_bars(|| io::stderr().write_all(lines.as_bytes()))
    }

    /// Prints each that has waited too long, until a write fails.
    pub(super) fn tell_overdue(&self) -> io::Result<()> {
        loop {
            let waiting = self.added.wait_while(self.waiting(), |waiting| waiting.is_empty());
            let oldest = waiting.unwrap_or_else(PoisonError::into_inner).front().map(|(added, _)| *added);
            if let Some(added) = oldest {
                std::thread::sleep(PATIENCE.saturating_sub(added.elapsed()));
                self.tell_until(added)?;
            }
        }
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<(Instant, String)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
