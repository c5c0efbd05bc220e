//! The socket on which an OCI runtime's program hands over the terminal that it has made.

use std::fs::File;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::invocation::Workspace;

pub(super) struct Console {
    listener: UnixListener,
    address: String,
    /// An address holds only 107 bytes, so it goes through this.
    _directory: File,
}

impl Console {
    pub(super) fn listen(workspace: &Workspace<'_>) -> Result<Self> {
        let directory = File::open(workspace.directory())?;
        let address = format!("/proc/{}/fd/{}/console.sock", std::process::id(), directory.as_raw_fd());
        let listener = UnixListener::bind(&address).context("making the console socket")?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, address, _directory: directory })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    /// The terminal's master. For after the program has exited, by when it has sent it.
    pub(super) fn receive(self) -> Result<OwnedFd> {
        let (connection, _) = self.listener.accept()?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        rustix::net::recvmsg(&connection, &mut [IoSliceMut::new(&mut [0; 256])], &mut control, flags)?;
        let master = control.drain().find_map(|part| match part {
            RecvAncillaryMessage::ScmRights(mut rights) => rights.next(),
            _ => None,
        });
        master.context("none was sent")
    }
}
