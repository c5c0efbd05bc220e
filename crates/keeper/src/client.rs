//! The runtime's side: starting keepers and reaching them.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{MountAttrFlags, OpenTreeFlags, open_tree};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::PidfdFlags;

use crate::protocol::{SOCKET, Sandbox};
use crate::{Channel, spawner, sys};

/// The parent of all keepers. Dropping it ends that process, and leaves the keepers running.
#[derive(Debug)]
pub struct Spawner {
    channel: Channel,
    process: Child,
    program: OwnedFd,
    cgroup: String,
}

impl Spawner {
    /// Runs `program`, whose `main` must begin with [`take_over_if_spawner`](crate::take_over_if_spawner).
    /// Its keepers live in `cgroup`, which it creates. If that is in one of systemd's scopes, the caller has the scope
    /// made before it asks for a keeper.
    ///
    /// It is a fresh process with no environment, so no keeper inherits a secret. It runs from a read-only mount of
    /// the program, so a container that reaches the file through `/proc/self/exe` cannot write to it.
    pub fn start(program: &Path, cgroup: &str) -> io::Result<Self> {
        let sealed = open_tree(CWD, program, OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
        let read_only = sys::MountChange::set(MountAttrFlags::MOUNT_ATTR_RDONLY | MountAttrFlags::MOUNT_ATTR_NOSUID);
        sys::change_mount(sealed.as_fd(), read_only, false)?;
        Self::run(sealed, cgroup)
    }

    /// Starts a spawner like this one, from the same file even if its path has another by now.
    pub fn start_another(&self) -> io::Result<Self> {
        Self::run(self.program.try_clone()?, &self.cgroup)
    }

    fn run(program: OwnedFd, cgroup: &str) -> io::Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let process = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()))
            .arg0(spawner::PROGRAM_NAME)
            .arg(cgroup)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { channel, process, program, cgroup: cgroup.to_owned() })
    }

    /// That of its keepers.
    pub fn cgroup(&self) -> &str {
        &self.cgroup
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// A pidfd of its process.
    pub fn process(&self) -> io::Result<OwnedFd> {
        let pid = rustix::process::Pid::from_child(&self.process);
        Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
    }

    /// Asks for a keeper. Its answer arrives on the channel returned. `WouldBlock` means that the spawner is behind:
    /// try again once this is writable.
    pub fn spawn(&self, sandbox: &Sandbox) -> io::Result<Channel> {
        let (ours, theirs) = Channel::pair()?;
        ours.send(sandbox, &[])?;
        self.channel.send(&spawner::Order::Keeper, &[theirs.as_fd()])?;
        Ok(ours)
    }

    pub(crate) fn spawn_holder(&self, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        self.channel.send(&spawner::Order::Holder, fds)
    }
}

impl AsFd for Spawner {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl AsRawFd for Spawner {
    fn as_raw_fd(&self) -> RawFd {
        self.channel.as_raw_fd()
    }
}

impl Drop for Spawner {
    fn drop(&mut self) {
        // It holds no state, and both calls fail only if it is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A new, non-blocking connection to the keeper that listens in `directory`.
pub fn connect(directory: &Path) -> io::Result<Channel> {
    // A socket's address holds only 107 bytes, so it goes through a descriptor.
    let directory = rustix::fs::open(directory, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let address = SocketAddrUnix::new(format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd()))?;
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
    rustix::net::connect(&socket, &address)?;
    Ok(socket.into())
}

/// The process id and a pidfd of the keeper that listens in `directory`, if one does. It need not answer.
pub fn find(directory: &Path) -> io::Result<Option<(i32, OwnedFd)>> {
    let open = || -> io::Result<_> {
        let pid = rustix::net::sockopt::socket_peercred(connect(directory)?)?.pid;
        let pidfd = rustix::process::pidfd_open(pid, PidfdFlags::empty())?;
        // It still listens, so the id had not passed to another process.
        connect(directory)?;
        Ok((pid.as_raw_pid(), pidfd))
    };
    match open() {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ECONNREFUSED | libc::ESRCH)) => Ok(None),
        found => found.map(Some),
    }
}
