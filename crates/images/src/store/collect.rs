//! Deletes what no image, lease or work in progress needs.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use minke_files::if_present;

use super::staging::{Staging, USES, acquired};
use super::{CLAIMS, LAYERS, Lock, RECORDS, Record, STAGING, Store, files};
use crate::Result;
use crate::error::Doing;

impl Store {
    /// Deletes what killed processes left, and removed images whose last lease has ended. When there is none of
    /// either, this costs one small read and two listings; otherwise it blocks until they are gone.
    pub fn sweep(&self) -> Result<()> {
        if self.has_leftovers()? { self.collect(self.lock()?) } else { Ok(()) }
    }

    fn has_leftovers(&self) -> Result<bool> {
        for staging in files::entries(&self.root.join(STAGING))? {
            if !Staging::is_live(&staging)? {
                return Ok(true);
            }
        }
        for record in self.retired_records()? {
            if lock_unless_leased(&record)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves the garbage aside, lets go of the store's lock, and only then does the slow part.
    pub(super) fn collect(&self, lock: Lock) -> Result<()> {
        let garbage = self.garbage()?;
        let bin = if garbage.is_empty() { None } else { self.set_aside(&garbage, &lock)? };
        for claim in files::entries(&self.root.join(CLAIMS))? {
            if !Staging::is_live(&claim)? {
                if_present(fs::remove_file(&claim)).doing("remove", &claim)?;
            }
        }
        drop(lock);
        bin.map_or(Ok(()), |bin| delete(&bin.path))
    }

    /// Unlinks the records that nothing needs, and lists the layers and staging directories that nothing does.
    fn garbage(&self) -> Result<Vec<PathBuf>> {
        for record in self.retired_records()? {
            if let Some(_unleased) = lock_unless_leased(&record)? {
                fs::remove_file(&record).doing("remove", &record)?;
            }
        }
        let mut needed = HashSet::new();
        for record in files::entries(&self.root.join(RECORDS))? {
            needed.extend(files::read::<Record>(&record)?.into_iter().flat_map(|record| record.layers));
        }
        let mut abandoned = Vec::new();
        for staging in files::entries(&self.root.join(STAGING))? {
            if Staging::is_live(&staging)? {
                needed.extend(files::read::<Vec<String>>(&staging.join(USES))?.unwrap_or_default());
            } else {
                abandoned.push(staging);
            }
        }
        let needed: HashSet<_> = needed.iter().map(|layer| self.layer_path(layer)).collect();
        let layers = files::entries(&self.root.join(LAYERS))?;
        Ok(layers.into_iter().filter(|layer| !needed.contains(layer)).chain(abandoned).collect())
    }

    /// Returns the directory that the garbage is now in, or `None` if it had to be deleted where it was.
    fn set_aside(&self, garbage: &[PathBuf], lock: &Lock) -> Result<Option<Staging>> {
        // On a full disk there may be no room even for a directory, and that is when deleting matters most.
        let bin = Staging::create(self, lock).ok();
        for (number, path) in garbage.iter().enumerate() {
            if bin.as_ref().is_none_or(|bin| fs::rename(path, bin.path.join(number.to_string())).is_err()) {
                delete(path)?;
            }
        }
        Ok(bin)
    }

    /// The records of images that are no longer in the index.
    fn retired_records(&self) -> Result<Vec<PathBuf>> {
        let current: HashSet<_> = self.index()?.images.keys().map(|id| self.record_path(id)).collect();
        Ok(files::entries(&self.root.join(RECORDS))?.into_iter().filter(|path| !current.contains(path)).collect())
    }
}

fn lock_unless_leased(record: &Path) -> Result<Option<Lock>> {
    let Some(file) = if_present(File::open(record)).doing("open", record)? else { return Ok(None) };
    Ok(acquired(file.try_lock()).doing("lock", record)?.then(|| Lock(file)))
}

fn delete(directory: &Path) -> Result<()> {
    if_present(fs::remove_dir_all(directory)).map(drop).doing("delete", directory)
}
