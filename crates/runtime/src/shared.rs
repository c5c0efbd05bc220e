//! What every sandbox and container of one runtime has access to.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use minke_cri::ContainerEventResponse;
use rustix::rand::GetRandomFlags;
use tokio::sync::broadcast;

use crate::Config;
use crate::handler::Handlers;
use crate::images::Images;
use crate::keeper::Keepers;

const ID_BYTES: usize = 32;

pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) images: Images,
    pub(crate) keepers: Keepers,
    pub(crate) handlers: Handlers,
    pub(crate) levels: minke_lsm::selinux::Levels,
    /// Whether a later process is to take over.
    pub(crate) keeps_records: bool,
    pub(crate) events: broadcast::Sender<Arc<ContainerEventResponse>>,
}

/// 64 hexadecimal digits, as tools expect of a container's id.
pub(crate) fn new_id() -> Result<String> {
    let mut bytes = [0; ID_BYTES];
    rustix::rand::getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(hex::encode(bytes))
}

/// The entries of a directory that are named by an id.
pub(crate) fn ids_in(directory: &Path) -> Result<Vec<String>> {
    let entries = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.and_then(Iterator::collect::<std::io::Result<Vec<_>>>),
    };
    let entries = entries.with_context(|| format!("listing {}", directory.display()))?;
    let names = entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| hex::decode(name).is_ok_and(|bytes| bytes.len() == ID_BYTES)).collect())
}

pub(crate) fn now() -> i64 {
    nanoseconds(SystemTime::now())
}

/// Since the Unix epoch.
pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i64)
}

/// No lock here is held across a step that can fail, so a poisoned one still guards a whole value.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// With its parents, and for root alone.
pub(crate) fn make_private_directory(path: &Path) -> Result<()> {
    minke_files::make_private_directory(path).with_context(|| format!("making {}", path.display()))
}

pub(crate) fn remove_directory(path: &Path) -> Result<()> {
    minke_files::if_present(std::fs::remove_dir_all(path))
        .map(drop)
        .with_context(|| format!("removing {}", path.display()))
}
