//! Who gets a stream, and what the others are told.

use std::io::Read;
use std::time::Duration;

use minke_streams::{Error, Request};
use minke_testbed::wait_until;

use crate::fixture::*;
use crate::spdy::{Spdy, upgrade};

fn code(url: &str) -> String {
    request("POST", url, &upgrade("v4.channel.k8s.io")).1[9..12].to_owned()
}

#[test]
fn a_url_works_once_and_for_its_own_purpose() {
    let node = Node::start();
    let url = node.exec("hang", "o");
    assert_eq!(url.rsplit('/').next().unwrap().len(), 32);
    assert_eq!([code(&url.replace("exec", "attach")), code(&url[..url.len() - 1])], ["404", "404"]);
    assert_eq!([code(&url), code(&url)], ["101", "404"]);
}

#[test]
fn urls_are_limited_until_they_are_used_or_expire() {
    let node = Node::with(|limits| limits.urls = 2);
    let another = |node: &Node| node.server.url(Request::Attach { container: "box".into(), wanted: wanted("o") });
    let [first, _] = [another(&node).unwrap(), another(&node).unwrap()];
    assert!(matches!(another(&node), Err(Error::TooMany)));
    assert_eq!(code(&first), "101");
    another(&node).unwrap();

    let node = Node::with(|limits| (limits.urls, limits.url_lifetime) = (1, Duration::ZERO));
    let urls = [another(&node).unwrap(), another(&node).unwrap()];
    assert_eq!(urls.map(|url| code(&url)), ["404", "404"]);
}

#[test]
fn a_request_that_makes_no_sense_gets_no_url() {
    let node = Node::start();
    let exec = |command: &[&str], streams| Request::Exec {
        container: "box".into(),
        command: command.iter().map(|word| word.to_string()).collect(),
        wanted: wanted(streams),
    };
    for (request, fault) in [
        (exec(&[], "o"), "no command"),
        (exec(&["sh"], "t"), "one of stdin, stdout and stderr"),
        (exec(&["sh"], "et"), "tty and stderr"),
        (Request::PortForward { sandbox: "pod".into(), ports: vec![80, 0] }, "port 0"),
    ] {
        assert!(node.server.url(request).unwrap_err().to_string().contains(fault), "{fault}");
    }
}

#[test]
fn a_failed_upgrade_says_why() {
    let node = Node::start();
    let websocket = "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n";
    let with_key = format!("{websocket}Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n");
    let exec = || node.exec("hang", "o");
    for (method, url, headers, code, why) in [
        ("DELETE", exec(), "", 405, "GET or POST"),
        ("GET", exec(), "", 400, "needs an upgrade"),
        ("POST", exec(), &upgrade("portforward.k8s.io"), 403, "none of the protocols v4.channel.k8s.io, v3"),
        ("GET", exec(), websocket, 400, "Sec-WebSocket-Key"),
        ("GET", exec(), &format!("{with_key}Sec-WebSocket-Protocol: chat\r\n"), 403, "v5.channel.k8s.io"),
        ("GET", node.forward(&[]), &with_key, 400, "from 1 to 40 ports"),
    ] {
        let (socket, head) = request(method, &url, headers);
        assert!(head.starts_with(&format!("http/1.1 {code}")), "{head}");
        assert_eq!(head.contains("x-accepted-stream-protocol-versions: channel.k8s.io\r"), code == 403);
        assert!(std::io::read_to_string(socket).unwrap().contains(why), "{why}");
    }
}

#[test]
fn sessions_are_limited_until_one_ends() {
    let node = Node::with(|limits| limits.sessions = 1);
    let first = Spdy::command(&node.exec("hang", "o"), ["stdout"]);
    assert_eq!(code(&node.exec("hang", "o")), "429");
    drop(first);
    wait_until("the first session to end", || code(&node.exec("hang", "o")) == "101");
}

#[test]
fn connections_that_say_nothing_cannot_keep_a_client_out() {
    let node = Node::with(|limits| limits.handshakes = 4);
    let url = node.exec("hang", "o");
    let mut silent: Vec<_> = (0..10).map(|_| dial(&url).0).collect();
    assert_eq!(code(&url), "101");
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);

    let node = Node::with(|limits| limits.setup = Duration::from_millis(10));
    assert_eq!(dial(&node.exec("hang", "o")).0.read(&mut [0]).unwrap(), 0);
}
