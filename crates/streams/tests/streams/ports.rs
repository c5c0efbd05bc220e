//! Port-forward, in its three forms.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use crate::fixture::*;
use crate::spdy::{PING, Spdy};
use crate::websocket::{Channels, Tunnel};

fn over_spdy(node: &Node) -> Spdy {
    Spdy::connect(&node.forward(&[]), "portforward.k8s.io")
}

/// The pod answers only when the request has ended, and the client sends again when the answer has.
fn check_half_closes(mut client: Spdy<impl Read + Write>) {
    let ((listener, port), bytes) = (listen(), noise(3_000_000));
    let (data, error) = client.open_port(port);
    let mut pod = accept(&listener);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut request = Vec::new();
            pod.read_to_end(&mut request).unwrap();
            pod.write_all(&request).unwrap();
        });
        client.write(data, 1, &bytes);
        assert!(client.read_all(data) == bytes);
    });
    assert_eq!(client.read_text(error), "");

    let (data, error) = client.open_port(port);
    let mut pod = accept(&listener);
    pod.shutdown(Shutdown::Write).unwrap();
    assert_eq!([client.read_text(data), client.read_text(error)], ["", ""]);
    client.write(data, 1, b"late");
    assert_eq!(std::io::read_to_string(&mut pod).unwrap(), "late");

    client.write(PING, 0, &[0, 0, 0, 1]);
    assert_eq!(client.wait_for(PING), [0, 0, 0, 1]);
}

#[test]
fn each_direction_ends_by_itself_over_spdy() {
    check_half_closes(over_spdy(&Node::start()));
}

#[test]
fn each_direction_ends_by_itself_in_a_tunnel() {
    let node = Node::start();
    check_half_closes(Spdy::over(Tunnel::connect(&node.forward(&[]))));
}

#[test]
fn many_connections_at_once_keep_to_their_own_streams() {
    let (node, (listener, port)) = (Node::start(), listen());
    let (mut client, port) = (over_spdy(&node), port.to_string());
    let mut open =
        |kind, n: usize| client.open_with(&[("streamtype", kind), ("port", &port), ("requestid", &n.to_string())]);
    let errors: Vec<_> = (0..100).map(|n| open("error", n)).collect();
    let connections: Vec<_> = (0..100).rev().map(|n| (open("data", n), errors[n], accept(&listener))).collect();
    for (data, error, mut pod) in connections {
        client.write(data, 1, data.to_string().as_bytes());
        assert_eq!(std::io::read_to_string(&mut pod).unwrap(), data.to_string());
        drop(pod);
        assert_eq!(client.read_text(error), "");
    }
}

#[test]
fn streams_that_name_no_request_are_paired_by_their_order() {
    let (node, (listener, port)) = (Node::start(), listen());
    let mut client = over_spdy(&node);
    let [_, data] =
        ["error", "data"].map(|kind| client.open_with(&[("streamtype", kind), ("port", &port.to_string())]));
    accept(&listener).write_all(b"hello").unwrap();
    assert_eq!(client.read_text(data), "hello");
}

#[test]
fn a_connection_that_cannot_be_made_is_told_of_on_its_error_stream() {
    let node = Node::start();
    let mut client = over_spdy(&node);
    let not_a_port = "a port is a number from 1 to 65535";
    for (port, cause) in [("1", "connection refused"), ("0", not_a_port), ("65536", not_a_port), ("http", not_a_port)] {
        let (data, error) = client.open_port(port);
        assert_eq!(client.read_text(error), format!("error forwarding port {port} to pod pod: {cause}"));
        assert_eq!(client.read_text(data), "");
    }
}

#[test]
fn a_reset_or_the_clients_end_closes_the_connection_to_the_pod() {
    let (node, (listener, port)) = (Node::start(), listen());
    let mut client = over_spdy(&node);
    let (data, error) = client.open_port(port);
    let mut pod = accept(&listener);
    client.reset(data);
    assert_eq!(pod.read(&mut [0]).unwrap(), 0);
    assert_eq!(client.read_text(error), "");

    client.open_port(port);
    let mut pod = accept(&listener);
    drop(client);
    assert_eq!(pod.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_connection_that_takes_no_data_is_reset_and_the_others_go_on() {
    let (node, (listener, port)) = (Node::with(|limits| limits.stall = Duration::ZERO), listen());
    let mut client = over_spdy(&node);
    let ((stalled, error), _deaf_pod) = (client.open_port(port), accept(&listener));
    let ((other, _), mut pod) = (client.open_port(port), accept(&listener));
    for _ in 0..64 {
        client.write(stalled, 0, &vec![0; 1 << 20]);
    }
    client.write(other, 1, b"through");
    assert_eq!(std::io::read_to_string(&mut pod).unwrap(), "through");
    // A message would make kubectl end them all.
    assert_eq!([client.read_text(error), client.read_text(stalled)], ["", ""]);
    assert!(client.was_reset.contains(&stalled));
}

#[test]
fn channels_begin_with_their_port_and_end_with_the_last_connection() {
    for protocol in ["v4.channel.k8s.io", "v4.base64.channel.k8s.io", ""] {
        let (node, (listener, port)) = (Node::start(), listen());
        let mut client = Channels::connect(&node.forward(&[CLOSED_PORT, port]), protocol);
        client.send(2, b"ping");
        let (mut pod, mut question) = (accept(&listener), [0; 4]);
        pod.read_exact(&mut question).unwrap();
        pod.write_all(&question.to_ascii_uppercase()).unwrap();
        drop(pod);
        let on = |port: u16, text: &str| [&port.to_le_bytes(), text.as_bytes()].concat();
        let refusal = "error forwarding port 1 to pod pod: connection refused";
        assert_eq!(client.read_all(), [on(1, ""), on(1, refusal), on(port, "PING"), on(port, "")]);
    }
}
