//! Seeded conversations for each decoder: whole, cut at random places, and damaged.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{BufMut, BytesMut};
use fastrand::Rng;
use flate2::{Compress, Compression, FlushCompress};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use super::spdy::dictionary;
use super::*;

const SEEDS: u64 = 300;
/// The longest control frame.
const MAX_HELD_BYTES: usize = 8 + 16 * 1024;

/// What a client sends, and what that means.
#[derive(Default)]
struct Conversation {
    bytes: Vec<u8>,
    events: Vec<Incoming>,
}

fn noise(rng: &mut Rng) -> Vec<u8> {
    let longest = [3, 200, 200, 200, 200, 70_000][rng.usize(..6)];
    let mut bytes = vec![0; rng.usize(..longest)];
    rng.fill(&mut bytes);
    bytes
}

fn spdy_frame(first: u32, flags: u8, body: &[u8]) -> Vec<u8> {
    [&first.to_be_bytes()[..], &[flags], &(body.len() as u32).to_be_bytes()[1..], body].concat()
}

fn spdy(rng: &mut Rng) -> Conversation {
    let mut zlib = Compress::new(Compression::new(rng.u32(..=9)), true);
    zlib.set_dictionary(&dictionary::bytes()).unwrap();
    let Conversation { mut bytes, mut events } = Conversation::default();
    for id in (1..40_u32).step_by(2) {
        let (is_last, control) = (rng.bool(), |kind: u32| 0x8003_0000 | kind);
        let choice = rng.u8(..6);
        bytes.extend(match choice {
            0 | 1 => {
                let label = Label { kind: "data".into(), port: rng.u16(..).to_string(), request: id.to_string() };
                let mut block = 4_u32.to_be_bytes().to_vec();
                for text in ["streamType", "data", "accept", "", "port", &label.port, "requestid", &label.request] {
                    block.put_u32(text.len() as u32);
                    block.put(text.as_bytes());
                }
                let mut body = Vec::with_capacity(1024);
                body.put_u32(id);
                // SYN_STREAM has six more bytes here than HEADERS has.
                body.put_bytes(0, if choice == 0 { 6 } else { 0 });
                zlib.compress_vec(&block, &mut body, FlushCompress::Sync).unwrap();
                events.extend((choice == 0).then_some(Incoming::Open(id, label)));
                spdy_frame(control(if choice == 0 { 1 } else { 8 }), is_last.into(), &body)
            }
            2 | 3 => {
                let data = noise(rng);
                events.push(Incoming::Data(id, data.clone().into()));
                spdy_frame(id, is_last.into(), &data)
            }
            4 => {
                events.push(Incoming::Reset(id));
                spdy_frame(control(3), 0, &[id.to_be_bytes(), [0, 0, 0, 5]].concat())
            }
            _ => spdy_frame(control([4, 9, 77][rng.usize(..3)]), 0, &[0; 8]),
        });
        events.extend((choice < 4 && is_last).then_some(Incoming::Finish(id)));
    }
    Conversation { bytes, events }
}

/// In parts, with control frames between them.
fn put_message(rng: &mut Rng, mut message: &[u8], bytes: &mut Vec<u8>) {
    let mut kind = Data::Binary;
    loop {
        let is_final = rng.bool();
        let part = message.split_off(..if is_final { message.len() } else { rng.usize(..=message.len()) }).unwrap();
        let pong = rng.bool().then(|| Frame::pong(vec![7; rng.usize(..=125)]));
        for mut frame in [Frame::message(part.to_vec(), OpCode::Data(kind), is_final)].into_iter().chain(pong) {
            frame.header_mut().mask = Some(rng.u32(..).to_be_bytes());
            frame.format(bytes).unwrap();
        }
        if is_final {
            return;
        }
        kind = Data::Continue;
    }
}

fn tunnel(rng: &mut Rng) -> Conversation {
    let (inner, mut bytes) = (spdy(rng), Vec::new());
    inner.bytes.chunks(rng.usize(50..5000)).for_each(|message| put_message(rng, message, &mut bytes));
    Conversation { bytes, events: inner.events }
}

