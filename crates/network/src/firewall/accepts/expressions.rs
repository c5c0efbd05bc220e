//! The expressions of an nftables rule: an accept's, and what must be known of other programs' rules.
//!
//! iptables-nft refuses to list or save a table that has one expression which it would not have written. So in its
//! chains, connections and ports are matched by its own extensions, whose settings are C structures.

use super::{Accept, Only};
use crate::Protocol;
use crate::links::PREFIX;
use crate::netlink::{Attributes, Fields, NetfilterMessage};

const RULE_EXPRESSIONS: u16 = 4;
const RULE_COMPATIBILITY: u16 = 5;
const RULE_USER_DATA: u16 = 7;
const USER_DATA_COMMENT: u8 = 0;
const NAME: u16 = 1;
const SETTINGS: u16 = 2;
const EXTENSION_NAME: u16 = 1;
const EXTENSION_SETTINGS: u16 = 3;

const VERDICT_REGISTER: u32 = 0;
const REGISTER: u32 = 1;
const META_INPUT_NAME: u32 = 6;
const META_OUTPUT_NAME: u32 = 7;
const META_FAMILY: u32 = 15;
const META_PROTOCOL: u32 = 16;
const NETWORK_HEADER: u32 = 1;
const TRANSPORT_HEADER: u32 = 2;
const EQUAL: u32 = 0;
const UNEQUAL: u32 = 1;
const DROP: u32 = 0;
const ACCEPT: u32 = 1;

const CT_STATE: u32 = 0;
const CT_STATUS: u32 = 2;
const STATE_ESTABLISHED_OR_RELATED: u16 = 0b110;
const STATUS_DNAT: u32 = 1 << 5;
/// iptables counts this among the states.
const STATE_DNAT: u16 = 1 << 7;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Iptables,
    Ip,
    /// For a table that sees IPv6 too.
    Inet,
}

/// Adds the rule's body to `fields`, which say where it goes.
pub(super) fn rule(mut fields: Fields, accept: Accept, comment: &str, dialect: Dialect) -> Fields {
    // A comparison that leaves out the name's final NUL is one of its start.
    let link = if accept.is_from_pods { META_INPUT_NAME } else { META_OUTPUT_NAME };
    let mut all = vec![meta(link), compare(EQUAL, PREFIX.as_bytes())];
    match (accept.only, dialect) {
        (None, _) => {}
        (Some(Only::Answers), Dialect::Iptables) => all.push(iptables_state(STATE_ESTABLISHED_OR_RELATED)),
        (Some(Only::Translated), Dialect::Iptables) => all.push(iptables_state(STATE_DNAT)),
        (Some(Only::Answers), _) => all.extend(connection_has(CT_STATE, STATE_ESTABLISHED_OR_RELATED.into())),
        (Some(Only::Translated), _) => all.extend(connection_has(CT_STATUS, STATUS_DNAT)),
        (Some(Only::To(protocol, to)), _) => {
            if dialect == Dialect::Inet {
                all.extend([meta(META_FAMILY), compare(EQUAL, &[NetfilterMessage::IPV4])]);
            }
            all.extend([meta(META_PROTOCOL), compare(EQUAL, &[protocol.number()])]);
            all.extend([payload(NETWORK_HEADER, 16, 4), compare(EQUAL, &to.ip().octets())]);
            if dialect == Dialect::Iptables && protocol != Protocol::Sctp {
                all.push(iptables_port(protocol, to.port()));
                fields = fields.nested(RULE_COMPATIBILITY, numbers(&[protocol.number().into(), 0]));
            } else {
                all.extend([payload(TRANSPORT_HEADER, 2, 2), compare(EQUAL, &to.port().to_be_bytes())]);
            }
        }
    }
    let verdict = Fields::default().nested(2, numbers(&[ACCEPT]));
    all.push(expression("counter", Fields::default()));
    all.push(expression("immediate", numbers(&[VERDICT_REGISTER]).nested(2, verdict)));
    let length = u8::try_from(comment.len() + 1).unwrap_or(u8::MAX);
    let user_data = [&[USER_DATA_COMMENT, length], comment.as_bytes(), &[0]].concat();
    fields.list(RULE_EXPRESSIONS, all).with(RULE_USER_DATA, &user_data)
}

