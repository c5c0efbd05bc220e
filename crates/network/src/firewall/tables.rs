//! The two nftables requests that are simple enough to need no `nft`.

use rustix::io::Errno;

use crate::error::{Result, Step};
use crate::netlink::{Attributes, Batch, NetfilterMessage, Socket};

const SUBSYSTEM: u16 = 10;
const BATCH_BEGIN: u16 = 16;
const BATCH_END: u16 = 17;
const DELETE_TABLE: u16 = SUBSYSTEM << 8 | 2;
const GET_CHAIN: u16 = SUBSYSTEM << 8 | 4;

const TABLE_NAME: u16 = 1;
const CHAIN_NAME: u16 = 3;
const CHAIN_HOOK: u16 = 4;
const CHAIN_POLICY: u16 = 5;
const HOOK_NUMBER: u16 = 1;

const FAMILY_INET: u8 = 1;
const FORWARD_HOOK: [u8; 4] = 2u32.to_be_bytes();
const DROP: [u8; 4] = [0; 4];

/// Succeeds also if there is no such table, or no nftables at all.
pub(super) fn delete(table: &str) -> Result<()> {
    let bracket = NetfilterMessage::for_subsystem(SUBSYSTEM);
    let request = NetfilterMessage::ipv4().with(TABLE_NAME, format!("{table}\0").as_bytes());
    let transaction = Batch::of(BATCH_BEGIN, 0, &bracket).and(DELETE_TABLE, 0, &request).and(BATCH_END, 0, &bracket);
    let deleted = Socket::netfilter().and_then(|socket| Ok(socket.run(transaction).map(|()| socket.abandon())?));
    match deleted.as_ref().map_err(Errno::from_io_error) {
        Err(Some(Errno::NOENT | Errno::OPNOTSUPP | Errno::PROTONOSUPPORT)) => Ok(()),
        _ => deleted.step(&format!("delete the nftables table {table}")),
    }
}

/// A chain, as `table chain`, that drops forwarded IPv4 packets by default. No rule in another table can undo that.
pub(crate) fn foreign_forward_drop() -> Option<String> {
    let any_family = NetfilterMessage::default();
    let chains = Socket::netfilter().ok()?.dump(GET_CHAIN, &any_family, |body| {
        let chain = Attributes::after(&any_family, body);
        let drops = matches!(*body.first()?, FAMILY_INET | NetfilterMessage::IPV4)
            && chain.nested(CHAIN_HOOK)?.bytes(HOOK_NUMBER)? == FORWARD_HOOK
            && chain.bytes(CHAIN_POLICY)? == DROP;
        drops.then_some(format!("{} {}", chain.text(TABLE_NAME)?, chain.text(CHAIN_NAME)?))
    });
    chains.ok()?.pop()
}
