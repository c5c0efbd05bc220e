//! The holder: keeps a daemon's sockets open between its end and its successor's start.
//!
//! Whatever comes meanwhile waits in the kernel's queues, where it would otherwise be refused. The holder reads nothing
//! from those sockets. Its owner is whoever is connected to it, so it learns of a crash as it does of an exit.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::{Deserialize, Serialize};

use crate::{Channel, Spawner, sys};

/// For a new owner. By then every client has given up, and later ones are better refused than kept waiting.
const PATIENCE: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const BACKLOG: i32 = 8;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// The answer carries the descriptors, and the holder keeps them too.
    Share,
    Quit,
}

/// An owner's connection to its holder. Dropping it leaves the holder waiting for the next owner.
#[derive(Debug)]
pub struct Holder(Channel);

impl Holder {
    /// Has the spawner fork one, in the keepers' cgroup. It takes over `path` from any other, and nothing is waited for.
    pub fn start(spawner: &Spawner, path: &Path, held: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let (listener, draft) = (socket()?, path.with_added_extension("new"));
        // There is one only after a crash in this function.
        let _ = std::fs::remove_file(&draft);
        rustix::fs::fchmod(&listener, 0o600.into())?;
        rustix::net::bind(&listener, &SocketAddrUnix::new(&draft)?)?;
        rustix::net::listen(&listener, BACKLOG)?;
        let holder = Self::connect(&draft)?;
        spawner.spawn_holder(&[&[listener.as_fd()], held].concat())?;
        std::fs::rename(draft, path)?;
        Ok(holder)
    }

    /// Becomes the owner of the holder at `path`, if there is one. Its last owner must have ended.
    pub fn find(path: &Path) -> Option<Self> {
        Self::connect(path).ok()
    }

    /// Copies of what it holds, in the order in which it was given them.
    pub fn share(&self) -> io::Result<Vec<OwnedFd>> {
        self.0.send(&Request::Share, &[])?;
        Ok(self.0.receive::<()>()?.map(|answer| answer.fds).unwrap_or_default())
    }

    /// Returns once it has closed what it held, or has failed to answer.
    pub fn dismiss(self) {
        if self.0.send(&Request::Quit, &[]).is_ok() {
            let _ = self.0.receive::<()>();
        }
    }

    fn connect(path: &Path) -> io::Result<Self> {
        let socket = socket()?;
        for direction in [Timeout::Send, Timeout::Recv] {
            sockopt::set_socket_timeout(&socket, direction, Some(ANSWER_LIMIT))?;
        }
        rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
        Ok(Self(socket.into()))
    }
}

fn socket() -> io::Result<OwnedFd> {
    Ok(rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

/// The holder's whole life. The first descriptor is its listener.
pub(crate) fn serve(fds: Vec<OwnedFd>) -> Result<()> {
    sys::close_all_except(&Vec::from_iter(fds.iter().map(AsFd::as_fd)))?;
    rustix::process::setsid()?;
    rustix::thread::set_name(c"minke-holder")?;
    let mut fds = fds.into_iter();
    let (listener, held) = (fds.next().context("no listener came")?, Vec::from_iter(fds));
    let await_owner = || rustix::event::poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&PATIENCE));
    while rustix::io::retry_on_intr(await_owner)? > 0 {
        let owner = Channel::from(rustix::net::accept_with(&listener, SocketFlags::CLOEXEC)?);
        while let Ok(Some(request)) = owner.receive() {
            match request.message {
                // An owner that has died is noticed at the next receive.
                Request::Share => drop(owner.send(&(), &Vec::from_iter(held.iter().map(AsFd::as_fd)))),
                Request::Quit => {
                    // The owner takes the hang-up to mean that these are closed.
                    drop(held);
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// A holder of one build serves a minke of the next.
#[test]
fn requests_keep_their_form() {
    let sent = [Request::Share, Request::Quit].map(|request| crate::protocol::encode(&request).unwrap());
    assert_eq!(sent, [&b"\x02\"Share\""[..], b"\x02\"Quit\""]);
}
