//! A small blocking netlink client.
//!
//! The kernel handles a request within `send`, so every answer is there when that returns, and nothing here waits.
//! Replies are read one attribute at a time: decoding them whole would be slower, and can fail on a newer kernel.

use std::mem::MaybeUninit;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::{io, thread};

use netlink_packet_core::{
    DefaultNla, Emitable, NLA_F_NESTED, NLM_F_DUMP, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer,
    NetlinkHeader, NlasIterator,
};
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, Protocol, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// The most that the kernel puts in one datagram.
const DATAGRAM: usize = 32 * 1024;

/// Requests that go to the kernel in one system call. One that fails does not stop the rest.
#[derive(Default)]
pub(crate) struct Batch(Vec<u8>);

impl Batch {
    pub(crate) fn of(kind: u16, flags: u16, body: &impl Emitable) -> Self {
        Self::default().and(kind, flags, body)
    }

    pub(crate) fn and(mut self, kind: u16, flags: u16, body: &impl Emitable) -> Self {
        let mut header = NetlinkHeader::default();
        let (start, length) = (self.0.len(), header.buffer_len() + body.buffer_len());
        header.length = length as u32;
        header.message_type = kind;
        header.flags = flags | NLM_F_REQUEST;
        self.0.resize(start + length.next_multiple_of(4), 0);
        header.emit(&mut self.0[start..]);
        body.emit(&mut self.0[start + header.buffer_len()..start + length]);
        self
    }
}

pub(crate) struct Socket(OwnedFd);

impl Socket {
    /// For links, addresses and routes.
    pub(crate) fn route() -> io::Result<Self> {
        Self::open(None)
    }

    /// The same, in another network namespace, which only a thread made for the purpose enters.
    pub(crate) fn route_in(netns: BorrowedFd) -> io::Result<Self> {
        let enter_and_open = || {
            move_into_link_name_space(netns, Some(LinkNameSpaceType::Network))?;
            Self::route()
        };
        thread::scope(|scope| {
            let opener = thread::Builder::new().spawn_scoped(scope, enter_and_open)?;
            opener.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub(crate) fn netfilter() -> io::Result<Self> {
        Self::open(Some(rustix::net::netlink::NETFILTER))
    }

    fn open(protocol: Option<Protocol>) -> io::Result<Self> {
        Ok(Self(rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?))
    }

    /// Leaves the last close to a kernel worker. After a deletion, closing a netfilter socket waits some 15 ms for
    /// memory to be freed, and a process cannot exit meanwhile.
    ///
    /// The socket is sent to a Unix socket together with that socket itself. Nothing can reach the two any more, so
    /// the kernel's collector of such cycles closes them. If a step fails, the close is an ordinary one.
    pub(crate) fn abandon(self) {
        let Ok((sender, receiver)) = UnixDatagram::pair() else { return };
        let sockets = [self.0.as_fd(), receiver.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        let _ = rustix::net::sendmsg(&sender, &[], &mut control, SendFlags::DONTWAIT);
        // Closing the sender starts the collector, so it goes last.
        drop((self, receiver));
    }

    pub(crate) fn run(&self, batch: Batch) -> Result<(), Errno> {
        self.query(batch, |_| None::<()>).map(drop)
    }

    pub(crate) fn dump<T>(
        &self,
        kind: u16,
        body: &impl Emitable,
        read: impl FnMut(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>, Errno> {
        self.query(Batch::of(kind, NLM_F_DUMP, body), read)
    }

    /// Returns what `read` makes of each reply's body, or the first error.
    pub(crate) fn query<T>(&self, batch: Batch, mut read: impl FnMut(&[u8]) -> Option<T>) -> Result<Vec<T>, Errno> {
        rustix::net::send(&self.0, &batch.0, SendFlags::empty())?;
        let (mut found, mut failure) = (Vec::new(), None);
        let mut datagram = Vec::with_capacity(DATAGRAM);
        loop {
            datagram.clear();
            match rustix::net::recv(&self.0, rustix::buffer::spare_capacity(&mut datagram), RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN) => return failure.map_or(Ok(found), Err),
                received => received?,
            };
            let mut rest = datagram.as_slice();
            while let Ok(message) = NetlinkBuffer::new_checked(rest) {
                if let NLMSG_ERROR | NLMSG_DONE = message.message_type() {
                    let code = message.payload().first_chunk().map_or(0, |code| i32::from_ne_bytes(*code));
                    failure = failure.or((code < 0).then(|| Errno::from_raw_os_error(-code)));
                } else {
                    found.extend(read(message.payload()));
                }
                rest = rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

/// A list of attributes in a reply.
#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a>(pub(crate) &'a [u8]);

impl<'a> Attributes<'a> {
    pub(crate) fn after(header: &impl Emitable, body: &'a [u8]) -> Self {
        Self(body.get(header.buffer_len()..).unwrap_or_default())
    }

    pub(crate) fn get(self, kind: u16) -> Option<&'a [u8]> {
        let attribute = NlasIterator::new(self.0).map_while(Result::ok).find(|attribute| attribute.kind() == kind)?;
        let length = usize::from(attribute.length());
        attribute.into_inner().get(netlink_packet_core::NLA_HEADER_SIZE..length)
    }

    pub(crate) fn nested(self, kind: u16) -> Option<Self> {
        self.get(kind).map(Self)
    }

    pub(crate) fn bytes<const N: usize>(self, kind: u16) -> Option<[u8; N]> {
        self.get(kind)?.try_into().ok()
    }

    pub(crate) fn number(self, kind: u16) -> Option<u32> {
        self.bytes(kind).map(u32::from_ne_bytes)
    }

    pub(crate) fn address(self, kind: u16) -> Option<Ipv4Addr> {
        self.bytes::<4>(kind).map(Ipv4Addr::from)
    }

    pub(crate) fn text(self, kind: u16) -> Option<String> {
        Some(String::from_utf8_lossy(self.get(kind)?).trim_end_matches('\0').to_owned())
    }
}

/// The body of a request to netfilter.
#[derive(Default)]
pub(crate) struct NetfilterMessage {
    family: u8,
    resource: u16,
    attributes: Vec<DefaultNla>,
}

impl NetfilterMessage {
    pub(crate) const IPV4: u8 = 2;

    pub(crate) fn ipv4() -> Self {
        Self { family: Self::IPV4, ..Self::default() }
    }

    /// What begins or ends a transaction.
    pub(crate) fn for_subsystem(subsystem: u16) -> Self {
        Self { resource: subsystem, ..Self::default() }
    }

    pub(crate) fn with(mut self, kind: u16, value: &[u8]) -> Self {
        self.attributes.push(DefaultNla::new(kind, value.to_vec()));
        self
    }

    pub(crate) fn with_nested(self, kind: u16, value: Attributes) -> Self {
        self.with(kind | NLA_F_NESTED, value.0)
    }
}

impl Emitable for NetfilterMessage {
    fn buffer_len(&self) -> usize {
        4 + self.attributes.as_slice().buffer_len()
    }

    fn emit(&self, buffer: &mut [u8]) {
        let [high, low] = self.resource.to_be_bytes();
        buffer[..4].copy_from_slice(&[self.family, 0, high, low]);
        self.attributes.as_slice().emit(&mut buffer[4..]);
    }
}
