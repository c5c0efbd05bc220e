//! How full external volumes are. Each is measured only when asked for, and by one call at a time, however long that takes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use minke_csi::protocol::{Capability, GET_STATS, Unit, VolumeAtPath};
use minke_csi::{Drivers, Publication};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::{claim_of, find, is_external, lock};
use crate::PodView;
use crate::context::NodeContext;
use crate::layout::{PodPaths, VOLUMES};
use crate::pod::PodExt;

/// The longest that a page waits for a volume.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct VolumeUsage {
    pub pod_uid: String,
    pub namespace: String,
    /// As the pod has it.
    pub name: String,
    pub claim: Option<String>,
    pub bytes: Option<Amounts>,
    pub inodes: Option<Amounts>,
}

#[derive(Clone, Copy, Debug)]
pub struct Amounts {
    pub total: u64,
    pub available: u64,
    pub used: u64,
}

/// Of bytes and of inodes.
type Reading = [Option<Amounts>; 2];

/// By the volume's place.
#[derive(Default)]
pub(super) struct Gauges(Mutex<HashMap<PathBuf, Arc<Mutex<Gauge>>>>);

#[derive(Default)]
struct Gauge {
    reading: Reading,
    read_at: Option<Instant>,
    is_busy: bool,
}

pub(crate) async fn measure(node: &NodeContext, pods: Vec<PodView>, max_age: Duration) -> Vec<VolumeUsage> {
    let mut wanted = Vec::new();
    // A call about a volume that is being unpublished would keep it busy.
    for pod in pods.iter().filter(|view| !view.is_ending).map(|view| &*view.pod) {
        for volume in pod.spec().volumes.iter().flatten().filter(|volume| is_external(volume)) {
            let Ok(paths) = PodPaths::new(&node.config, pod) else { continue };
            let Some(place) = find(&paths, volume) else { continue };
            let publication = place.publication(&node.config.root_dir, pod.uid());
            if publication.is_some() || place.path.starts_with(paths.root.join(VOLUMES)) {
                wanted.push((pod, volume, place.path, publication));
            }
        }
    }
    let gauges = {
        let mut gauges = lock(&node.storage.gauges.0);
        let kept = wanted.iter().map(|(_, _, path, _)| (path.clone(), gauges.get(path).cloned().unwrap_or_default()));
        *gauges = kept.collect();
        gauges.clone()
    };
    let usages = wanted.into_iter().map(async |(pod, volume, path, publication)| {
        let drivers = node.storage.drivers.clone();
        let [bytes, inodes] = read(gauges.get(&path)?.clone(), max_age, take(drivers, path, publication)).await;
        bytes.or(inodes).map(|_| VolumeUsage {
            pod_uid: pod.uid().into(),
            namespace: pod.namespace().into(),
            name: volume.name.clone(),
            claim: claim_of(pod, volume, true).map(|claim| claim.name),
            bytes,
            inodes,
        })
    });
    join_all(usages).await.into_iter().flatten().collect()
}

async fn read(
    gauge: Arc<Mutex<Gauge>>,
    max_age: Duration,
    take: impl Future<Output = Option<Reading>> + Send + 'static,
) -> Reading {
    let is_due = {
        let mut gauge = lock(&gauge);
        gauge.read_at.is_none_or(|at| at.elapsed() >= max_age) && !std::mem::replace(&mut gauge.is_busy, true)
    };
    if is_due {
        let own = gauge.clone();
        let taking = tokio::spawn(async move {
            let reading = take.await.unwrap_or_default();
            *lock(&own) = Gauge { reading, read_at: Some(Instant::now()), is_busy: false };
        });
        let _ = timeout(PATIENCE, taking).await;
    }
    lock(&gauge).reading
}

async fn take(drivers: Arc<Drivers>, path: PathBuf, publication: Option<Publication>) -> Option<Reading> {
    let Some(publication) = publication else { return ask_the_kernel(path).await };
    let id = publication.volume().ok()??;
    let driver = drivers.get(&id.driver)?;
    driver.capabilities().await.ok()?.has(Capability::Stats).then_some(())?;
    let request = VolumeAtPath { volume_id: id.handle, path: publication.target().to_string_lossy().into() };
    let stats = driver.call(GET_STATS, &request).await.inspect_err(|error| tracing::debug!("{error}")).ok()?;
    Some([Unit::Bytes, Unit::Inodes].map(|unit| {
        let usage = stats.usage.iter().find(|usage| usage.unit() == unit)?;
        let [total, available, used] = [usage.total, usage.available, usage.used].map(|it| u64::try_from(it).ok());
        Some(Amounts { total: total?, available: available?, used: used? })
    }))
}

/// On a thread of its own, which a dead server may keep for good.
async fn ask_the_kernel(path: PathBuf) -> Option<Reading> {
    let (answer, answered) = oneshot::channel();
    std::thread::Builder::new().spawn(move || answer.send(rustix::fs::statvfs(path)).is_ok()).ok()?;
    let sizes = answered.await.ok()?.ok()?;
    let [total, available, used] = [sizes.f_blocks, sizes.f_bavail, sizes.f_blocks.saturating_sub(sizes.f_bfree)]
        .map(|blocks| blocks.saturating_mul(sizes.f_frsize));
    let inodes =
        Amounts { total: sizes.f_files, available: sizes.f_ffree, used: sizes.f_files.saturating_sub(sizes.f_ffree) };
    Some([Some(Amounts { total, available, used }), Some(inodes)])
}
