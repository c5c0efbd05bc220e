//! D-Bus on systemd's private socket, which is there for root even when no bus is.
//!
//! A connection lasts for one piece of work. systemd tells each private connection of every change to every unit, so one
//! that was kept would wake an idle node, and it would break at each `daemon-reexec`.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Instant;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use zbus::Message;
use zbus::message::PrimaryHeader;

use crate::incoming::Incoming;

const SOCKET: &str = "/run/systemd/private";
/// The kernel vouches for the caller. All is sent at once: systemd can overlook a call that arrives with `BEGIN`.
const GREETING: &[u8] = b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n";
const LONGEST_LINE: u64 = 512;
const FIXED_HEADER_BYTES: usize = 16;

/// Whether systemd manages this machine, and means by a process id or a cgroup's path what we mean.
///
/// In a container that has only been given the host's /run, it does not.
pub fn is_running() -> bool {
    let is_systemds = |memberships: String| memberships.lines().any(|line| line.ends_with(":/init.scope"));
    Path::new(SOCKET).exists() && std::fs::read_to_string("/proc/1/cgroup").is_ok_and(is_systemds)
}

pub(crate) struct Connection(BufReader<Hurried>);

/// A socket on which nothing waits past the deadline.
struct Hurried {
    socket: UnixStream,
    deadline: Instant,
}

impl Connection {
    pub(crate) fn open(deadline: Instant) -> io::Result<Self> {
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        let mut socket = Hurried { socket: socket.into(), deadline };
        // It bounds the wait for room in the backlog too.
        socket.limit(Timeout::Send)?;
        rustix::net::connect(&socket.socket, &SocketAddrUnix::new(SOCKET)?)?;
        socket.socket.write_all(GREETING)?;
        let mut reader = BufReader::new(socket);
        for expected in ["DATA", "OK "] {
            let mut line = String::new();
            if reader.by_ref().take(LONGEST_LINE).read_line(&mut line)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if !line.starts_with(expected) {
                return Err(io::Error::other(format!("its answer to our greeting was {:?}", line.trim_end())));
            }
        }
        Ok(Self(reader))
    }

    pub(crate) fn send(&mut self, message: &Message) -> io::Result<()> {
        let hurried = self.0.get_mut();
        hurried.limit(Timeout::Send)?;
        hurried.socket.write_all(message.data().bytes())
    }

    pub(crate) fn receive(&mut self) -> io::Result<Incoming> {
        let mut bytes = vec![0; FIXED_HEADER_BYTES];
        self.0.read_exact(&mut bytes)?;
        let (_, length) = PrimaryHeader::parse_with_len(&bytes).map_err(io::Error::other)?;
        bytes.resize(length.max(FIXED_HEADER_BYTES), 0);
        self.0.read_exact(&mut bytes[FIXED_HEADER_BYTES..])?;
        Incoming::parse(bytes).map_err(io::Error::other)
    }
}

impl Hurried {
    fn limit(&self, direction: Timeout) -> io::Result<()> {
        let left = self.deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        Ok(set_socket_timeout(&self.socket, direction, Some(left.ok_or(ErrorKind::TimedOut)?))?)
    }
}

impl Read for Hurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.limit(Timeout::Recv)?;
        self.socket.read(buffer)
    }
}
