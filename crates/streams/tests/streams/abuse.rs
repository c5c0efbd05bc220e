//! Clients that are broken, greedy, slow or gone.

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use minke_testbed::wait_until;
use tungstenite::Message;

use crate::fixture::*;
use crate::spdy::{GOAWAY, PING, RST_STREAM, SETTINGS, SYN_STREAM, Spdy, frame};
use crate::websocket::Channels;

#[test]
fn a_malformed_spdy_frame_ends_the_session_and_its_command() {
    let node = Node::start();
    let raw = |bytes: Vec<u8>| move |client: &mut Spdy| client.socket.write_all(&bytes).unwrap();
    let opening = |id: u8, block: &[u8]| raw(frame(SYN_STREAM, 0, &[&[0, 0, 0, id, 0, 0, 0, 0, 0, 0], block].concat()));
    let faults: [&dyn Fn(&mut Spdy); 8] = [
        &raw(frame(0x8002_0006, 0, &[0; 4])),
        &raw(frame(RST_STREAM, 0, &[0; 2])),
        &raw(vec![0x80, 3, 0, 1, 0, 0xff, 0xff, 0xff]),
        &opening(1, &[]),
        &opening(8, &[]),
        &opening(9, &[0xff; 20]),
        &|client| _ = client.begin(&[("bomb", &"x".repeat(4 << 20))]),
        &|client| _ = client.begin(&[("requestid", &"x".repeat(257))]),
    ];
    for fault in faults {
        let (mut client, ..) = Spdy::command(&node.exec("hang", "o"), ["stdout"]);
        node.wait_for_commands(1);
        fault(&mut client);
        assert_eq!(client.wait_for(GOAWAY)[4..], [0, 0, 0, 1]);
        node.wait_for_commands(0);
    }
}

#[test]
fn a_malformed_websocket_frame_ends_the_session_and_its_command() {
    let node = Node::start();
    for (protocol, bytes) in [
        ("", &[0x82, 1, 0][..]),
        ("", &[0xc2, 0x80, 0, 0, 0, 0]),
        ("", &[0x83, 0x80, 0, 0, 0, 0]),
        ("", &[0x80, 0x80, 0, 0, 0, 0]),
        ("", &[0x89, 0xfe, 0xff, 0xff, 0, 0, 0, 0]),
        ("v5.channel.k8s.io", &[0x82, 0x83, 0, 0, 0, 0, 255, 0, 0]),
        ("base64.channel.k8s.io", &[0x81, 0x82, 0, 0, 0, 0, b'0', b'!']),
    ] {
        let mut client = Channels::connect(&node.exec("hang", "o"), protocol);
        client.receive();
        client.socket.get_mut().write_all(bytes).unwrap();
        let Message::Close(Some(close)) = client.socket.read().unwrap() else { panic!("{bytes:?} was accepted") };
        assert_eq!(u16::from(close.code), 1002);
        node.wait_for_commands(0);
    }
}

#[test]
fn an_endless_frame_is_passed_on_as_it_comes() {
    let node = Node::start();
    let mut client = Channels::connect(&node.exec("head 5", "io"), "v5.channel.k8s.io");
    let header = [&[0x82, 0xff][..], &i64::MAX.to_be_bytes(), &[0; 4]].concat();
    client.socket.get_mut().write_all(&[&header[..], b"\0hello"].concat()).unwrap();
    assert_eq!(client.read_all()[1], b"hello");
}

#[test]
fn a_client_that_goes_ends_its_command() {
    let node = Node::with(|limits| limits.grace = Duration::ZERO);
    for says_so in [true, false] {
        let (mut client, ..) = Spdy::command(&node.exec("hang", "io"), ["stdin", "stdout"]);
        node.wait_for_commands(1);
        if says_so {
            client.write(GOAWAY, 0, &[0; 8])
        } else {
            client.socket.shutdown(std::net::Shutdown::Both).unwrap()
        }
        node.wait_for_commands(0);
    }
}

#[test]
fn a_client_that_goes_is_noticed_behind_input_that_nobody_reads() {
    let node = Node::with(|limits| limits.grace = Duration::ZERO);
    let (mut client, _, [stdin, _]) = Spdy::command(&node.exec("hang", "io"), ["stdin", "stdout"]);
    client.write(stdin, 0, &noise(50_000));
    client.wait_for(SETTINGS);
    drop(client);
    node.wait_for_commands(0);
}

#[test]
fn a_client_that_reads_nothing_holds_back_its_command_and_is_dropped_when_idle() {
    let node = Node::with(|limits| limits.idle = Duration::from_millis(500));
    let _client = Channels::connect(&node.exec("flood", "o"), "");
    wait_until("the flood to begin", || node.backend.flooded.load(SeqCst) > 0);
    node.wait_for_commands(0);
    assert!(node.backend.flooded.load(SeqCst) < FLOOD_BYTES / 4);
}

#[test]
fn heartbeats_do_not_keep_an_idle_session_alive() {
    let node = Node::with(|limits| limits.idle = Duration::from_millis(1500));
    let mut client = Channels::connect(&node.exec("hang", "io"), "");
    client.receive();
    client.send(0, &noise(50_000));
    node.wait_for_commands(0);
}

#[test]
fn pings_whose_answers_are_not_read_do_not_block_the_input() {
    let node = Node::start();
    let (mut client, _, [stdin, ..]) = Spdy::command(&node.exec("sponge", "ioe"), ["stdin", "stdout", "stderr"]);
    client.socket.write_all(&frame(PING, 0, &[0, 0, 0, 1]).repeat(1 << 20)).unwrap();
    client.write(stdin, 1, b"after");
    wait_until("the input to arrive", || *node.backend.absorbed.lock().unwrap() == b"after");
}

#[test]
fn streams_beyond_the_limit_are_refused_until_others_end() {
    let (node, (listener, port)) = (Node::with(|limits| limits.streams = 2), listen());
    let mut client = Spdy::connect(&node.forward(&[]), "portforward.k8s.io");
    let ((first, _), _pod) = (client.open_port(port), accept(&listener));
    let (second, _) = client.open_port(port);
    assert!(client.was_reset.contains(&second));
    client.reset(first);
    client.wait_for(RST_STREAM);
    let (third, _) = client.open_port(port);
    accept(&listener).write_all(b"room").unwrap();
    assert_eq!(client.read_text(third), "room");
}

#[test]
fn streams_that_stay_incomplete_are_given_up() {
    // The same limit is on the request, which a busy machine can make late.
    let node = Node::with(|limits| limits.setup = minke_testbed::scaled(Duration::from_secs(2)));
    let (mut command, error, []) = Spdy::command(&node.exec("hang", "o"), []);
    let mut forward = Spdy::connect(&node.forward(&[]), "portforward.k8s.io");
    let lonely = forward.open("error");
    assert!(command.read_text(error).contains("did not open its streams"));
    assert_eq!(forward.wait_for(RST_STREAM)[..4], lonely.to_be_bytes());
}

#[test]
fn a_request_cannot_be_endless() {
    let node = Node::start();
    let (mut socket, _) = dial(&node.exec("hang", "o"));
    socket.write_all(b"GET / HTTP/1.1\r\nEndless: ").unwrap();
    assert!((0..FLOOD_BYTES >> 16).any(|_| socket.write_all(&[b'x'; 1 << 16]).is_err()));
}
