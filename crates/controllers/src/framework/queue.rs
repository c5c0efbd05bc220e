//! Keys that need work. However often a key is added it is there once, and it is never worked on twice at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use minke_client::Error;
use minke_throttle::doubled;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{AT_ONCE, Cache, Key, lock};

/// Most failures are conflicts with a write that the cache is about to show.
const FIRST_RETRY: Duration = Duration::from_millis(4);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// About four seconds' worth.
const FAILURES_BEFORE_TELLING: u32 = 10;
/// A longer wait is cut short, so that no sum of times can overflow. The controller then asks again.
const LONGEST_TIMER: Duration = Duration::from_secs(30 * 24 * 3600);

/// When a key needs work again if nothing changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Rest,
    After(Duration),
}

impl Next {
    /// At a time of day, if there is one. Its queue must be hurried when the clock jumps.
    pub(crate) fn at(time: Option<Timestamp>) -> Self {
        time.map_or(Self::Rest, |time| {
            Self::After(Timestamp::now().duration_until(time).try_into().unwrap_or_default())
        })
    }

    /// The sooner of the two.
    pub(crate) fn or_after(self, wait: Option<Duration>) -> Self {
        match (self, wait) {
            (Self::After(own), Some(wait)) => Self::After(own.min(wait)),
            _ => wait.map_or(self, Self::After),
        }
    }
}

pub(crate) type Outcome = Result<Next, Error>;

#[async_trait]
pub(crate) trait Controller: Sync {
    async fn sync(&self, key: &Key) -> Outcome;
}

/// Lower goes first. Keys of one rank go in the order in which they came.
pub(crate) type Rank = (i64, i64);

pub(crate) struct Queue {
    /// What the work is, to follow "cannot" in the log.
    purpose: &'static str,
    state: Mutex<State>,
    news: Notify,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Key, Entry>,
    ready: BTreeMap<(Rank, u64), Key>,
    timers: BTreeSet<(Instant, Key)>,
    arrivals: u64,
}

#[derive(Default)]
struct Entry {
    rank: Rank,
    /// It is among the ready, or will be when its present run ends.
    is_wanted: bool,
    is_running: bool,
    due: Option<Instant>,
    failures: u32,
}

impl Queue {
    pub(crate) fn new(purpose: &'static str) -> Self {
        Self { purpose, state: Mutex::default(), news: Notify::new() }
    }

    pub(crate) fn add(&self, key: &Key) {
        self.add_ranked(&mut std::iter::once((key, Rank::default())));
    }

    /// None of them starts before all are in.
    pub(crate) fn add_ranked(&self, keys: &mut dyn Iterator<Item = (&Key, Rank)>) {
        let mut state = lock(&self.state);
        for (key, rank) in keys {
            state.entry(key).rank = rank;
            state.want(key);
            self.news.notify_one();
        }
    }

    /// Has it worked on after this long at the latest.
    pub(crate) fn add_after(&self, key: &Key, wait: Duration) {
        if lock(&self.state).set_timer(key, wait) {
            self.news.notify_one();
        }
    }

    /// Has every key that waits for a time worked on now, as must be done when the clock has jumped.
    pub(crate) fn hurry(&self) {
        let keys = Vec::from_iter(lock(&self.state).entries.keys().cloned());
        keys.iter().for_each(|key| self.add(key));
    }

