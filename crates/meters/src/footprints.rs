//! Keeps footprints for a while, so that asking often does not mean walking often.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Footprint, lock};

/// A walk takes some microseconds for each inode, so walks take under a hundredth of a core until the cap applies.
const KEPT_PER_INODE: Duration = Duration::from_micros(500);
const KEPT_AT_MOST: Duration = Duration::from_secs(60);

/// A footprint is kept in proportion to what it cost: a small directory's is always fresh.
#[derive(Debug, Default)]
pub struct Footprints(Mutex<Kept>);

#[derive(Debug, Default)]
struct Kept {
    /// Each is locked during its walk, so callers share one walk and hold up no other.
    entries: HashMap<PathBuf, Arc<Mutex<Option<Entry>>>>,
    next_pruning: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    footprint: Footprint,
    expires: Instant,
}

impl Footprints {
    pub fn of(&self, path: &Path) -> io::Result<Footprint> {
        self.no_older_than(KEPT_AT_MOST, path)
    }

    pub fn no_older_than(&self, age: Duration, path: &Path) -> io::Result<Footprint> {
        self.of_at(path, age.min(KEPT_AT_MOST), Instant::now)
    }

    fn of_at(&self, path: &Path, max_age: Duration, now: impl Fn() -> Instant) -> io::Result<Footprint> {
        let slot = {
            let mut kept = lock(&self.0);
            kept.prune(now());
            kept.entries.entry(path.to_owned()).or_default().clone()
        };
        let mut slot = lock(&slot);
        if let Some(entry) = slot.filter(|entry| now() < entry.expires) {
            return Ok(entry.footprint);
        }
        let footprint = Footprint::of(path)?;
        let life = KEPT_PER_INODE.saturating_mul(footprint.inodes.try_into().unwrap_or(u32::MAX));
        *slot = Some(Entry { footprint, expires: now() + life.min(max_age) });
        Ok(footprint)
    }
}

impl Kept {
    fn prune(&mut self, now: Instant) {
        if self.next_pruning.is_none_or(|next| now >= next) {
            self.next_pruning = Some(now + KEPT_AT_MOST);
            self.entries.retain(|_, slot| Arc::strong_count(slot) > 1 || lock(slot).is_some_and(|it| now < it.expires));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_footprint_is_kept_by_its_size_and_then_forgotten() {
        let (directory, footprints, start) = (tempfile::tempdir().unwrap(), Footprints::default(), Instant::now());
        let add = |name: u32| std::fs::write(directory.path().join(name.to_string()), "").unwrap();
        let inodes_after = |time| footprints.of_at(directory.path(), KEPT_AT_MOST, || start + time).unwrap().inodes;
        (1..10).for_each(add);
        assert_eq!(inodes_after(Duration::ZERO), 10);
        add(10);
        assert_eq!(inodes_after(KEPT_PER_INODE * 9), 10);
        assert_eq!(inodes_after(KEPT_PER_INODE * 10), 11);
        let afresh = || footprints.of_at(directory.path(), Duration::ZERO, || start + KEPT_AT_MOST / 2).unwrap().inodes;
        assert_eq!(afresh(), 11);
        add(11);
        assert_eq!(afresh(), 12);

        assert!(footprints.of_at(&directory.path().join("absent"), KEPT_AT_MOST, || start + KEPT_AT_MOST).is_err());
        assert!(!lock(&footprints.0).entries.contains_key(directory.path()));
    }
}
