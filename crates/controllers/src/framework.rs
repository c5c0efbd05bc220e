//! What every controller is made of.
//!
//! A controller observes caches, and puts the keys that a change bears on into its queue. The queue has it `sync` each:
//! compare what is with what should be, and write the difference. An error needs no handling, since the key comes
//! round again, and by then the caches have what was missed.
//!
//! | Module | Has |
//! |---|---|
//! | `resource`, `object` | where objects are served, and the compact form in which one is held |
//! | `fingerprint` | what is held in place of a pod template |
//! | `cache` | one resource's objects, its observers, and writes that return once it shows them |
//! | `cluster` | the caches of built-in kinds, with the fields that each holds |
//! | `inventory` | a cache for every resource that is served, custom ones too |
//! | `queue` | keys to work on, with timers, back-off and a bound on concurrency |
//! | `clock` | word of a sleep or a step of the clock, which timers do not follow |
//! | `events`, `conditions` | telling users what happened, and how things stand |

mod cache;
pub(crate) mod clock;
mod cluster;
pub(crate) mod conditions;
mod events;
pub(crate) mod fingerprint;
mod inventory;
mod object;
mod queue;
mod resource;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use cache::{Cache, Change};
pub(crate) use cluster::Cluster;
pub(crate) use events::Event;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
pub(crate) use inventory::Inventory;
use minke_client::Error;
pub(crate) use object::{Key, Object};
pub(crate) use queue::{Controller, Next, Outcome, Queue, Rank};
pub(crate) use resource::Resource;

/// Writes that are in flight together share one flush of the disk.
const AT_ONCE: usize = 32;

pub(crate) type Write<'a> = BoxFuture<'a, Result<(), Error>>;

/// Makes all the writes, several at a time, even if some fail. Returns the first failure.
pub(crate) async fn together(writes: Vec<Write<'_>>) -> Result<(), Error> {
    let mut waiting = writes.into_iter();
    let mut running: FuturesUnordered<_> = waiting.by_ref().take(AT_ONCE).collect();
    let mut result = Ok(());
    while let Some(next) = running.next().await {
        result = result.and(next);
        running.extend(waiting.next());
    }
    result
}

/// None if there is no such object.
pub(crate) fn found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.code() == Some(404) => Ok(None),
        answer => answer.map(Some),
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
