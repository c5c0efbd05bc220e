//! A SPDY client that, like Go's, heeds no window.

#[path = "../../src/wire/spdy/dictionary.rs"]
mod dictionary;

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};

use crate::fixture::request;

pub(crate) const SYN_STREAM: u32 = 0x8003_0001;
const SYN_REPLY: u32 = 0x8003_0002;
pub(crate) const RST_STREAM: u32 = 0x8003_0003;
pub(crate) const SETTINGS: u32 = 0x8003_0004;
pub(crate) const PING: u32 = 0x8003_0006;
pub(crate) const GOAWAY: u32 = 0x8003_0007;

pub(crate) struct Spdy<S = TcpStream> {
    pub(crate) socket: S,
    deflater: Compress,
    inflater: Decompress,
    next_id: u32,
    received: HashMap<u32, Vec<u8>>,
    ended: HashSet<u32>,
    pub(crate) was_reset: HashSet<u32>,
}

pub(crate) fn upgrade(protocols: &str) -> String {
    format!("Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {protocols}\r\n")
}

pub(crate) fn frame(first: u32, flags: u8, body: &[u8]) -> Vec<u8> {
    [&first.to_be_bytes()[..], &[flags], &(body.len() as u32).to_be_bytes()[1..], body].concat()
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(*bytes.first_chunk().unwrap())
}

impl Spdy {
    pub(crate) fn connect(url: &str, protocol: &str) -> Self {
        let (socket, head) = request("POST", url, &upgrade(&format!("v9.example, {protocol}")));
        assert!(head.starts_with("http/1.1 101") && head.contains(&format!("version: {protocol}\r")), "{head}");
        Self::over(socket)
    }

    /// With its error stream first.
    pub(crate) fn command<const N: usize>(url: &str, kinds: [&str; N]) -> (Self, u32, [u32; N]) {
        let mut client = Self::connect(url, "v4.channel.k8s.io");
        let (error, others) = (client.open("error"), kinds.map(|kind| client.open(kind)));
        (client, error, others)
    }
}

impl<S: Read + Write> Spdy<S> {
    pub(crate) fn over(socket: S) -> Self {
        let (mut deflater, inflater) = (Compress::new(Compression::best(), true), Decompress::new(true));
        assert_eq!(deflater.set_dictionary(&dictionary::bytes()).unwrap(), dictionary::ID);
        let (received, ended, was_reset) = Default::default();
        Self { socket, deflater, inflater, next_id: 1, received, ended, was_reset }
    }

    pub(crate) fn write(&mut self, first: u32, flags: u8, body: &[u8]) {
        self.socket.write_all(&frame(first, flags, body)).unwrap();
    }

    /// Does not wait for the reply.
    pub(crate) fn begin(&mut self, headers: &[(&str, &str)]) -> u32 {
        let counted = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
        let mut block = (headers.len() as u32).to_be_bytes().to_vec();
        block.extend(headers.iter().flat_map(|(name, value)| [counted(name), counted(value)].concat()));
        let (id, mut body) = (self.next_id, Vec::with_capacity(64 * 1024));
        body.extend(id.to_be_bytes().into_iter().chain([0; 6]));
        self.deflater.compress_vec(&block, &mut body, FlushCompress::Sync).unwrap();
        self.write(SYN_STREAM, 0, &body);
        self.next_id += 2;
        id
    }

    pub(crate) fn open_with(&mut self, headers: &[(&str, &str)]) -> u32 {
        let id = self.begin(headers);
        while !self.received.contains_key(&id) && !self.was_reset.contains(&id) {
            self.step();
        }
        id
    }

    pub(crate) fn open(&mut self, kind: &str) -> u32 {
        self.open_with(&[("streamtype", kind)])
    }

    /// The data stream and the error stream.
    pub(crate) fn open_port(&mut self, port: impl ToString) -> (u32, u32) {
        let (port, request) = (port.to_string(), format!("r{}", self.next_id));
        let mut open = |kind| self.open_with(&[("streamtype", kind), ("port", &port), ("requestid", &request)]);
        let (error, data) = (open("error"), open("data"));
        self.write(error, 1, &[]);
        (data, error)
    }

    pub(crate) fn reset(&mut self, id: u32) {
        self.write(RST_STREAM, 0, &[id.to_be_bytes(), [0, 0, 0, 5]].concat());
    }

    /// Takes in one frame, and returns its first word and its body.
    fn step(&mut self) -> (u32, Vec<u8>) {
        let mut header = [0; 8];
        self.socket.read_exact(&mut header).unwrap();
        let (first, mut body) = (word(&header), vec![0; (word(&header[4..]) & 0xff_ffff) as usize]);
        self.socket.read_exact(&mut body).unwrap();
        match first {
            SYN_REPLY => {
                assert_eq!(self.inflate(&body[4..]), [0; 4]);
                self.received.insert(word(&body), Vec::new());
            }
            RST_STREAM => drop(self.was_reset.insert(word(&body))),
            0x8000_0000.. => {}
            id => {
                assert!(body.is_empty() || !self.ended.contains(&id));
                self.received.get_mut(&id).unwrap().extend(&body);
                self.ended.extend((header[4] == 1).then_some(id));
            }
        }
        (first, body)
    }

    fn inflate(&mut self, compressed: &[u8]) -> Vec<u8> {
        let mut block = Vec::with_capacity(64);
        if self.inflater.decompress_vec(compressed, &mut block, FlushDecompress::Sync).is_err() {
            self.inflater.set_dictionary(&dictionary::bytes()).unwrap();
            return self.inflate(&compressed[self.inflater.total_in() as usize..]);
        }
        block
    }

    /// The body of the next frame of this kind.
    pub(crate) fn wait_for(&mut self, kind: u32) -> Vec<u8> {
        std::iter::repeat_with(|| self.step()).find(|(first, _)| *first == kind).unwrap().1
    }

    /// Up to the stream's end or reset.
    pub(crate) fn read_all(&mut self, id: u32) -> Vec<u8> {
        while !self.ended.contains(&id) && !self.was_reset.contains(&id) {
            self.step();
        }
        self.received.get_mut(&id).map(std::mem::take).unwrap_or_default()
    }

    pub(crate) fn read_text(&mut self, id: u32) -> String {
        String::from_utf8(self.read_all(id)).unwrap()
    }
}
