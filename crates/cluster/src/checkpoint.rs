//! What was last read from the API, for a process of the node that starts while the API is away.
//!
//! It holds Secrets, so it is a tmpfs. That outlives the process and not the boot, and neither do the pods.

mod pods;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::fs::{AtFlags, Dir, FsWord, Mode, OFlags, fstatfs, open, openat, renameat, statfs, unlinkat};
use rustix::mount::{MountFlags, mount};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) use self::pods::{Inherited, KeptPods, mark_force_deleted};

const FORMAT: u32 = 1;
const TMPFS_MAGIC: FsWord = 0x0102_1994;
/// Where a file is written before it takes its place.
const DRAFT: &str = "draft";

/// The default one keeps nothing.
#[derive(Clone, Default)]
pub(crate) struct Checkpoint(Option<Arc<Mutex<Store>>>);

struct Store {
    /// Everything goes through it, so nothing lands on the disk beneath if the tmpfs is unmounted.
    directory: OwnedFd,
    /// How many entries stand for each file.
    claims: HashMap<String, usize>,
    is_in_use: bool,
    is_failing: bool,
}

/// One file, which goes with its last entry.
pub(crate) struct Entry {
    checkpoint: Checkpoint,
    name: String,
}

/// Only while there is one does a file go with its entry. A process that is ending drops them all.
pub(crate) struct InUse<'a>(&'a Checkpoint);

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    content: T,
}

impl Checkpoint {
    /// Mounts it, unless an earlier process has.
    pub(crate) fn open(path: &Path) -> Self {
        let opened = in_memory(path).inspect_err(|error| {
            let path = path.display();
            tracing::warn!("cannot mount a tmpfs at {path}, so a restarted node will need the API: {error}");
        });
        let store = |directory| Store { directory, claims: HashMap::new(), is_in_use: false, is_failing: false };
        Self(opened.ok().map(|directory| Arc::new(Mutex::new(store(directory)))))
    }

    /// For a node with no API, which has only to empty one that an earlier process left.
    pub(crate) fn open_if_mounted(path: &Path) -> Self {
        if is_mounted(path).unwrap_or(false) { Self::open(path) } else { Self::default() }
    }

    pub(crate) fn in_use(&self) -> InUse<'_> {
        self.store().into_iter().for_each(|mut store| store.is_in_use = true);
        InUse(self)
    }

    pub(crate) fn entry(&self, kind: &str, key: &str) -> Entry {
        // A namespace and a name together can be too long for a file's name.
        let name = format!("{kind}-{}", hex::encode(&Sha256::digest(key)[..16]));
        self.store().into_iter().for_each(|mut store| *store.claims.entry(name.clone()).or_default() += 1);
        Entry { checkpoint: self.clone(), name }
    }

    pub(crate) fn all<T: DeserializeOwned>(&self, kind: &str) -> Vec<T> {
        let Some(store) = self.store() else { return Vec::new() };
        store.names(kind).iter().filter_map(|name| store.read(name)).collect()
    }

    /// Removes the files whose names start with this, and that have no entry.
    pub(crate) fn discard_unclaimed(&self, kind: &str) {
        let Some(store) = self.store() else { return };
        store.names(kind).iter().filter(|name| !store.claims.contains_key(*name)).for_each(|name| store.remove(name));
    }

    fn store(&self) -> Option<MutexGuard<'_, Store>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn is_mounted(path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.dev() != fs::metadata(path.join(".."))?.dev() && statfs(path)?.f_type == TMPFS_MAGIC)
}

fn in_memory(path: &Path) -> io::Result<OwnedFd> {
    fs::create_dir_all(path)?;
    if !is_mounted(path)? {
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        // Linux has had `noswap` since 6.4.
        mount("tmpfs", path, "tmpfs", flags, c"mode=0700,noswap")
            .or_else(|_| mount("tmpfs", path, "tmpfs", flags, c"mode=0700"))?;
    }
    let directory = open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    if fstatfs(&directory)?.f_type == TMPFS_MAGIC { Ok(directory) } else { Err(io::Error::other("it was unmounted")) }
}