fn channels(rng: &mut Rng, framing: Framing) -> Conversation {
    let Conversation { mut bytes, mut events } = Conversation::default();
    for _ in 0..20 {
        let (channel, data) = (rng.u8(..5), noise(rng));
        let (message, event) = match (framing, rng.u8(..5)) {
            (_, 0) => (vec![], None),
            (Framing::Binary, 1) => (vec![255, channel], Some(Incoming::Finish(channel.into()))),
            (Framing::Binary, _) => {
                ([&[channel], &data[..]].concat(), Some(Incoming::Data(channel.into(), data.into())))
            }
            (Framing::Base64, _) => {
                let text = format!("{channel}{}", BASE64_STANDARD.encode(&data));
                (text.into(), Some(Incoming::Data(channel.into(), data.into())))
            }
        };
        put_message(rng, &message, &mut bytes);
        events.extend(event);
    }
    Conversation { bytes, events }
}

fn for_each_conversation(check: impl Fn(&mut Rng, Wire, Conversation)) {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (wire, conversation) = match seed % 4 {
            0 => (Wire::Spdy, spdy(rng)),
            1 => (Wire::Tunnel, tunnel(rng)),
            2 => (Wire::Channels(Framing::Binary, vec![]), channels(rng, Framing::Binary)),
            _ => (Wire::Channels(Framing::Base64, vec![]), channels(rng, Framing::Base64)),
        };
        println!("seed {seed}");
        check(rng, wire, conversation);
    }
}

/// Also checks that the decoder never makes its caller keep much.
fn decode_in_pieces(rng: &mut Rng, wire: Wire, mut bytes: &[u8]) -> Result<Vec<Incoming>, Malformed> {
    let (mut decoder, mut input, mut events) = (wire.codec().0, BytesMut::new(), Vec::new());
    while !bytes.is_empty() {
        let longest = [1, 1, 9, 9, 300, 5000][rng.usize(..6)];
        input.put(bytes.split_off(..rng.usize(1..=longest).min(bytes.len())).unwrap());
        while let Some(event) = decoder.decode(&mut input)? {
            events.push(event);
        }
        assert!(input.len() < MAX_HELD_BYTES);
    }
    Ok(events)
}

/// Where data is cut means nothing.
fn joined(events: Vec<Incoming>) -> Vec<Incoming> {
    let mut joined = Vec::new();
    for event in events {
        match (joined.last_mut(), event) {
            (_, Incoming::Data(_, bytes)) if bytes.is_empty() => {}
            (Some(Incoming::Data(last, so_far)), Incoming::Data(id, bytes)) if *last == id => {
                *so_far = [&so_far[..], &bytes].concat().into();
            }
            (_, event) => joined.push(event),
        }
    }
    joined
}

#[test]
fn a_conversation_means_the_same_however_it_is_cut() {
    for_each_conversation(|rng, wire, Conversation { bytes, events }| {
        assert!(joined(decode_in_pieces(rng, wire, &bytes).unwrap()) == joined(events));
    });
}

#[test]
fn damage_is_refused_or_yields_no_more_data_than_was_sent() {
    let refusals = std::cell::RefCell::new(std::collections::BTreeSet::new());
    for_each_conversation(|rng, wire, Conversation { mut bytes, .. }| {
        // Towards the start, where less of it is payload.
        bytes.truncate(2000);
        for _ in 0..100 {
            let mut damaged = bytes.clone();
            for _ in 0..rng.usize(1..4) {
                let reach = rng.usize(1..=damaged.len());
                damaged[rng.usize(..reach)] ^= rng.u8(1..);
            }
            match decode_in_pieces(rng, wire.clone(), &damaged) {
                Ok(events) => {
                    let size = |event: &Incoming| if let Incoming::Data(_, bytes) = event { bytes.len() } else { 0 };
                    assert!(events.iter().map(size).sum::<usize>() <= damaged.len());
                }
                Err(Malformed(why)) => drop(refusals.borrow_mut().insert(why)),
            }
        }
    });
    assert!(refusals.borrow().len() >= 12, "the damage reaches too few of the checks: {refusals:?}");
}
