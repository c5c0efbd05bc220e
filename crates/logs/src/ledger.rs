//! Where the readers and the rotator of one log meet.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::Notify;

use crate::Rotation;
use crate::files::Segment;

/// How much a slow follower may keep on the disk beyond what rotation keeps anyway.
const MAX_EXTRA_BYTES: u64 = 256 << 20;
const MAX_EXTRA_FILES: usize = 512;

/// A log's followers. Its files are renamed, removed and listed only under this lock.
pub(crate) type Ledger = tokio::sync::Mutex<Followers>;

#[derive(Default)]
pub(crate) struct Ledgers(Mutex<HashMap<PathBuf, Weak<Ledger>>>);

impl Ledgers {
    pub(crate) fn of(&self, log: &Path) -> Arc<Ledger> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(log).and_then(Weak::upgrade).unwrap_or_else(|| {
            let ledger = Arc::default();
            all.retain(|_, ledger| ledger.strong_count() > 0);
            all.insert(log.into(), Arc::downgrade(&ledger));
            ledger
        })
    }
}

#[derive(Default)]
pub(crate) struct Followers(Vec<Weak<Backlog>>);

impl Followers {
    pub(crate) fn add(&mut self, backlog: &Arc<Backlog>) {
        self.0.retain(|backlog| backlog.strong_count() > 0);
        self.0.push(Arc::downgrade(backlog));
    }

    /// Gives each the file that is now at `log`, which also tells it that the one before is complete.
    pub(crate) fn hand_over(&self, log: &Path, rotation: &Rotation) {
        let segment = Segment::open(log, false);
        for backlog in self.0.iter().filter_map(Weak::upgrade) {
            match &segment {
                Ok(segment) => backlog.push(segment.clone(), rotation),
                Err(error) => *backlog.queue() = Err(format!("cannot open the log's next file: {error}")),
            }
            backlog.changed.notify_one();
        }
    }
}

/// The files that one reader has yet to begin. Being open, they outlast their removal.
pub(crate) struct Backlog {
    /// Or why lines were lost.
    queue: Mutex<Result<VecDeque<Segment>, String>>,
    pub changed: Notify,
}

impl Backlog {
    pub(crate) fn new(segments: Vec<Segment>) -> Self {
        Self { queue: Mutex::new(Ok(segments.into())), changed: Notify::new() }
    }

    fn queue(&self) -> MutexGuard<'_, Result<VecDeque<Segment>, String>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut VecDeque<Segment>) -> T) -> io::Result<T> {
        self.queue().as_mut().map(act).map_err(|cause| io::Error::other(cause.as_str()))
    }

    fn push(&self, segment: Segment, rotation: &Rotation) {
        let mut queue = self.queue();
        let Ok(segments) = queue.as_mut() else { return };
        segments.push_back(segment);
        let extra = segments.iter().rev().skip(rotation.max_files);
        let bytes: u64 = extra.clone().flat_map(|segment| segment.file.metadata()).map(|file| file.len()).sum();
        if bytes > MAX_EXTRA_BYTES || extra.len() > MAX_EXTRA_FILES {
            *queue = Err("the reader fell too far behind the container, and what it had not read was removed".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_keeps_only_so_many_files_and_bytes_from_being_freed() {
        let rotation = Rotation { directory: PathBuf::new(), max_size: 1, max_files: 3 };
        for (size, allowed) in [(1, 3 + MAX_EXTRA_FILES), (MAX_EXTRA_BYTES / 2, 3 + 2)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            file.as_file().set_len(size).unwrap();
            let segment = Segment::open(file.path(), false).unwrap();
            let backlog = Backlog::new(vec![segment.clone(); allowed - 1]);
            backlog.push(segment.clone(), &rotation);
            assert_eq!(backlog.with(|all| all.len()).unwrap(), allowed);

            backlog.push(segment.clone(), &rotation);
            assert!(backlog.with(|_| ()).unwrap_err().to_string().contains("too far behind"));
            assert_eq!(Arc::strong_count(&segment.file), 1);
        }
    }
}
