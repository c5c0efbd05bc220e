//! The kubelet's files for one certificate. A crash at any point leaves the old one or the new.
//!
//! | File | Holds |
//! |---|---|
//! | `kubelet-<role>-<time>.pem` | a certificate, then its key |
//! | `kubelet-<role>-current.pem` | a link to the newest of those |
//! | `kubelet-<role>.key.tmp` | the key of a request that is under way |

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};

use crate::held::Held;
use crate::request::Role;
use crate::{date, now};

#[derive(Clone)]
pub(crate) struct Store {
    directory: PathBuf,
    stem: &'static str,
}

impl Store {
    pub(crate) fn new(directory: &Path, role: Role) -> Self {
        let stem = match role {
            Role::Client => "kubelet-client",
            Role::Server => "kubelet-server",
        };
        Self { directory: directory.into(), stem }
    }

    fn path(&self, ending: &str) -> PathBuf {
        self.directory.join(format!("{}{ending}", self.stem))
    }

    pub(crate) fn link(&self) -> PathBuf {
        self.path("-current.pem")
    }

    /// One that is damaged is as good as none.
    pub(crate) fn current(&self) -> Option<Held> {
        Held::parse(fs::read(self.link()).ok()?).ok()
    }

    pub(crate) fn has_ever_had(&self, held: &Held) -> bool {
        let files = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut own = files.filter(|file| file.file_name().to_string_lossy().starts_with(self.stem));
        own.any(|file| fs::read(file.path()).is_ok_and(|pem| pem == held.pem))
    }

    pub(crate) async fn put(&self, held: &Held) -> Result<(), String> {
        // What comes after may have failed, and be tried again.
        if self.current().is_some_and(|current| current.pem == held.pem) {
            return Ok(());
        }
        let named = |time| self.path(&format!("-{}.pem", date(time).strftime("%Y-%m-%d-%H-%M-%S")));
        let file = (now()..).map(named).find(|file| !file.exists()).unwrap_or_default();
        write(&file, String::from_utf8_lossy(&held.pem).into()).await?;
        let (draft, link, directory) = (self.path("-updated.pem"), self.link(), self.directory.clone());
        aside(&self.link(), move || {
            let _ = fs::remove_file(&draft);
            let linked = symlink(&file, &draft).and_then(|()| fs::rename(draft, link));
            linked.inspect_err(|_| drop(fs::remove_file(file)))?;
            minke_files::flush(&directory)
        })
        .await
    }

    pub(crate) fn has_pending_key(&self) -> bool {
        self.path(".key.tmp").exists()
    }

    /// It is on the disk before it is used, so that a node that restarts waits for the same request, and makes no other.
    pub(crate) async fn pending_key(&self) -> Result<KeyPair, String> {
        let path = self.path(".key.tmp");
        if let Some(key) = fs::read_to_string(&path).ok().and_then(|text| KeyPair::from_pem(&text).ok()) {
            return Ok(key);
        }
        let key =
            KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(|error| format!("cannot make a key: {error}"))?;
        write(&path, key.serialize_pem()).await.map(|()| key)
    }

    pub(crate) fn drop_pending_key(&self) {
        let _ = fs::remove_file(self.path(".key.tmp"));
    }
}

/// For root alone.
pub(crate) async fn write(path: &Path, contents: String) -> Result<(), String> {
    let file = path.to_owned();
    aside(path, move || {
        file.parent().map_or(Ok(()), |parent| DirBuilder::new().recursive(true).mode(0o755).create(parent))?;
        minke_files::write_secret(&file, contents.as_bytes())
    })
    .await
}

/// A sync can take seconds on a busy disk.
async fn aside(path: &Path, work: impl FnOnce() -> io::Result<()> + Send + 'static) -> Result<(), String> {
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(io::Error::other(error)));
    outcome.map_err(|error| format!("cannot write {}: {error}", path.display()))
}
