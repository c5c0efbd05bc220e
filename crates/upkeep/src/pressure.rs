//! Keeps the node from running out of memory, disk or process ids.
//!
//! The `monitor` judges the node's `levels`. When a threshold is due, what nobody uses is removed first. If that is not
//! enough, each pod's `consumption` is measured, and the first in the `ranking` is evicted.

mod consumption;
mod levels;
mod monitor;
mod ranking;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use minke_cri::ContainerFilter;
use minke_node::{Eviction, PodView, Pressure};
use minke_usage::PodViewExt;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::levels::{Contents, Levels};
use self::monitor::{Level, Monitor};
use crate::context::{Context, LEAST_GRACE, POD_UID_LABEL};
use crate::{Threshold, images, leftovers};

/// How long past its grace period an evicted pod is waited for, before the next one goes.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(30);
const CLEAN_UP_POLL: Duration = Duration::from_millis(100);

pub(crate) async fn relieve(context: Arc<Context>) {
    let mut monitor = Monitor::new(&context.config.eviction);
    if monitor.signals().is_empty() {
        return;
    }
    // One response at a time. It is a task of its own, so that the conditions stay current while it lasts.
    let mut response = JoinSet::new();
    loop {
        let levels = Levels::read(&context, monitor.signals()).await;
        let (pressure, due) = monitor.step(Instant::now(), |signal| levels.of(signal));
        publish(&context, pressure);
        if !due.is_empty() && response.is_empty() {
            response.spawn(respond(context.clone(), due, levels));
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

fn publish(context: &Context, pressure: Pressure) {
    if *context.pressure.borrow() != pressure {
        context.usage.pods.set_pressure(pressure);
        context.pressure.send_replace(pressure);
    }
}

/// Evicts at most one pod, and returns whether it did, once that pod has given back what it had.
async fn respond(context: Arc<Context>, due: Vec<Threshold>, levels: Levels) -> bool {
    for threshold in due {
        let (signal, disk) = (threshold.signal, levels.contents(threshold.signal));
        let still_short = || async {
            Levels::read(&context, vec![signal]).await.of(signal).filter(|level| level.is_short_of(&threshold))
        };
        // What was removed for an earlier threshold may have been enough for this one.
        if still_short().await.is_none() {
            continue;
        }
        context.warn("EvictionThresholdMet", format!("Attempting to reclaim {}", signal.resource().name()));
        if disk.layers || disk.images {
            // Dead containers first: they hold on to their images.
            leftovers::reclaim(&context).await;
        }
        if disk.images {
            images::reclaim(&context).await;
        }
        if let Some(level) = still_short().await
            && evict_one(&context, &threshold, level, disk).await
        {
            return true;
        }
    }
    false
}

async fn evict_one(context: &Context, threshold: &Threshold, level: Level, disk: Contents) -> bool {
    let (resource, pods) = (threshold.signal.resource(), context.evictable_pods());
    let mut measured = Vec::new();
    for (pod, spec) in pods.iter().filter_map(|pod| Some((pod, pod.pod.spec.as_ref()?))) {
        measured.push((pod, spec, consumption::measure(&context.usage, pod, resource, disk).await));
    }
    let first = measured.into_iter().min_by_key(|(_, spec, used)| ranking::rank(spec, resource, used.as_ref()));
    let Some((pod, spec, used)) = first else { return false };

    let max_grace = if threshold.is_hard() { Some(LEAST_GRACE) } else { context.config.eviction.max_pod_grace };
    let message = ranking::message(threshold, level, spec, used.as_ref());
    context.evict(pod, threshold.signal.name(), Eviction { message, max_grace, node_pressure: true });

    let own_grace = Duration::from_secs(spec.termination_grace_period_seconds.unwrap_or(0).max(0).unsigned_abs());
    // However long a pod may take to stop, a shortage that gets worse meanwhile must not go unanswered.
    let patience = own_grace.min(max_grace.unwrap_or(CLEAN_UP_TIMEOUT)).min(CLEAN_UP_TIMEOUT) + CLEAN_UP_TIMEOUT;
    if timeout(patience, cleaned_up(context, pod)).await.is_err() {
        tracing::warn!("{}/{} is still there {patience:?} after its eviction", pod.namespace(), pod.name());
    }
    true
}

async fn cleaned_up(context: &Context, pod: &PodView) {
    let Some(mut view) = context.usage.pods.watch(pod.uid()) else { return };
    if view.wait_for(|view| view.has_finished() && view.sandbox_id.is_none()).await.is_err() {
        return;
    }
    let has_files = |directory: &Path| fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some());
    let own =
        ContainerFilter { label_selector: [(POD_UID_LABEL.into(), pod.uid().into())].into(), ..Default::default() };
    while has_files(&pod.directory.join("volumes"))
        || has_files(&pod.log_directory)
        || context.usage.runtime.list_containers(&own).await.is_ok_and(|left| !left.is_empty())
    {
        sleep(CLEAN_UP_POLL).await;
    }
}
