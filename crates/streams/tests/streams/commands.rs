//! Exec and attach, in every version of both protocols.

use minke_streams::Request;
use minke_testbed::{patience, wait_until};
use serde_json::{Value, json};
use tungstenite::Message;

use crate::fixture::*;
use crate::spdy::{GOAWAY, PING, Spdy};
use crate::websocket::Channels;

const V5: &str = "v5.channel.k8s.io";
const SUCCESS: &[u8] = br#"{"metadata":{},"status":"Success"}"#;

fn status(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

#[test]
fn megabytes_go_in_and_come_out_whole_over_spdy() {
    let (node, bytes) = (Node::start(), noise(3_000_000));
    let (mut client, error, [stdin, stdout, stderr]) =
        Spdy::command(&node.exec("sponge", "ioe"), ["stdin", "stdout", "stderr"]);
    client.write(stdin, 1, &bytes);
    assert_eq!(client.wait_for(GOAWAY), [0, 0, 0, 7, 0, 0, 0, 0]);
    assert!(client.read_all(stdout) == bytes);
    assert_eq!(client.read_text(stderr), "3000000");
    assert_eq!(status(&client.read_all(error)), status(SUCCESS));
}

#[test]
fn megabytes_go_in_and_come_out_whole_over_websocket() {
    let (node, bytes) = (Node::start(), noise(3_000_000));
    let mut client = Channels::connect(&node.exec("sponge", "ioe"), V5);
    assert_eq!(client.receive(), Some((1, vec![])));
    client.send(0, &bytes);
    client.send(255, &[0]);
    let [_, stdout, stderr, error] = client.read_all();
    assert!(stdout == bytes);
    assert_eq!((stderr, status(&error)), (b"3000000".into(), status(SUCCESS)));
}

#[test]
fn output_survives_a_client_that_still_sends_when_the_command_has_ended() {
    let (node, bytes) = (Node::start(), noise(200_000));
    let (mut client, _, [stdin, stdout]) = Spdy::command(&node.exec("head 200000", "io"), ["stdin", "stdout"]);
    node.wait_for_commands(1);
    client.write(stdin, 0, &bytes);
    node.wait_for_commands(0);
    client.write(stdin, 0, &noise(8 << 20));
    assert!(client.read_all(stdout) == bytes);
}

#[test]
fn an_exit_code_is_a_status_from_version_4_and_a_text_before() {
    let node = Node::start();
    let text = "command terminated with non-zero exit code: 9";
    let failure = json!({
        "metadata": {}, "status": "Failure", "message": text, "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": "9"}]},
    });
    let over_spdy = |protocol: &str, command: &str| {
        let mut client = Spdy::connect(&node.exec(command, "o"), protocol);
        let [error, _] = ["error", "stdout"].map(|kind| client.open(kind));
        client.read_all(error)
    };
    let over_websocket = |protocol: &str, command: &str| {
        let [.., error] = Channels::connect(&node.exec(command, "o"), protocol).read_all();
        error
    };
    assert_eq!(status(&over_spdy("v4.channel.k8s.io", "exit 9")), failure);
    for protocol in [V5, "v4.channel.k8s.io", "v4.base64.channel.k8s.io"] {
        assert_eq!(status(&over_websocket(protocol, "exit 9")), failure);
    }
    for protocol in ["v3.channel.k8s.io", "v2.channel.k8s.io", "channel.k8s.io"] {
        assert_eq!([over_spdy(protocol, "exit 9"), over_spdy(protocol, "exit 0")], [text.as_bytes(), b""]);
    }
    for protocol in ["channel.k8s.io", "base64.channel.k8s.io", ""] {
        assert_eq!([over_websocket(protocol, "exit 9"), over_websocket(protocol, "exit 0")], [text.as_bytes(), b""]);
    }
}

#[test]
fn base64_carries_any_bytes() {
    let (node, bytes) = (Node::start(), noise(100_001));
    let mut client = Channels::connect(&node.exec("head 100001", "io"), "v4.base64.channel.k8s.io");
    client.send(0, &bytes);
    assert!(client.read_all()[1] == bytes);
}

#[test]
fn the_backends_failure_reaches_the_client() {
    let node = Node::start();
    let attach =
        |streams| node.server.url(Request::Attach { container: "box".into(), wanted: wanted(streams) }).unwrap();
    for (url, message) in [
        (node.exec("vi", "o"), "Internal error occurred: error executing command in container: vi is not installed"),
        (attach("e"), "Internal error occurred: error attaching to container: it has stopped"),
    ] {
        let error = status(&Channels::connect(&url, V5).read_all()[3]);
        assert_eq!((&error["reason"], &error["message"]), (&json!("InternalError"), &json!(message)));
    }
    assert_eq!(Channels::connect(&attach("o"), V5).read_all()[1], b"box");
}

#[test]
fn a_terminal_follows_its_clients_size() {
    let node = Node::start();
    let (mut client, _, [stdout, resize]) = Spdy::command(&node.exec("sizes", "ot"), ["stdout", "resize"]);
    client.write(resize, 0, b"{\"Width\":80,\"Height\":24}\n{\"Width\":1");
    assert_eq!(client.wait_for(stdout), b"80x24");
    client.write(resize, 0, b"32,\"Height\":43}\n");
    assert_eq!(client.wait_for(stdout), b"132x43");

    let mut client = Channels::connect(&node.exec("sizes", "ot"), V5);
    client.receive();
    client.send(4, br#"{"height": 2, "width": 1}"#);
    assert_eq!(client.receive(), Some((1, b"1x2".into())));
    // The sizes end, which is what ends this command.
    client.send(4, &[b"{\"", &[b'x'; 100_000][..]].concat());
    assert_eq!(status(&client.read_all()[3]), status(SUCCESS));
}

#[test]
fn version_2_has_a_terminal_without_a_stream_for_its_size() {
    let node = Node::start();
    let mut client = Spdy::connect(&node.exec("hang", "ot"), "v2.channel.k8s.io");
    let [_, unasked, _] = ["error", "stderr", "stdout"].map(|kind| client.open(kind));
    node.wait_for_commands(1);
    assert_eq!(client.read_all(unasked), b"");
    let late = client.open("stdin");
    assert!(client.was_reset.contains(&late));
}

#[test]
fn pings_are_answered() {
    let node = Node::start();
    let (mut client, ..) = Spdy::command(&node.exec("hang", "o"), ["stdout"]);
    client.write(PING, 0, &[0, 0, 0, 2]);
    client.write(PING, 0, &[0, 0, 0, 3]);
    assert_eq!(client.wait_for(PING), [0, 0, 0, 3]);

    let mut client = Channels::connect(&node.exec("hang", "o"), V5);
    client.receive();
    client.socket.send(Message::Ping("there?".into())).unwrap();
    assert_eq!(client.socket.read().unwrap(), Message::Pong("there?".into()));
}

#[test]
fn a_client_of_version_4_ends_the_input_by_leaving() {
    let (node, bytes) = (Node::with(|limits| limits.grace = patience()), noise(500_000));
    let mut client = Channels::connect(&node.exec("sponge", "ioe"), "v4.channel.k8s.io");
    client.send(0, &bytes);
    client.socket.close(None).unwrap();
    wait_until("the command to get all of its input", || *node.backend.absorbed.lock().unwrap() == bytes);
    node.wait_for_commands(0);
}
