//! Lets an image be removed from a disk that is quite full, although a new index has to be written first.

use std::fs::{self, File};
use std::io::{self, Read};

use super::index::Index;
use super::{INDEX, Lock, RESERVE, Store, files};
use crate::Result;

/// The reserve grows in such steps, so most changes of the index leave it alone.
const STEP_BYTES: u64 = 16 << 10;

impl Store {
    pub(super) fn write_smaller_index(&self, index: &Index, lock: &Lock) -> Result<()> {
        let path = self.root.join(INDEX);
        files::write(&path, index).or_else(|_| files::write_through(&self.root.join(RESERVE), &path, index))?;
        // At once, while the room that the old index had is still free.
        self.refill_reserve(lock);
        Ok(())
    }

    /// A failure is no reason to fail the change, and the next one tries again.
    pub(super) fn refill_reserve(&self, _: &Lock) {
        let refill = || {
            let wanted = fs::metadata(self.root.join(INDEX))?.len().next_multiple_of(STEP_BYTES);
            let mut reserve = File::options().append(true).create(true).open(self.root.join(RESERVE))?;
            let missing = wanted.saturating_sub(reserve.metadata()?.len());
            io::copy(&mut io::repeat(0).take(missing), &mut reserve)
        };
        if let Err(error) = refill() {
            tracing::debug!("cannot set room aside in the image store: {error}");
        }
    }
}
