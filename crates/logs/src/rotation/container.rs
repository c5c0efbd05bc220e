//! Watches the logs of one container's runs, and decides when one is rotated.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use minke_cri::{Container, ContainerFilter, ContainerState};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::swap::{RUNTIME_LIMIT, swap};
use super::{RETRY_PAUSE, Rotator, compression, pace};
use crate::files;

/// A program can fill its log before the runtime calls it running.
const STARTING_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Run {
    /// When last seen.
    size: u64,
    /// It no longer runs, so its log stays as it is.
    has_ended: bool,
    compression: Option<AbortOnDropHandle<()>>,
}

struct Tender {
    rotator: Arc<Rotator>,
    directory: PathBuf,
    /// By restart count.
    runs: BTreeMap<u32, Run>,
}

#[derive(Default)]
struct Findings {
    grew: u64,
    /// In the log that grew.
    room: u64,
    is_starting: bool,
}

pub(super) async fn tend(rotator: Arc<Rotator>, directory: PathBuf) {
    let mut tender = Tender { rotator, directory, runs: BTreeMap::new() };
    let (mut pause, mut last_look, mut last_failure) = (pace::SHORTEST, Instant::now(), None);
    loop {
        let mut alarm = tender.rotator.logs.watcher.on_change(&tender.directory);
        let elapsed = std::mem::replace(&mut last_look, Instant::now()).elapsed();
        match tender.look().await {
            Ok(Findings { is_starting: true, .. }) => sleep(STARTING_PAUSE).await,
            Ok(Findings { grew, room, .. }) => {
                last_failure = None;
                pause = pace::next_pause(pause, elapsed, grew, room);
                // The pause counts from the look, so the first write after a silence is seen at once.
                let rested = sleep(pause);
                alarm.rung().await;
                rested.await;
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                tender.runs.clear();
                alarm.rung().await;
            }
            Err(error) => {
                if last_failure.replace(error.to_string()) != last_failure {
                    tracing::warn!("cannot rotate the log in {}: {error}", tender.directory.display());
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

impl Tender {
    async fn look(&mut self) -> io::Result<Findings> {
        for entry in fs::read_dir(&self.directory)?.flatten() {
            if let Some(number) = entry.file_name().to_str().and_then(files::run_of) {
                self.runs.entry(number).or_default();
            }
        }
        let Self { rotator, directory, runs } = self;
        let max_size = rotator.rotation.max_size;
        let mut findings = Findings { room: max_size, ..Findings::default() };
        let mut removed = Vec::new();
        for (number, run) in runs.iter_mut() {
            let log = directory.join(format!("{number}.log"));
            // A running container's log is missing if it was deleted by hand, or a rotation was cut short by a crash.
            let size = fs::metadata(&log).ok().map(|file| file.len());
            if let Some(size) = size.filter(|size| *size != run.size) {
                findings.grew += size.saturating_sub(run.size);
                findings.room = max_size.checked_sub(size).unwrap_or(max_size);
                (run.size, run.has_ended) = (size, false);
            }
            if !run.has_ended && size.is_none_or(|size| size >= max_size.max(1)) {
                // Boxed, as a task is as large as its largest step, and this one is rare.
                findings.is_starting |= Box::pin(run.rotate(rotator, &log, *number)).await? == ContainerState::Created;
            }
            removed.extend((size.is_none() && run.has_ended).then_some(*number));
        }
        runs.retain(|number, _| !removed.contains(number));
        Ok(findings)
    }
}

impl Run {
    /// Does so if the container runs. Returns its state.
    async fn rotate(&mut self, rotator: &Arc<Rotator>, log: &Path, number: u32) -> io::Result<ContainerState> {
        let Some(container) = find_container(rotator, log, number).await? else {
            self.has_ended = true;
            return Ok(ContainerState::Exited);
        };
        match container.state() {
            ContainerState::Running => {
                if let Err(error) = swap(rotator, log, &container.id).await {
                    // That it has exited meanwhile is no fault.
                    let state = find_container(rotator, log, number).await?.map(|container| container.state());
                    return if state == Some(ContainerState::Running) {
                        Err(error)
                    } else {
                        Ok(ContainerState::Exited)
                    };
                }
                let compression = tokio::spawn(compression::compress_older(rotator.clone(), log.into()));
                self.compression = Some(AbortOnDropHandle::new(compression));
                self.size = 0;
            }
            ContainerState::Created => {}
            ContainerState::Exited | ContainerState::Unknown => self.has_ended = true,
        }
        Ok(container.state())
    }
}

async fn find_container(rotator: &Rotator, log: &Path, number: u32) -> io::Result<Option<Container>> {
    let mut names = log.iter().rev().skip(1).map(|name| name.to_str().unwrap_or_default());
    let (Some(name), Some(uid)) = (names.next(), names.next().and_then(|pod| pod.splitn(3, '_').nth(2))) else {
        return Ok(None);
    };
    let labels = [("io.kubernetes.pod.uid", uid), ("io.kubernetes.container.name", name)];
    let label_selector = labels.map(|(key, value)| (key.into(), value.into())).into();
    let filter = ContainerFilter { label_selector, ..ContainerFilter::default() };
    let all = timeout(RUNTIME_LIMIT, rotator.runtime.list_containers(&filter)).await?.map_err(io::Error::other)?;
    let runs = all.into_iter().filter(|it| it.metadata.as_ref().is_some_and(|metadata| metadata.attempt == number));
    Ok(runs.max_by_key(|container| container.created_at))
}
