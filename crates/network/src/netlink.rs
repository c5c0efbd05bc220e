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
    Emitable, NLA_F_NESTED, NLA_HEADER_SIZE, NLM_F_DUMP, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer,
    NetlinkHeader, NlasIterator,
};
use rustix::io::Errno;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{
    AddressFamily, Protocol, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    sockopt,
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

    /// Also receives what the kernel tells these groups, which are a mask. Returns the socket's own number, which is in
    /// every notice of a change that was made through it.
    pub(crate) fn bind(&self, groups: u32) -> Result<u32, Errno> {
        rustix::net::bind(&self.0, &SocketAddrNetlink::new(0, groups))?;
        Ok(SocketAddrNetlink::try_from(rustix::net::getsockname(&self.0)?)?.pid())
    }

    pub(crate) fn abandon(self) {
        abandon(self.0);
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
        if batch.0.len() > DATAGRAM {
            // A transaction has to go whole. If the buffer cannot grow, `send` says whether that matters.
            let _ = sockopt::set_socket_send_buffer_size_force(&self.0, batch.0.len() + DATAGRAM);
        }
        rustix::net::send(&self.0, &batch.0, SendFlags::empty())?;
        let (mut found, mut failure) = (Vec::new(), None);
        self.drain(|message| {
            if let NLMSG_ERROR | NLMSG_DONE = message.message_type() {
                let code = message.payload().first_chunk().map_or(0, |code| i32::from_ne_bytes(*code));
                failure = failure.or((code < 0).then(|| Errno::from_raw_os_error(-code)));
            } else {
                found.extend(read(message.payload()));
            }
        })?;
        failure.map_or(Ok(found), Err)
    }

    /// Takes every message that has come. Fails with `NOBUFS` if some were lost.
    pub(crate) fn drain(&self, mut take: impl FnMut(NetlinkBuffer<&[u8]>)) -> Result<(), Errno> {
        let (mut datagram, mut outcome) = (Vec::with_capacity(DATAGRAM), Ok(()));
        loop {
            datagram.clear();
            match rustix::net::recv(&self.0, rustix::buffer::spare_capacity(&mut datagram), RecvFlags::DONTWAIT) {
                Ok(_) => {}
                Err(Errno::AGAIN) => return outcome,
                Err(Errno::NOBUFS) => outcome = Err(Errno::NOBUFS),
                Err(errno) => return Err(errno),
            }
            let mut rest = datagram.as_slice();
            while let Ok(message) = NetlinkBuffer::new_checked(rest) {
                rest = rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
                take(message);
            }
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Leaves the last close to a kernel worker. After a deletion, closing a netfilter socket waits some 15 ms for memory
/// to be freed, as closing an inotify descriptor always does, and a process cannot exit meanwhile.
///
/// The descriptor is sent to a Unix socket together with that socket itself. Nothing can reach the two any more, so
/// the kernel's collector of such cycles closes them. If a step fails, the close is an ordinary one.
pub(crate) fn abandon(descriptor: OwnedFd) {
    let Ok((sender, receiver)) = UnixDatagram::pair() else { return };
    let both = [descriptor.as_fd(), receiver.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&both));
    let _ = rustix::net::sendmsg(&sender, &[], &mut control, SendFlags::DONTWAIT);
    // Closing the sender starts the collector, so it goes last.
    drop((descriptor, receiver));
}

/// A list of attributes in a reply.
#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a>(pub(crate) &'a [u8]);

impl<'a> Attributes<'a> {
    pub(crate) fn after(header: &impl Emitable, body: &'a [u8]) -> Self {
        Self(body.get(header.buffer_len()..).unwrap_or_default())
    }

    fn entries(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        NlasIterator::new(self.0).map_while(Result::ok).filter_map(|attribute| {
            let (kind, length) = (attribute.kind(), usize::from(attribute.length()));
            Some((kind, attribute.into_inner().get(NLA_HEADER_SIZE..length)?))
        })
    }

    pub(crate) fn get(self, kind: u16) -> Option<&'a [u8]> {
        self.entries().find_map(|(found, value)| (found == kind).then_some(value))
    }

    /// The items of a nested list.
    pub(crate) fn list(self, kind: u16) -> impl Iterator<Item = Self> {
        self.nested(kind).into_iter().flat_map(Self::entries).map(|(_, item)| Self(item))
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

/// A list of attributes in a request. Each must be shorter than 64 KiB.
#[derive(Clone, Default)]
pub(crate) struct Fields(Vec<u8>);

impl Fields {
    pub(crate) fn of(kind: u16, value: &[u8]) -> Self {
        Self::default().with(kind, value)
    }

    pub(crate) fn with(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend(((NLA_HEADER_SIZE + value.len()) as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    /// In netfilter's order of bytes.
    pub(crate) fn number(self, kind: u16, value: u32) -> Self {
        self.with(kind, &value.to_be_bytes())
    }

    pub(crate) fn text(self, kind: u16, value: &str) -> Self {
        self.with(kind, &[value.as_bytes(), &[0]].concat())
    }

    pub(crate) fn nested(self, kind: u16, value: Self) -> Self {
        self.with(kind | NLA_F_NESTED, &value.0)
    }

    pub(crate) fn list(self, kind: u16, items: impl IntoIterator<Item = Self>) -> Self {
        const ITEM: u16 = 1;
        self.nested(kind, items.into_iter().fold(Self::default(), |list, item| list.nested(ITEM, item)))
    }
}

impl From<Attributes<'_>> for Fields {
    fn from(attributes: Attributes) -> Self {
        Self(attributes.0.to_vec())
    }
}

/// The body of a request to netfilter.
#[derive(Default)]
pub(crate) struct NetfilterMessage {
    family: u8,
    resource: u16,
    fields: Fields,
}

impl NetfilterMessage {
    pub(crate) const IPV4: u8 = 2;
    const HEADER: usize = 4;

    pub(crate) fn new(family: u8, fields: Fields) -> Self {
        Self { family, resource: 0, fields }
    }

    pub(crate) fn ipv4(fields: Fields) -> Self {
        Self::new(Self::IPV4, fields)
    }

    /// What begins or ends a transaction.
    pub(crate) fn for_subsystem(subsystem: u16) -> Self {
        Self { resource: subsystem, ..Self::default() }
    }

    /// Those of a reply's body.
    pub(crate) fn attributes(body: &[u8]) -> Attributes<'_> {
        Attributes(body.get(Self::HEADER..).unwrap_or_default())
    }
}

impl Emitable for NetfilterMessage {
    fn buffer_len(&self) -> usize {
        Self::HEADER + self.fields.0.len()
    }

    fn emit(&self, buffer: &mut [u8]) {
        let [high, low] = self.resource.to_be_bytes();
        buffer[..Self::HEADER].copy_from_slice(&[self.family, 0, high, low]);
        buffer[Self::HEADER..].copy_from_slice(&self.fields.0);
    }
}
