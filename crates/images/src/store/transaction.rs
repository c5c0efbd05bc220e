//! Adds images to the store: all of them, or none.
//!
//! A finished layer goes into the store's layers at once, where other pulls can share it. Until the commit, only the
//! list in the staging directory keeps it there, and it need not be on disk yet. That is safe because every
//! transaction starts with a collection: after a power cut no such list is live, so no torn layer is ever reused.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::index::Index;
use super::staging::{Staging, USES};
use super::{CLAIMS, INDEX, Record, STAGING, Store, files};
use crate::digest::Digest;
use crate::error::Doing;
use crate::layer::{Reuse, Spool};
use crate::manifest::Blueprint;
use crate::{Error, Image, Reference, Result};

/// How long another pull may sit on a layer with no sign of progress before this one fetches the layer too.
const PATIENCE_WITH_PEER: Duration = Duration::from_secs(10);
const PEER_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Transaction<'a> {
    store: &'a Store,
    staging: &'a Staging,
}

/// An image to commit.
pub(crate) struct Arrival {
    pub(crate) blueprint: Blueprint,
    pub(crate) names: Vec<Reference>,
    /// The digest of the manifest or index that the names pointed to.
    pub(crate) manifest: Option<Digest>,
    pub(crate) is_imported: bool,
}

impl Store {
    /// Runs `work`, and then deletes whatever it left uncommitted or made obsolete.
    pub(crate) fn transact<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.collect(self.lock()?)?;
        let staging = Staging::create(self, &self.lock()?)?;
        let result = work(&Transaction { store: self, staging: &staging });
        let cleanup = self.lock().and_then(|lock| {
            drop(staging);
            self.collect(lock)
        });
        if let Err(error) = cleanup {
            tracing::warn!("unused files remain in the image store: {error}");
        }
        result
    }
}

impl Transaction<'_> {
    /// Keeps the layers of `arrivals`, present or to come, from being collected. It comes before any look at them.
    pub(crate) fn reserve(&self, arrivals: &[Arrival]) -> Result<()> {
        let layers: Vec<_> = arrivals.iter().flat_map(|arrival| &arrival.blueprint.layers).collect();
        let (uses, _lock) = (self.staging.path.join(USES), self.store.lock()?);
        files::write_in_place(&uses, &layers).inspect_err(|_| drop(fs::remove_file(&uses))).doing("write", &uses)
    }

    pub(crate) fn has_layer(&self, layer: &str) -> bool {
        self.store.layer_path(layer).is_dir()
    }

    /// Whether it falls to this transaction to fetch `layer`. While another is making progress on it, this waits.
    pub(crate) fn claim(&self, layer: &str, stop: &CancellationToken) -> Result<bool> {
        let claim = self.store.root.join(CLAIMS).join(layer);
        let own = Path::new("..").join(STAGING).join(self.staging.path.file_name().unwrap_or_default());
        while !self.has_layer(layer) {
            if stop.is_cancelled() {
                return Err(Error::cancelled());
            }
            match symlink(&own, &claim) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                claimed => return claimed.map(|()| !self.has_layer(layer)).doing("create", &claim),
            }
            let idle = fs::metadata(&claim).and_then(|peer| peer.modified()).ok().and_then(|at| at.elapsed().ok());
            if idle.is_none_or(|idle| idle > PATIENCE_WITH_PEER) || !Staging::is_live(&claim)? {
                return Ok(!self.has_layer(layer));
            }
            std::thread::sleep(PEER_POLL);
        }
        Ok(false)
    }

    /// Shows those who wait on this transaction's claims that it is making progress.
    pub(crate) fn beat(&self) {
        // If this fails, they merely do the work again.
        let _ = self.staging.directory.0.set_modified(SystemTime::now());
    }

    /// A path for the spool with this number.
    pub(crate) fn spool_path(&self, number: usize) -> PathBuf {
        self.staging.path.join(number.to_string())
    }

    /// Builds the last layer of `chain` from `spool`. The others must be in the store.
    pub(crate) fn add_layer(
        &self,
        chain: &[String],
        spool: &Spool,
        reuse: Reuse,
        stop: &CancellationToken,
    ) -> Result<()> {
        let Some((layer, lower)) = chain.split_last().filter(|(layer, _)| !self.has_layer(layer)) else {
            return Ok(());
        };
        let lower: Vec<_> = lower.iter().map(|layer| self.store.layer_path(layer)).collect();
        let (draft, path) = (self.staging.path.join(layer), self.store.layer_path(layer));
        spool.build(&draft, &lower, reuse, stop)?;
        // Under the lock, because a rename would replace an empty layer that a peer has just added and mounted.
        let _lock = self.store.lock()?;
        if self.has_layer(layer) { Ok(()) } else { fs::rename(&draft, &path).doing("create", &path) }
    }

    /// Every layer of `arrivals` must be in the store.
    pub(crate) fn commit(&self, arrivals: &[Arrival]) -> Result<Vec<Image>> {
        let store = self.store;
        let is_new = |arrival: &&Arrival| !store.record_path(&arrival.blueprint.id).exists();
        if arrivals.iter().any(|arrival| is_new(&arrival)) {
            // One flush of the filesystem is far quicker than one for each of thousands of files.
            File::open(&store.root).and_then(|root| Ok(rustix::fs::syncfs(root)?)).doing("flush", &store.root)?;
        }
        let lock = store.lock()?;
        for Arrival { blueprint, .. } in arrivals.iter().filter(is_new) {
            let record =
                Record { size: blueprint.size, config: blueprint.config.clone(), layers: blueprint.layers.clone() };
            files::write(&store.record_path(&blueprint.id), &record)?;
        }
        let before = store.index()?;
        let mut index = Index::clone(&before);
        let mut ids = Vec::new();
        for Arrival { blueprint, names, manifest, is_imported } in arrivals {
            index.add(&blueprint.id, names, manifest.as_ref(), *is_imported);
            if !ids.contains(&&blueprint.id) {
                ids.push(&blueprint.id);
            }
        }
        if index != *before {
            files::write(&store.root.join(INDEX), &index)?;
            store.refill_reserve(&lock);
        }
        ids.into_iter().filter_map(|id| store.image(id, index.images.get(id)?).transpose()).collect()
    }
}
