//! Keeps every log under the pods' log directory small.
//!
//! Each directory of `<namespace>_<pod>_<uid>/<container>/` has a task, which sleeps until something in it changes.

mod compression;
mod container;
mod pace;
mod swap;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use minke_cri::Runtime;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::Logs;

const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// A directory is listed whole. So the fuller the node, the later that comes: after a new pod's start, and once for many.
const PAUSE_FOR_EACH_ENTRY: Duration = Duration::from_micros(100);

#[derive(Clone, Debug)]
pub struct Rotation {
    /// Holds a directory for each pod.
    pub directory: PathBuf,
    /// In bytes. A file that has reached it is rotated.
    pub max_size: u64,
    /// For one run, the file being written included. At least two are kept.
    pub max_files: usize,
}

struct Rotator {
    logs: Logs,
    rotation: Rotation,
    runtime: Arc<dyn Runtime>,
    /// One file is compressed at a time.
    compressor: Semaphore,
}

impl Logs {
    /// Rotates the logs of all running containers, those that come later too. It never returns.
    pub async fn rotate(self, rotation: Rotation, runtime: Arc<dyn Runtime>) {
        if let Err(error) = fs::create_dir_all(&rotation.directory) {
            tracing::warn!("cannot create {}: {error}", rotation.directory.display());
        }
        let rotator = Arc::new(Rotator { logs: self, rotation, runtime, compressor: Semaphore::new(1) });
        for_each_directory(rotator.clone(), rotator.rotation.directory.clone(), |rotator, pod| {
            for_each_directory(rotator, pod, container::tend)
        })
        .await;
    }
}

/// Runs `tend` on each directory in `parent`, for as long as that is there.
async fn for_each_directory<F>(rotator: Arc<Rotator>, parent: PathBuf, tend: fn(Arc<Rotator>, PathBuf) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut tasks = HashMap::new();
    loop {
        let mut alarm = rotator.logs.watcher.on_change(&parent);
        match directories(&parent) {
            Ok(found) => {
                let mut known = std::mem::take(&mut tasks);
                for key in found {
                    let start = || AbortOnDropHandle::new(tokio::spawn(tend(rotator.clone(), parent.join(&key.0))));
                    let task = known.remove(&key).unwrap_or_else(start);
                    tasks.insert(key, task);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => tasks.clear(),
            Err(error) => {
                tracing::warn!("cannot look for logs to rotate in {}: {error}", parent.display());
                sleep(RETRY_PAUSE).await;
                continue;
            }
        }
        alarm.rung().await;
        sleep(pace::SHORTEST.max(PAUSE_FOR_EACH_ENTRY.mul_f64(tasks.len() as f64))).await;
    }
}

/// With their inode numbers, which tell one that was made anew from its predecessor.
fn directories(parent: &Path) -> io::Result<Vec<(OsString, u64)>> {
    let entries = fs::read_dir(parent)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(entries.map(|entry| (entry.file_name(), entry.ino())).collect())
}
