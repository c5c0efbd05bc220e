//! What other clients put on the wire, and what none should.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_cri::Runtime;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::Served;
use crate::run;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const VERSION: &str = "/runtime.v1.RuntimeService/Version";
const EMPTY_MESSAGE: [u8; 5] = [0; 5];

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn literal(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

#[test]
fn a_socket_s_path_will_do_as_the_authority() {
    // `/run/a.sock` in HPACK's Huffman code.
    let huffman = vec![0x41, 0x88, 0x62, 0xcb, 0x6a, 0x60, 0x6b, 0xa0, 0xe4, 0xeb];
    let forms = [
        [vec![0x41], literal("/run/a.sock")].concat(),
        [vec![0x41], literal("%2Frun%2Fa.sock")].concat(),
        [vec![0x40], literal(":authority"), literal("run%2Fa.sock")].concat(),
        huffman,
    ];
    run(async {
        let served = Served::start().await;
        for authority in forms {
            let first = [vec![0x83, 0x86, 0x44], literal(VERSION), authority].concat();
            // The second request names both fields by their places in the table.
            let second = [0x83, 0x86, 0xbf, 0xbe];
            let mut bytes = [PREFACE, &frame(4, 0, 0, &[])].concat();
            for (stream, headers) in [(1, &first[..]), (3, &second)] {
                bytes.extend([frame(1, 4, stream, headers), frame(0, 1, stream, &EMPTY_MESSAGE)].concat());
            }
            let mut socket = UnixStream::connect(&served.socket).await.unwrap();
            for piece in bytes.chunks(7) {
                socket.write_all(piece).await.unwrap();
                tokio::task::yield_now().await;
            }
            let mut answers = 0;
            while answers < 2 {
                let [_, _, length, kind] = socket.read_u32().await.unwrap().to_be_bytes();
                let mut rest = vec![0; 5 + usize::from(length)];
                socket.read_exact(&mut rest).await.unwrap();
                assert!(kind != 3 && kind != 7, "the request was refused");
                answers += usize::from(rest.ends_with(b"scripted"));
            }
        }
    });
}

/// The `grpc-status` of a call that is refused.
async fn refusal(served: &Served, path: &str, chunks: stream::BoxStream<'static, Vec<u8>>) -> String {
    let socket = TokioIo::new(UnixStream::connect(&served.socket).await.unwrap());
    let (mut sender, driver) = hyper::client::conn::http2::handshake(TokioExecutor::new(), socket).await.unwrap();
    tokio::spawn(driver);
    let body = StreamBody::new(chunks.map(|chunk| Ok::<_, Infallible>(Frame::data(Bytes::from(chunk)))));
    let response = sender.send_request(http::Request::post(format!("http://localhost{path}")).body(body).unwrap());
    response.await.unwrap().headers()["grpc-status"].to_str().unwrap().into()
}

#[test]
fn a_bad_call_gets_a_status_and_harms_no_other() {
    run(async {
        let served = Served::start().await;
        let cases: [(&str, &[u8], &str); 6] = [
            ("/runtime.v1alpha2.RuntimeService/Version", &EMPTY_MESSAGE, "12"),
            (VERSION, &[], "13"),
            (VERSION, &[0, 0, 0, 0, 9, 1], "13"),
            (VERSION, &[1, 0, 0, 0, 0], "13"),
            (VERSION, &[0, 0xff, 0xff, 0xff, 0xff], "11"),
            (VERSION, &[0, 0, 0, 0, 2, 0xff, 0xff], "3"),
        ];
        for (path, body, status) in cases {
            assert_eq!(refusal(&served, path, stream::iter([body.to_vec()]).boxed()).await, status, "{body:?}");
        }
        let too_much = stream::repeat(vec![0; 1 << 20]).take(64).chain(stream::pending());
        assert_eq!(refusal(&served, VERSION, too_much.boxed()).await, "8");
        served.client.version().await.unwrap();
    });
}

#[test]
fn a_connection_that_breaks_the_protocol_is_closed() {
    run(async {
        let served = Served::start().await;
        let greeting = [PREFACE, &frame(4, 0, 0, &[])].concat();
        let cases = [
            b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".to_vec(),
            [&greeting[..], &[0xff, 0xff, 0xff, 1, 4, 0, 0, 0, 1]].concat(),
            [greeting.clone(), frame(1, 4, 1, &[0x41, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff])].concat(),
            [greeting.clone(), frame(1, 0x2c, 1, &[0xff])].concat(),
        ];
        for bytes in cases {
            let mut socket = UnixStream::connect(&served.socket).await.unwrap();
            socket.write_all(&bytes).await.unwrap();
            // A reset will do as well as an end.
            let _ = socket.read_to_end(&mut Vec::new()).await;
        }
        served.client.version().await.unwrap();
    });
}
