//! The images on this machine, shared by any number of processes.
//!
//! An image exists once the index names it, and the index is replaced only when all that it points to is on disk.
//! Readers take no lock. Writers hold the store's lock just to edit the index or to pick out garbage.

mod collect;
mod files;
mod index;
mod reserve;
mod staging;
mod transaction;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use minke_files::if_present;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::Doing;
use crate::{Config, Error, Image, Mirror, Result};
use index::{Index, Names};

pub use index::Removed;
pub(crate) use transaction::{Arrival, Transaction};

/// Unpacked layers, each named for itself and all the layers beneath it.
const LAYERS: &str = "layers";
/// A `Record` for each image that is in the index or is leased.
const RECORDS: &str = "images";
/// A locked directory for each piece of work in progress.
const STAGING: &str = "staging";
/// For each layer that is being fetched, a symlink to the staging directory of whoever fetches it.
const CLAIMS: &str = "claims";
const INDEX: &str = "index.json";
/// Room for the next index. Nothing reads it.
const RESERVE: &str = "reserve";
/// The index first, so that it never names what is gone.
const OWN_NAMES: [&str; 6] = [INDEX, RESERVE, RECORDS, LAYERS, CLAIMS, STAGING];

/// The shortest prefix of an id that `find` takes: long enough that no short name in a pod is one by chance.
const MIN_PREFIX_TO_FIND: usize = 12;
const MIN_PREFIX_TO_REMOVE: usize = 3;

#[derive(Clone, Debug)]
pub struct Store {
    root: Arc<Path>,
    mirrors: Arc<[Mirror]>,
    last_index: Arc<Mutex<ReadIndex>>,
}

/// Every container's start looks its image up, and the index seldom changes.
#[derive(Debug, Default)]
struct ReadIndex {
    bytes: Option<Vec<u8>>,
    index: Arc<Index>,
}

/// Keeps an image's layers on disk until it is dropped or its process ends, whatever becomes of the image's names.
#[derive(Debug)]
pub struct Lease {
    record: File,
}

/// Whoever holds a copy of the descriptor holds the lease.
impl AsFd for Lease {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.record.as_fd()
    }
}

/// What never changes about an image. A lease is a shared lock on its file, which is therefore never replaced.
#[derive(Serialize, Deserialize)]
struct Record {
    size: u64,
    config: Config,
    layers: Vec<String>,
}

