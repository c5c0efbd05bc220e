//! Eviction, garbage collection, and word of the machine's faults.
//!
//! Five tasks share nothing but a `context`, so that a slow one holds up no other:
//!
//! | Module | Removes | When |
//! |---|---|---|
//! | `limits` | a pod | it is over its own limit on storage |
//! | `pressure` | dead containers and images, then one pod at a time | the node is short of something |
//! | `images` | unused images | their filesystem is too full, or they are too old |
//! | `leftovers` | dead containers, sandboxes and logs | they belong to no known pod |
//! | `faults` | nothing, and only tells | a disk takes no writes, or the clock is set |
//!
//! Each decides in pure functions, which are given the measurements and the time.
//! `threshold` has the levels at which they act, and `evictions` the pods that are on their way out.

mod config;
mod context;
mod evictions;
mod faults;
mod images;
mod leftovers;
mod limits;
mod pressure;
mod threshold;

use std::sync::Arc;

pub use config::{Config, EvictionPolicy, ImagePolicy};
use context::Context;
pub use context::Warning;
use minke_node::Pressure;
use minke_usage::Usage;
pub use threshold::{Amount, ParseError, Signal, Threshold};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// The work goes on until this is dropped.
pub struct Upkeep {
    context: Arc<Context>,
    _tasks: JoinSet<()>,
}

impl Upkeep {
    /// Looks after the pods and the runtime that `usage` measures. Events go to `on_event` alone, not to the log.
    ///
    /// Must be called within a tokio runtime.
    pub fn start(config: Config, usage: Arc<Usage>, on_event: impl Fn(Warning) + Send + Sync + 'static) -> Self {
        let context = Arc::new(Context::new(config, usage, Box::new(on_event)));
        let mut tasks = JoinSet::new();
        tasks.spawn(limits::enforce(context.clone()));
        tasks.spawn(pressure::relieve(context.clone()));
        tasks.spawn(images::collect(context.clone()));
        tasks.spawn(leftovers::collect(context.clone()));
        tasks.spawn(faults::watch(context.clone()));
        Self { context, _tasks: tasks }
    }

    /// For the Node's conditions. The pods are told of each change first.
    pub fn pressure(&self) -> watch::Receiver<Pressure> {
        self.context.pressure.subscribe()
    }

    /// Says that every source of pods has been read. Until then nothing is taken for a leftover.
    pub fn all_pods_are_known(&self) {
        self.context.all_pods_are_known.send_replace(true);
    }
}
