//! From a client's packet to the reply.

use std::sync::{PoisonError, RwLock};

use hickory_proto::op::{Edns, Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{DNSClass, RecordType};
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder};

use crate::upstream::Upstream;
use crate::zone::{self, Finding, Zone};

/// The most that is sent or taken in one datagram.
pub(crate) const MAX_DATAGRAM: u16 = 4096;
const MAX_ALIASES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Carrier {
    Udp,
    Tcp,
}

pub(crate) struct Resolver {
    pub zone: RwLock<Zone>,
    pub upstream: Upstream,
}

/// A well-formed query, with as much of its reply as the zone has.
pub(crate) struct Exchange {
    reply: Message,
    /// What is left to ask of another server.
    rest: Option<Vec<u8>>,
    carrier: Carrier,
    max_bytes: u16,
}

impl Resolver {
    /// None if the packet is not a query with one question.
    pub(crate) fn begin(&self, packet: &[u8], carrier: Carrier) -> Option<Exchange> {
        let query = Message::from_vec(packet).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
        let [question] = &query.queries[..] else { return None };
        let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
        reply.add_query(question.clone());
        (reply.metadata.recursion_desired, reply.metadata.recursion_available) =
            (query.metadata.recursion_desired, true);
        if query.edns.is_some() {
            reply.edns.insert(Edns::new()).set_max_payload(MAX_DATAGRAM);
        }
        let is_transfer = matches!(question.query_type, RecordType::AXFR | RecordType::IXFR);
        reply.metadata.response_code = match query.metadata.op_code {
            OpCode::Query if query.version() > 0 => ResponseCode::BADVERS,
            OpCode::Query if is_transfer || question.query_class != DNSClass::IN => ResponseCode::Refused,
            OpCode::Query => ResponseCode::NoError,
            _ => ResponseCode::NotImp,
        };
        let mut rest = None;
        if reply.metadata.response_code == ResponseCode::NoError {
            rest = self.answer(question.clone(), &mut reply).map(|left| {
                match left == *question && query.max_payload() <= MAX_DATAGRAM {
                    true => packet.to_vec(),
                    false => Message::to_vec(&asking(left, query.clone())).unwrap_or_default(),
                }
            });
        }
        let max_bytes = if carrier == Carrier::Udp { query.max_payload().min(MAX_DATAGRAM) } else { u16::MAX };
        Some(Exchange { reply, rest, carrier, max_bytes })
    }

    /// Follows aliases. Returns the question that it came to, if that is about another domain.
    fn answer(&self, mut question: Query, reply: &mut Message) -> Option<Query> {
        let zone = self.zone.read().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..=MAX_ALIASES {
            let (name, wanted) = (&question.name, question.query_type);
            let finding = zone.find(name, wanted);
            reply.metadata.authoritative |= !matches!(finding, Finding::Elsewhere);
            let authority = || zone.domain.zone_of(name).then(|| zone.authority());
            match finding {
                Finding::Elsewhere => return Some(question),
                Finding::Alias(target) => {
                    reply.add_answer(zone::alias(name, &target));
                    if !matches!(wanted, RecordType::CNAME | RecordType::ANY) {
                        question.name = target;
                        continue;
                    }
                }
                Finding::NoSuchName => {
                    reply.metadata.response_code = ResponseCode::NXDomain;
                    reply.authorities.extend(authority());
                }
                Finding::Records(records) if records.answers.is_empty() => reply.authorities.extend(authority()),
                Finding::Records(mut records) => {
                    // Most clients take the first.
                    fastrand::shuffle(&mut records.answers);
                    reply.add_answers(records.answers.into_iter().map(|data| zone::record(name, data)));
                    reply.add_additionals(records.hosts.iter().map(|(host, at)| zone::record(host, (*at).into())));
                }
            }
            return None;
        }
        reply.answers.clear();
        reply.metadata.response_code = ResponseCode::ServFail;
        None
    }

    pub(crate) async fn finish(&self, mut exchange: Exchange) -> Vec<u8> {
        let Some(rest) = &exchange.rest else { return exchange.reply_now() };
        let Some(answer) = self.upstream.ask(rest, exchange.carrier).await else { return exchange.reply_now() };
        if exchange.reply.answers.is_empty() {
            return answer;
        }
        if let Ok(Message { metadata, answers, authorities, .. }) = Message::from_vec(&answer) {
            let reply = &mut exchange.reply;
            (reply.metadata.response_code, reply.metadata.truncation) = (metadata.response_code, metadata.truncation);
            reply.add_answers(answers).add_authorities(authorities);
            exchange.rest = None;
        }
        exchange.reply_now()
    }
}

/// It asks for no longer a reply than can be passed on.
fn asking(question: Query, mut query: Message) -> Message {
    query.queries = vec![question];
    if let Some(edns) = query.edns.as_mut().filter(|edns| edns.max_payload() > MAX_DATAGRAM) {
        edns.set_max_payload(MAX_DATAGRAM);
    }
    query
}

impl Exchange {
    pub(crate) fn needs_upstream(&self) -> bool {
        self.rest.is_some()
    }

    /// It is a failure if another server had yet to answer.
    pub(crate) fn reply_now(mut self) -> Vec<u8> {
        if self.needs_upstream() {
            self.reply.metadata.response_code = ResponseCode::ServFail;
        }
        let (whole, max_bytes) = (self.encoded(u16::MAX), self.max_bytes);
        if whole.len() <= max_bytes.into() {
            return whole;
        }
        // They only save the client a question, and to cut them short would send it over to TCP.
        if !std::mem::take(&mut self.reply.additionals).is_empty() {
            return self.reply_now();
        }
        self.encoded(max_bytes)
    }

    /// With as many whole records as fit, and a flag if that is not all.
    fn encoded(&self, max_bytes: u16) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = BinEncoder::new(&mut bytes);
        encoder.set_max_size(max_bytes);
        // The header and the question fit in the smallest limit.
        let _ = self.reply.emit(&mut encoder);
        encoder.trim();
        bytes
    }
}

#[cfg(test)]
mod tests;