impl Store {
    /// Creates nothing: the directory is made by the first pull or import.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        let directory = directory.as_ref();
        let root = std::path::absolute(directory).doing("find", directory)?.into();
        Ok(Self { root, mirrors: Arc::default(), last_index: Arc::default() })
    }

    /// Pulls try these in order, before those in any `hosts.toml` and before the registry itself.
    pub fn with_mirrors(self, mirrors: &[Mirror]) -> Self {
        Self { mirrors: mirrors.into(), ..self }
    }

    pub(crate) fn mirrors(&self) -> &[Mirror] {
        &self.mirrors
    }

    /// Removes the store, which nothing may be using. Files that are not its own stay, and then so does the directory.
    pub fn destroy(self) -> Result<()> {
        if ![INDEX, STAGING].iter().any(|name| self.root.join(name).exists()) {
            return Ok(());
        }
        for path in OWN_NAMES.map(|name| self.root.join(name)) {
            match if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.doing("remove", &path)?,
            }
        }
        let _ = fs::remove_dir(&self.root);
        Ok(())
    }

    pub fn directory(&self) -> &Path {
        &self.root
    }

    /// Looks an image up by name, by id, or by the first 12 or more digits of its id.
    pub fn find(&self, name_or_id: &str) -> Result<Option<Image>> {
        let index = self.index()?;
        match index.find(name_or_id, MIN_PREFIX_TO_FIND)? {
            Some(found) => self.image(found.id, found.names),
            None => Ok(None),
        }
    }

    /// Every image, in the order of their first names.
    pub fn list(&self) -> Result<Vec<Image>> {
        let index = self.index()?;
        let images = index.images.iter().filter_map(|(id, names)| self.image(id, names).transpose());
        let mut images = images.collect::<Result<Vec<_>>>()?;
        images.sort_by(|a, b| (&a.tags, &a.digests).cmp(&(&b.tags, &b.digests)));
        Ok(images)
    }

    /// Removes a name, and with an image's last tag the image. An id, or the start of one, removes the image under
    /// all its names. Blocks while the layers that nothing else uses are deleted.
    pub fn remove(&self, name_or_id: &str) -> Result<Removed> {
        // Looking first keeps a mistyped name from creating the store.
        Index::clone(&*self.index()?).remove(name_or_id, MIN_PREFIX_TO_REMOVE)?;
        let lock = self.lock()?;
        let mut index = Index::clone(&*self.index()?);
        let removed = index.remove(name_or_id, MIN_PREFIX_TO_REMOVE)?;
        self.write_smaller_index(&index, &lock)?;
        self.collect(lock)?;
        Ok(removed)
    }

    /// Fails with [`Error::NotFound`] if the image has been deleted since it was found.
    pub fn lease(&self, image: &Image) -> Result<Lease> {
        let gone = || Error::NotFound(format!("image {} is no longer in the store", image.id));
        let path = self.record_path(&Digest::try_from(image.id.clone()).map_err(|_| gone())?);
        let record = if_present(File::open(&path)).doing("open", &path)?.ok_or_else(gone)?;
        record.lock_shared().doing("lock", &path)?;
        // A collection unlinks a record while it holds the lock.
        if record.metadata().doing("inspect", &path)?.nlink() == 0 {
            return Err(gone());
        }
        Ok(Lease { record })
    }

    fn index(&self) -> Result<Arc<Index>> {
        let path = self.root.join(INDEX);
        let bytes = if_present(fs::read(&path)).doing("read", &path)?;
        let mut last = self.last_index.lock().unwrap_or_else(PoisonError::into_inner);
        if last.bytes != bytes {
            let index = bytes.as_deref().map(|bytes| files::decode(&path, bytes)).transpose()?;
            *last = ReadIndex { bytes, index: Arc::new(index.unwrap_or_default()) };
        }
        Ok(last.index.clone())
    }

    /// `None` if the image was removed after the index was read.
    fn image(&self, id: &Digest, names: &Names) -> Result<Option<Image>> {
        Ok(files::read::<Record>(&self.record_path(id))?.map(|record| Image {
            id: id.to_string(),
            tags: names.tags.iter().cloned().collect(),
            digests: names.digests.iter().cloned().collect(),
            size: record.size,
            is_imported: names.imported,
            config: record.config,
            layers: record.layers.iter().map(|layer| self.layer_path(layer)).collect(),
        }))
    }

    fn record_path(&self, id: &Digest) -> PathBuf {
        self.root.join(RECORDS).join(id.hex())
    }

    fn layer_path(&self, layer: &str) -> PathBuf {
        self.root.join(LAYERS).join(layer)
    }

    /// Waits for the writers' lock, making the store if need be.
    fn lock(&self) -> Result<Lock> {
        self.create().doing("create the image store", &self.root)?;
        let root = File::open(&self.root).doing("open", &self.root)?;
        root.lock().doing("lock", &self.root)?;
        Ok(Lock(root))
    }

    fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.root)?;
        // Layers hold setuid programs and devices, which no other user may reach.
        fs::set_permissions(&self.root, fs::Permissions::from_mode(0o700))?;
        [LAYERS, RECORDS, STAGING, CLAIMS]
            .iter()
            .try_for_each(|name| minke_files::make_private_directory(&self.root.join(name)))
    }
}

/// A locked file or directory.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock until it execs.
        let _ = self.0.unlock();
    }
}