impl Store {
    fn names(&self, kind: &str) -> Vec<String> {
        let entries = Dir::read_from(&self.directory).into_iter().flatten().map_while(Result::ok);
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        names.filter(|name| name.starts_with(kind) && !name.starts_with('.')).collect()
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let read = || -> io::Result<T> {
            let (file, mut bytes) = (openat(&self.directory, name, OFlags::CLOEXEC, Mode::empty())?, Vec::new());
            File::from(file).read_to_end(&mut bytes)?;
            // A parser's error may quote a secret.
            let damaged = |_| io::Error::other("it is damaged");
            let Stored { format, content } = serde_json::from_slice(&bytes).map_err(damaged)?;
            match format {
                FORMAT => serde_json::from_value(content).map_err(damaged),
                other => Err(io::Error::other(format!("its format is {other}, and this minke knows only {FORMAT}"))),
            }
        };
        match read() {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("doing without {name} in the checkpoint: {error}");
                None
            }
            result => result.ok(),
        }
    }

    fn write(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(&Stored { format: FORMAT, content })?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
        File::from(openat(&self.directory, DRAFT, flags, Mode::RUSR | Mode::WUSR)?).write_all(&bytes)?;
        Ok(renameat(&self.directory, DRAFT, &self.directory, name)?)
    }

    /// In a tmpfs of our own, it can fail only for a file that is not there.
    fn remove(&self, name: &str) {
        let _ = unlinkat(&self.directory, name, AtFlags::empty());
    }
}

impl Entry {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        self.checkpoint.store()?.read(&self.name)
    }

    pub(crate) fn write(&self, content: &impl Serialize) {
        let Some(mut store) = self.checkpoint.store() else { return };
        let written = store.write(&self.name, content);
        if let Err(error) = &written {
            // No copy is better than one that is known to be out of date.
            [DRAFT, &self.name].into_iter().for_each(|name| store.remove(name));
            if !store.is_failing {
                tracing::warn!("cannot write the checkpoint, so a restarted node may need the API: {error}");
            }
        }
        store.is_failing = written.is_err();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Some(mut store) = self.checkpoint.store() else { return };
        let Some(claims) = store.claims.get_mut(&self.name) else { return };
        *claims -= 1;
        if *claims == 0 {
            store.claims.remove(&self.name);
            if store.is_in_use {
                store.remove(&self.name);
            }
        }
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.store().into_iter().for_each(|mut store| store.is_in_use = false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = "/var/lib/checkpoint";

    fn files() -> usize {
        fs::read_dir(PATH).unwrap().count()
    }

    #[test]
    fn a_file_goes_with_its_last_entry_and_outlives_the_process() {
        minke_testbed::isolated(|| {
            let checkpoint = Checkpoint::open(PATH.as_ref());
            let in_use = checkpoint.in_use();
            let [kept, twin, dropped] = ["a", "a", &"long".repeat(99)].map(|key| checkpoint.entry("secrets", key));
            kept.write(&"one");
            dropped.write(&"two");
            assert_eq!((files(), fs::metadata(PATH).unwrap().mode() & 0o7777), (2, 0o700));
            drop((twin, dropped));
            drop((in_use, kept));

            let next = Checkpoint::open(PATH.as_ref());
            assert_eq!(next.all::<String>("secrets"), ["one"]);
            next.discard_unclaimed("");
            assert_eq!(files(), 0);
        });
    }

    #[test]
    fn format_1_is_read_and_no_other() {
        minke_testbed::isolated(|| {
            let entry = Checkpoint::open(PATH.as_ref()).entry("secrets", "a");
            for (text, expected) in
                [(r#"{"format":1,"content":7}"#, Some(7)), (r#"{"format":2,"content":7}"#, None), (r#"{"form"#, None)]
            {
                fs::write(format!("{PATH}/secrets-ca978112ca1bbdcafac231b39a23dc4d"), text).unwrap();
                assert_eq!(entry.read::<u32>(), expected, "{text}");
            }
        });
    }

    #[test]
    fn nothing_is_written_beneath_a_tmpfs_that_was_unmounted() {
        minke_testbed::isolated(|| {
            let checkpoint = Checkpoint::open(PATH.as_ref());
            rustix::mount::unmount(PATH, rustix::mount::UnmountFlags::DETACH).unwrap();
            let entry = checkpoint.entry("secrets", "a");
            entry.write(&"hush");
            assert_eq!((files(), entry.read::<String>().as_deref()), (0, Some("hush")));
        });
    }
}
