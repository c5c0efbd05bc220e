//! The one thread that gives out versions and commits. Writes that arrive during a flush share the next one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::database::{Database, Versions};
use crate::directory::Directory;
use crate::object::Draft;
use crate::state::Shared;
use crate::{Durability, Event, Key, Object, WriteError};

/// The most writes that are queued, and so the most in one commit. Further writers wait their turn.
const MAX_QUEUED: usize = 256;
/// How many versions are reserved on disk at a time. A lease that is renewed every 10 s takes 11 days to use them.
const BLOCK: u64 = 100_000;
/// After so long without a write, a burst is over, and its log is folded into the database.
const LULL: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

type Outcome = Result<Arc<Event>, WriteError>;

struct Write {
    key: Key,
    expected: Option<u64>,
    /// None for a delete.
    draft: Option<Draft>,
    durability: Durability,
    reply: oneshot::Sender<Outcome>,
    _place: OwnedSemaphorePermit,
}

pub(crate) struct Queue {
    places: Arc<Semaphore>,
    running: Option<(Sender<Write>, JoinHandle<()>)>,
}

impl Queue {
    pub(crate) fn start(state: Shared, database: Database, directory: Directory) -> std::io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let reserved = state.read().version;
        let thread = thread::Builder::new().name("store".into()).spawn(move || {
            Writer { state, database, reserved }.run(&receiver);
            drop(directory);
        })?;
        Ok(Self { places: Arc::new(Semaphore::new(MAX_QUEUED)), running: Some((sender, thread)) })
    }

    pub(crate) async fn write(
        &self,
        key: Key,
        expected: Option<u64>,
        draft: Option<Draft>,
        durability: Durability,
    ) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        if let (Ok(_place), Some((sender, _))) = (self.places.clone().acquire_owned().await, &self.running) {
            let _ = sender.send(Write { key, expected, draft, durability, reply, _place });
        } else {
            drop(reply);
        }
        outcome.await.unwrap_or_else(|_| Err(WriteError::Disk("its writer has stopped".into())))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

struct Writer {
    state: Shared,
    database: Database,
    /// On disk, and above every version that a write has been given.
    reserved: u64,
}

impl Writer {
    fn run(mut self, writes: &Receiver<Write>) {
        let mut swept = Instant::now();
        loop {
            let patience = match (self.database.has_long_log(), self.state.read().has_history()) {
                (true, _) => LULL,
                (false, true) => SWEEP_INTERVAL,
                (false, false) => Duration::MAX,
            };
            match writes.recv_timeout(patience) {
                Ok(first) => self.serve([first].into_iter().chain(writes.try_iter()).collect()),
                Err(RecvTimeoutError::Timeout) if patience == LULL => self.database.checkpoint(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if swept.elapsed() >= SWEEP_INTERVAL {
                swept = Instant::now();
                self.state.write().sweep(swept);
            }
        }
    }

    fn serve(&mut self, batch: Vec<Write>) {
        let outcomes = self.commit(&batch).unwrap_or_else(|_| {
            // A checkpoint lets the log reuse its space. Alone, each write fails only if it does not fit itself.
            self.database.checkpoint();
            let alone = |write| self.commit(write).unwrap_or_else(|error| vec![Err(error)]);
            batch.chunks(1).flat_map(alone).collect()
        });
        for (write, outcome) in batch.into_iter().zip(outcomes) {
            let _ = write.reply.send(outcome);
        }
    }

    /// Makes the writes that do not conflict durable and then visible: all of them, or none.
    fn commit(&mut self, batch: &[Write]) -> Result<Vec<Outcome>, WriteError> {
        let (outcomes, last) = self.decide(batch);
        let events = || outcomes.iter().flatten();
        let for_disk: Vec<&Event> = events().map(Arc::as_ref).filter(|event| needs_disk(event)).collect();
        if !for_disk.is_empty() || (last >= self.reserved && events().next().is_some()) {
            // It is topped up early, so that writes to memory can go on for long if the disk fills.
            let reserved = if last + BLOCK / 2 < self.reserved { self.reserved } else { last + BLOCK };
            let result = self.database.commit(&for_disk, Versions { committed: last, reserved });
            let earlier = std::mem::replace(&mut self.state.write().failure, result.clone().err());
            if let (Err(error), None) = (&result, earlier) {
                tracing::warn!("{error}");
            }
            result?;
            self.reserved = reserved;
        }
        let (mut state, now) = (self.state.write(), Instant::now());
        events().for_each(|event| state.publish(event.clone(), now));
        state.trim(now);
        Ok(outcomes)
    }

    /// What each write would do after those before it, and the last version used.
    fn decide(&self, batch: &[Write]) -> (Vec<Outcome>, u64) {
        let state = self.state.read();
        let mut version = state.version;
        let mut pending = BTreeMap::<&Key, Option<Arc<Object>>>::new();
        let outcomes = batch.iter().map(|write| {
            let old = pending.get(&write.key).cloned().unwrap_or_else(|| state.get(&write.key).cloned());
            if old.as_ref().map(|old| old.version) != write.expected {
                return Err(WriteError::Conflict);
            }
            version += 1;
            let row = old.as_ref().map_or(version, |old| old.row);
            let is_volatile = write.durability == Durability::Memory;
            let new = (write.draft.as_ref()).map(|draft| {
                Arc::new(Object::new(write.key.clone(), version, draft.finish(version), row, is_volatile))
            });
            pending.insert(&write.key, new.clone());
            Ok(Arc::new(Event { version, old, new }))
        });
        (outcomes.collect(), version)
    }
}

/// The first write to memory goes to disk too. It marks the row, so that a restart knows to renumber the object.
fn needs_disk(event: &Event) -> bool {
    ![&event.old, &event.new].iter().all(|object| object.as_ref().is_some_and(|object| object.is_volatile))
}