/// It becomes an extension when iptables saves and restores the rule.
pub(super) fn comment(rule: Attributes) -> Option<String> {
    let bytes = match rule.get(RULE_USER_DATA) {
        Some([USER_DATA_COMMENT, _, text @ ..]) => text,
        _ => expressions_of(rule).find(|(name, _)| name == "comment")?.1.get(EXTENSION_SETTINGS)?,
    };
    Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
}

pub(super) fn drops_all(rule: Attributes) -> bool {
    let verdict = |settings: Attributes| settings.nested(2)?.nested(2)?.bytes(1).map(u32::from_be_bytes);
    let first = expressions_of(rule).find(|(name, _)| !matches!(&**name, "counter" | "comment" | "log"));
    first.is_some_and(|(name, settings)| match &*name {
        "immediate" => verdict(settings) == Some(DROP),
        name => name.eq_ignore_ascii_case("reject"),
    })
}

pub(super) fn is_beyond_iptables(rule: Attributes) -> bool {
    expressions_of(rule).any(|(name, _)| name == "ct")
}

/// Their names and settings. An extension of iptables goes by its own name.
fn expressions_of(rule: Attributes<'_>) -> impl Iterator<Item = (String, Attributes<'_>)> {
    rule.list(RULE_EXPRESSIONS).filter_map(|expression| {
        let (name, settings) = (expression.text(NAME)?, expression.nested(SETTINGS).unwrap_or(Attributes(&[])));
        Some((if matches!(&*name, "match" | "target") { settings.text(EXTENSION_NAME)? } else { name }, settings))
    })
}

fn expression(name: &str, settings: Fields) -> Fields {
    Fields::default().text(NAME, name).nested(SETTINGS, settings)
}

/// Attributes that are numbered from 1.
fn numbers(values: &[u32]) -> Fields {
    (1..).zip(values).fold(Fields::default(), |fields, (kind, value)| fields.number(kind, *value))
}

fn meta(key: u32) -> Fields {
    expression("meta", numbers(&[REGISTER, key]))
}

fn payload(header: u32, offset: u32, length: u32) -> Fields {
    expression("payload", numbers(&[REGISTER, header, offset, length]))
}

fn compare(operator: u32, with: &[u8]) -> Fields {
    expression("cmp", numbers(&[REGISTER, operator]).nested(3, Fields::of(1, with)))
}

fn connection_has(key: u32, any_of: u32) -> [Fields; 3] {
    let (mask, flip) = (Fields::of(1, &any_of.to_ne_bytes()), Fields::of(1, &[0; 4]));
    let masked = expression("bitwise", numbers(&[REGISTER, REGISTER, 4]).nested(4, mask).nested(5, flip));
    [expression("ct", numbers(&[REGISTER, key])), masked, compare(UNEQUAL, &[0; 4])]
}

fn extension(name: &str, revision: u32, settings: &[u16]) -> Fields {
    let settings = Vec::from_iter(settings.iter().flat_map(|word| word.to_ne_bytes()));
    let named = Fields::default().text(EXTENSION_NAME, name).number(2, revision);
    expression("match", named.with(EXTENSION_SETTINGS, &settings))
}

/// `struct xt_conntrack_mtinfo3`, with `match_flags` and `state_mask` set.
fn iptables_state(any_of: u16) -> Fields {
    let mut settings = [0; 84];
    (settings[73], settings[75]) = (1, any_of);
    extension("conntrack", 3, &settings)
}

/// `struct xt_tcp` or `xt_udp`: the range of source ports, that of destination ports, and no flags.
fn iptables_port(protocol: Protocol, port: u16) -> Fields {
    extension(protocol.name(), 0, &[0, u16::MAX, port, port, 0, 0, 0, 0])
}
