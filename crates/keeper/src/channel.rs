//! Whole messages, with file descriptors, between two processes.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{MAX_DESCRIPTORS, decode, encode};

/// Below the kernel's default socket buffer, which a message must fit.
const MAX_MESSAGE_BYTES: usize = 192 << 10;

/// One end of a `SOCK_SEQPACKET` connection that carries JSON.
#[derive(Debug)]
pub struct Channel(OwnedFd);

#[derive(Debug)]
pub struct Received<T> {
    pub message: T,
    pub fds: Vec<OwnedFd>,
}

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let (a, b) = rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(a), Self(b)))
    }

    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Never blocks: a peer that has stopped reading gives `WouldBlock`.
    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let bytes = encode(message)?;
        if bytes.len() > MAX_MESSAGE_BYTES {
            let cause = format!("the request takes {} bytes, and the limit is {MAX_MESSAGE_BYTES}", bytes.len());
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "too many file descriptors for one message"));
        }
        let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
        rustix::net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, flags)?;
        Ok(())
    }

    /// `None` once the peer has hung up. Blocks unless the socket is non-blocking.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<Received<T>>> {
        let peek = || rustix::net::recv(&self.0, &mut [0; 0], RecvFlags::PEEK | RecvFlags::TRUNC);
        let length = match retry_on_intr(peek) {
            Ok((_, 0)) | Err(Errno::CONNRESET) => return Ok(None),
            Ok((_, length)) => length,
            Err(error) => return Err(error.into()),
        };
        let mut bytes = vec![0; length];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let mut fds = Vec::new();
        for part in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = part {
                fds.extend(rights);
            }
        }
        Ok(Some(Received { message: decode(&bytes)?, fds }))
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_arrives_whole_with_its_descriptors_and_then_the_hang_up() {
        let (near, far) = Channel::pair().unwrap();
        let (reader, writer) = rustix::pipe::pipe().unwrap();
        let long = "x".repeat(150_000);
        near.send(&long, &[writer.as_fd()]).unwrap();
        drop((near, writer));

        let received = far.receive::<String>().unwrap().unwrap();
        assert_eq!(received.message, long);
        rustix::io::write(&received.fds[0], b"!").unwrap();
        assert_eq!(rustix::io::read(&reader, &mut [0; 2]), Ok(1));
        assert!(far.receive::<String>().unwrap().is_none());
    }

    #[test]
    fn an_oversized_message_is_refused_with_the_limit() {
        let (near, _far) = Channel::pair().unwrap();
        let error = near.send(&"x".repeat(MAX_MESSAGE_BYTES), &[]).unwrap_err();
        assert!(error.to_string().contains("the limit is 196608"), "{error}");
    }

    #[test]
    fn another_version_is_refused() {
        let (near, far) = Channel::pair().unwrap();
        rustix::io::write(&near, b"\xffnull").unwrap();
        assert_eq!(far.receive::<()>().unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
