//! Keeps the node from running out of memory, disk or process ids.
//!
//! The `monitor` judges the node's `levels`. When a threshold is due, what nobody uses is removed first. If that is not
//! enough, each pod's `consumption` is measured, and the first in the `ranking` is evicted. The next one waits for its
//! `departure`.

mod consumption;
mod departure;
mod levels;
mod lookout;
mod monitor;
mod ranking;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use minke_node::{Eviction, Pressure};
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::levels::{Contents, Levels};
pub(crate) use self::lookout::Lookout;
use self::monitor::{Level, Monitor};
use crate::context::Context;
use crate::evictions::LEAST_GRACE;
use crate::{Threshold, images, leftovers};

/// A runtime's first word on its filesystems can take a walk of every layer.
const ROUNDS_FOR_PATHS: u32 = 6;
/// A walk that was too slow goes on, and a later round finds its result.
const ROUNDS_FOR_SIZES: u32 = 2;

/// For how many rounds of the present shortage of disk each fact has been missing. An eviction cannot be undone, so it
/// waits for them, but not until the disk is full.
#[derive(Default)]
struct Delays {
    paths: AtomicU32,
    sizes: AtomicU32,
}

enum Outcome {
    Evicted,
    Delayed,
    Nothing,
}

pub(crate) async fn relieve(context: Arc<Context>) {
    let mut monitor = Monitor::new(&context.config.eviction);
    if monitor.signals().is_empty() {
        return;
    }
    // One response at a time. It is a task of its own, so that the conditions stay current while it lasts.
    let mut response = JoinSet::new();
    let mut delays = Arc::<Delays>::default();
    loop {
        let levels = Levels::read(&context, monitor.signals()).await;
        let (pressure, due) = monitor.step(Instant::now(), |signal| levels.of(signal));
        context.change_pressure(|before| Pressure { disk_fault: before.disk_fault, ..pressure });
        if !due.iter().any(|threshold| threshold.signal.resource().is_disk()) {
            delays = Arc::default();
        }
        if !due.is_empty() && response.is_empty() {
            response.spawn(respond(context.clone(), due, delays.clone()));
        }
        // After an eviction the next look is at once.
        let evicted = async {
            if !matches!(response.join_next().await, Some(Ok(true))) {
                std::future::pending::<()>().await;
            }
        };
        let _ = timeout(context.config.eviction.period, evicted).await;
    }
}

/// Evicts at most one pod, and returns whether it did.
async fn respond(context: Arc<Context>, due: Vec<Threshold>, delays: Arc<Delays>) -> bool {
    let mut disk_is_delayed = false;
    for threshold in due {
        let waits = (disk_is_delayed && threshold.signal.resource().is_disk())
            || (!threshold.is_hard() && departure::is_under_way(&context).await);
        if !waits {
            match reclaim(&context, &threshold, &delays).await {
                Outcome::Evicted => return true,
                Outcome::Delayed => disk_is_delayed = true,
                Outcome::Nothing => {}
            }
        }
    }
    false
}

async fn reclaim(context: &Context, threshold: &Threshold, delays: &Delays) -> Outcome {
    let signal = threshold.signal;
    let shortage = || async {
        let levels = Levels::read(context, vec![signal]).await;
        Some((levels.of(signal).filter(|level| level.is_short_of(threshold))?, levels.contents(signal)))
    };
    // What was removed for an earlier threshold may have been enough for this one.
    let Some((_, disk)) = shortage().await else { return Outcome::Nothing };
    if disk.is_guess && delays.paths.fetch_add(1, Relaxed) < ROUNDS_FOR_PATHS {
        return Outcome::Delayed;
    }
    context.warn("EvictionThresholdMet", format!("Attempting to reclaim {}", signal.resource().name()));
    if disk.layers || disk.images {
        // Dead containers first: they hold on to their images.
        leftovers::reclaim(context).await;
    }
    if disk.images {
        images::reclaim(context).await;
    }
    let Some((level, disk)) = shortage().await else { return Outcome::Nothing };
    evict_one(context, threshold, level, disk, delays).await
}

async fn evict_one(context: &Context, threshold: &Threshold, level: Level, disk: Contents, delays: &Delays) -> Outcome {
    let (resource, pods) = (threshold.signal.resource(), context.evictions.candidates());
    let mut measured = Vec::new();
    for (pod, spec) in pods.iter().filter_map(|pod| Some((pod, pod.pod.spec.as_ref()?))) {
        let used = consumption::measure(&context.usage, pod, resource, disk).await;
        if used.as_ref().is_some_and(|used| used.is_partial) && delays.sizes.fetch_add(1, Relaxed) < ROUNDS_FOR_SIZES {
            return Outcome::Delayed;
        }
        measured.push((pod, spec, used));
    }
    if resource.is_disk() {
        delays.sizes.store(0, Relaxed);
    }
    let first = measured.into_iter().min_by_key(|(_, spec, used)| ranking::rank(spec, resource, used.as_ref()));
    let Some((pod, spec, used)) = first else { return Outcome::Nothing };

    let max_grace = if threshold.is_hard() { Some(LEAST_GRACE) } else { context.config.eviction.max_pod_grace };
    let message = ranking::message(threshold, level, spec, used.as_ref());
    context.evictions.evict(pod, threshold.signal.name(), Eviction { message, max_grace, node_pressure: true });
    // A soft threshold's grace period can be long, and a hard one must be answered meanwhile.
    if threshold.is_hard() {
        departure::wait_for(context, pod).await;
    }
    Outcome::Evicted
}
