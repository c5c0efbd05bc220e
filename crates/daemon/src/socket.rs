//! A socket that only root can connect to.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// The kernel's own limit.
const BACKLOG: i32 = -1;

/// Its file is removed when it is dropped.
pub struct Socket {
    path: PathBuf,
    listener: UnixListener,
}

impl Socket {
    pub fn bind(path: &Path) -> Result<Self> {
        let bind = || {
            minke_files::make_private_directory(path.parent().unwrap_or(path))?;
            remove_if_stale(path)?;
            let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
            // The file is born with this mode, and other threads' umask is left alone.
            rustix::fs::fchmod(&socket, 0o600.into())?;
            rustix::net::bind(&socket, &SocketAddrUnix::new(path)?)?;
            rustix::net::listen(&socket, BACKLOG)?;
            anyhow::Ok(Self { path: path.into(), listener: socket.into() })
        };
        bind().with_context(|| format!("cannot serve on {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn listener(&self) -> io::Result<tokio::net::UnixListener> {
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

pub fn remove_if_stale(path: &Path) -> Result<()> {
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