    /// Works for ever, from when the caches that the controller reads have been listed.
    pub(crate) async fn work(&self, controller: &dyn Controller, reads: &[&Cache]) {
        futures_util::future::join_all(reads.iter().map(|cache| cache.listed())).await;
        let mut running = FuturesUnordered::new();
        loop {
            let due = {
                let mut state = lock(&self.state);
                let due = state.ring_timers();
                while running.len() < AT_ONCE
                    && let Some(key) = state.start()
                {
                    running.push(async move { (controller.sync(&key).await, key) });
                }
                due
            };
            tokio::select! {
                Some((outcome, key)) = running.next() => self.finish(&key, outcome),
                () = self.news.notified() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
            // Work that finds nothing to write never waits, and would keep the thread.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn finish(&self, key: &Key, outcome: Outcome) {
        let mut state = lock(&self.state);
        let entry = state.entry(key);
        let failures = entry.failures;
        (entry.is_running, entry.failures) = (false, if outcome.is_ok() { 0 } else { failures.saturating_add(1) });
        let next = outcome.unwrap_or_else(|error| {
            if failures == FAILURES_BEFORE_TELLING {
                tracing::warn!("cannot {}, and will go on trying: {error}", format!("{} {key}", self.purpose).trim());
            }
            let wait = doubled([FIRST_RETRY, LONGEST_RETRY], failures);
            Next::After(wait.max(error.retry_after()))
        });
        if std::mem::take(&mut entry.is_wanted) {
            state.want(key);
        } else if let Next::After(wait) = next {
            state.set_timer(key, wait);
        } else if entry.due.is_none() {
            state.entries.remove(key);
        }
    }
}

impl State {
    fn entry(&mut self, key: &Key) -> &mut Entry {
        self.entries.entry(key.clone()).or_default()
    }

    fn want(&mut self, key: &Key) {
        let entry = self.entry(key);
        if !std::mem::replace(&mut entry.is_wanted, true) && !entry.is_running {
            let rank = entry.rank;
            self.arrivals += 1;
            self.ready.insert((rank, self.arrivals), key.clone());
        }
    }

    /// Returns whether that is sooner than it was due.
    fn set_timer(&mut self, key: &Key, wait: Duration) -> bool {
        let (due, entry) = (Instant::now() + wait.min(LONGEST_TIMER), self.entry(key));
        if entry.due.is_some_and(|sooner| sooner <= due) {
            return false;
        }
        if let Some(later) = entry.due.replace(due) {
            self.timers.remove(&(later, key.clone()));
        }
        self.timers.insert((due, key.clone()))
    }

    /// Returns when the next one is due.
    fn ring_timers(&mut self) -> Option<Instant> {
        while self.timers.first()?.0 <= Instant::now() {
            let (_, key) = self.timers.pop_first()?;
            self.entry(&key).due = None;
            self.want(&key);
        }
        self.timers.first().map(|(due, _)| *due)
    }

    /// A run sees all that has happened so far and says when the next is needed, so it cancels the key's timer.
    fn start(&mut self) -> Option<Key> {
        let (_, key) = self.ready.pop_first()?;
        let entry = self.entry(&key);
        (entry.is_wanted, entry.is_running) = (false, true);
        if let Some(due) = entry.due.take() {
            self.timers.remove(&(due, key.clone()));
        }
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    /// Each run takes 10 ms. It notes when each began, in milliseconds.
    struct Script {
        start: Instant,
        runs: Mutex<Vec<(u128, String)>>,
    }

    #[async_trait]
    impl Controller for Script {
        async fn sync(&self, key: &Key) -> Outcome {
            let now = self.start.elapsed().as_millis();
            lock(&self.runs).push((now, key.to_string()));
            sleep(Duration::from_millis(10)).await;
            match key.name() {
                "failing" if now < 40 => Err(Error::Garbled),
                "timed" if now == 0 => Ok(Next::After(Duration::from_secs(100))),
                _ => Ok(Next::Rest),
            }
        }
    }

    async fn runs(queue: &Queue, meanwhile: impl Future) -> Vec<String> {
        let script = Script { start: Instant::now(), runs: Mutex::default() };
        let _ = tokio::join!(timeout(Duration::from_secs(3600), queue.work(&script, &[])), meanwhile);
        assert!(lock(&queue.state).entries.is_empty());
        lock(&script.runs).iter().map(|(time, key)| format!("{time} {key}")).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_that_is_added_during_its_run_runs_once_more_afterwards() {
        let (queue, key) = (Queue::new(""), Key::global("a"));
        let adding = async {
            for _ in 0..4 {
                queue.add(&key);
                sleep(Duration::from_millis(2)).await;
            }
        };
        assert_eq!(runs(&queue, adding).await, ["0 a", "10 a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_and_the_soonest_timer_holds() {
        let queue = Queue::new("");
        ["failing", "timed"].into_iter().for_each(|name| queue.add(&Key::global(name)));
        [9, 7, 8].into_iter().for_each(|wait| queue.add_after(&Key::global("late"), Duration::from_secs(wait)));
        let expected = ["0 failing", "0 timed", "14 failing", "32 failing", "58 failing", "7000 late", "100010 timed"];
        assert_eq!(runs(&queue, async {}).await, expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_that_is_hurried_does_not_wait_for_its_timer() {
        let queue = Queue::new("");
        queue.add(&Key::global("timed"));
        let hurrying = async {
            sleep(Duration::from_secs(1)).await;
            queue.hurry();
        };
        assert_eq!(runs(&queue, hurrying).await, ["0 timed", "1000 timed"]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_lowest_ranks_go_first_and_only_so_many_at_once() {
        let (queue, keys) = (Queue::new(""), Vec::from_iter((0..=AT_ONCE).map(|n| Key::global(&n.to_string()))));
        queue.add_ranked(&mut keys.iter().zip((0..).map(|n| (-n, 0))));
        let runs = runs(&queue, async {}).await;
        assert_eq!([&runs[0], &runs[AT_ONCE - 1], &runs[AT_ONCE]], [&format!("0 {AT_ONCE}"), "0 1", "10 0"]);
    }
}
