//! The socket that CRI is served on. Whoever can connect to it is as good as root.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::process::umask;

/// Its file is removed when it is dropped.
pub(super) struct Socket {
    path: PathBuf,
    listener: UnixListener,
}

impl Socket {
    /// Must be called before any thread starts, as it changes the umask for a moment.
    pub(super) fn bind(path: &Path) -> Result<Self> {
        let bind = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            remove_if_stale(path)?;
            let usual = umask(0o177.into());
            let listener = UnixListener::bind(path);
            umask(usual);
            anyhow::Ok(Self { path: path.into(), listener: listener? })
        };
        bind().with_context(|| format!("cannot serve on {}", path.display()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn listener(&self) -> io::Result<tokio::net::UnixListener> {
        self.listener.set_nonblocking(true)?;
        tokio::net::UnixListener::from_std(self.listener.try_clone()?)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // The next daemon replaces one that is left.
        let _ = fs::remove_file(&self.path);
    }
}

fn remove_if_stale(path: &Path) -> Result<()> {
    let Ok(file) = path.symlink_metadata() else { return Ok(()) };
    if !file.file_type().is_socket() {
        bail!("something is there that is not a socket");
    }
    match UnixStream::connect(path) {
        Ok(_) => bail!("another program serves there"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) => Err(error.into()),
    }
}
