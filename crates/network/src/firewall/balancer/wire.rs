//! Elements of sets, over netlink.

use netlink_packet_core::NLM_F_CREATE;
use rustix::io::Errno;

use super::elements::{Difference, Element, Set, Value};
use crate::firewall::tables::{DELETE_ELEMENT, GET_ELEMENT, NEW_ELEMENT, Transaction, in_table};
use crate::netlink::{Attributes, Fields, NetfilterMessage, Socket};

const SET_NAME: u16 = 2;
const ELEMENTS: u16 = 3;
const KEY: u16 = 1;
const DATA: u16 = 2;
const KEY_END: u16 = 10;
const BYTES: u16 = 1;
const VERDICT: u16 = 2;
const VERDICT_CODE: u16 = 1;
const VERDICT_CHAIN: u16 = 2;
const JUMP: i32 = -3;

/// An error quotes its request, and has to fit in one datagram.
const PER_REQUEST: usize = 128;

pub(super) fn send(socket: &Socket, table: &str, Difference { removed, added }: &Difference) -> Result<(), Errno> {
    if removed.is_empty() && added.is_empty() {
        return Ok(());
    }
    let mut transaction = Transaction::new();
    for (kind, flags, elements) in [(DELETE_ELEMENT, 0, removed), (NEW_ELEMENT, NLM_F_CREATE, added)] {
        for some in elements.chunk_by(|a, b| a.set == b.set).flat_map(|of_a_set| of_a_set.chunks(PER_REQUEST)) {
            let items = some.iter().map(|element| write(element, kind == NEW_ELEMENT));
            let request = NetfilterMessage::ipv4(in_set(table, some[0].set).list(ELEMENTS, items));
            transaction = transaction.and(kind, flags, &request);
        }
    }
    transaction.commit(socket)
}

pub(super) fn list(socket: &Socket, table: &str, set: Set) -> Result<Vec<Element>, Errno> {
    let parts = socket.dump(GET_ELEMENT, &NetfilterMessage::ipv4(in_set(table, set)), |body| {
        Some(Vec::from_iter(NetfilterMessage::attributes(body).list(ELEMENTS).filter_map(|item| read(set, item))))
    });
    Ok(parts?.into_iter().flatten().collect())
}

fn in_set(table: &str, set: Set) -> Fields {
    in_table(table).text(SET_NAME, &set.to_string())
}

fn write(element: &Element, with_data: bool) -> Fields {
    let key = Fields::default().nested(KEY, Fields::of(BYTES, &element.key));
    match &element.value {
        Value::Until(end) => key.nested(KEY_END, Fields::of(BYTES, end)),
        Value::Data(data) if with_data => key.nested(DATA, Fields::of(BYTES, data)),
        Value::Jump(chain) if with_data => {
            let verdict = Fields::of(VERDICT_CODE, &JUMP.to_be_bytes()).text(VERDICT_CHAIN, chain);
            key.nested(DATA, Fields::default().nested(VERDICT, verdict))
        }
        _ => key,
    }
}

fn read(set: Set, item: Attributes) -> Option<Element> {
    let bytes = |kind| Some(item.nested(kind)?.get(BYTES)?.to_vec());
    let chain = || item.nested(DATA)?.nested(VERDICT)?.text(VERDICT_CHAIN);
    let value = bytes(KEY_END).map(Value::Until).or_else(|| bytes(DATA).map(Value::Data));
    Some(Element { set, key: bytes(KEY)?, value: value.or_else(|| chain().map(Value::Jump)).unwrap_or(Value::None) })
}
