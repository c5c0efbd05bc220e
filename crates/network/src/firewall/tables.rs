//! Requests to nftables that need no `nft`.

use rustix::io::Errno;

use crate::error::{Result, Step};
use crate::netlink::{Batch, Fields, NetfilterMessage, Socket};

const SUBSYSTEM: u16 = 10;
const BATCH_BEGIN: u16 = 16;
const BATCH_END: u16 = 17;
pub(super) const GET_TABLE: u16 = SUBSYSTEM << 8 | 1;
pub(super) const DELETE_TABLE: u16 = SUBSYSTEM << 8 | 2;
pub(super) const GET_CHAIN: u16 = SUBSYSTEM << 8 | 4;
pub(super) const NEW_RULE: u16 = SUBSYSTEM << 8 | 6;
pub(super) const GET_RULE: u16 = SUBSYSTEM << 8 | 7;
pub(super) const DELETE_RULE: u16 = SUBSYSTEM << 8 | 8;
pub(super) const NEW_ELEMENT: u16 = SUBSYSTEM << 8 | 12;
pub(super) const GET_ELEMENT: u16 = SUBSYSTEM << 8 | 13;
pub(super) const DELETE_ELEMENT: u16 = SUBSYSTEM << 8 | 14;

/// Every request and notice that is about a table, or about a part of one, begins with this.
pub(super) const TABLE_NAME: u16 = 1;

/// Requests that take effect all at once, or not at all.
pub(super) struct Transaction(Batch);

impl Transaction {
    pub(super) fn new() -> Self {
        Self(Batch::of(BATCH_BEGIN, 0, &NetfilterMessage::for_subsystem(SUBSYSTEM)))
    }

    pub(super) fn and(self, kind: u16, flags: u16, request: &NetfilterMessage) -> Self {
        Self(self.0.and(kind, flags, request))
    }

    pub(super) fn commit(self, socket: &Socket) -> Result<(), Errno> {
        socket.run(self.0.and(BATCH_END, 0, &NetfilterMessage::for_subsystem(SUBSYSTEM)))
    }
}

pub(super) fn in_table(table: &str) -> Fields {
    Fields::default().text(TABLE_NAME, table)
}

/// Whether the error means that the kernel has no nftables at all.
pub(super) fn is_unsupported(error: &std::io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::OPNOTSUPP | Errno::PROTONOSUPPORT))
}

/// Succeeds also if there is no such table, or no nftables at all.
pub(super) fn delete(table: &str) -> Result<()> {
    let transaction = Transaction::new().and(DELETE_TABLE, 0, &NetfilterMessage::ipv4(in_table(table)));
    match Socket::netfilter().and_then(|socket| Ok(transaction.commit(&socket).map(|()| socket.abandon())?)) {
        Err(error) if is_unsupported(&error) || error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        deleted => deleted.step(&format!("delete the nftables table {table}")),
    }
}

pub(super) fn count_rules(table: &str) -> std::io::Result<usize> {
    Ok(Socket::netfilter()?.dump(GET_RULE, &NetfilterMessage::ipv4(in_table(table)), |_| Some(()))?.len())
}
