use futures_util::future::select_ok;
use minke_port::{Config, Ports};
use minke_testbed::patience;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::client::Client;
use crate::rig::Rig;

/// More than a port holds of strangers.
const FLOOD: usize = 600;

#[tokio::test]
async fn idle_strangers_displace_each_other_and_keep_nobody_out() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let rig = Rig::started();
    let mut known = rig.admin().handshake().await.unwrap();
    let mut ask_again = async || {
        known.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();
        let mut response = Vec::new();
        while !response.ends_with(b"\r\n\r\nok") {
            response.push(known.read_u8().await.unwrap());
        }
    };
    ask_again().await;

    let mut flood = Vec::new();
    for _ in 0..FLOOD {
        flood.push(TcpStream::connect(rig.addresses.https.unwrap()).await.unwrap());
    }
    assert_eq!(rig.admin().ask("GET /healthz").await, "200 ok");
    assert_eq!(timeout(patience(), flood[0].read(&mut [0])).await.unwrap().unwrap(), 0);
    ask_again().await;
}

#[tokio::test]
async fn tokens_that_await_review_are_bounded_and_hold_up_no_known_client() {
    let rig = Rig::started();
    let regular = rig.stranger().token("is:admin");
    assert_eq!(regular.ask("GET /healthz").await, "200 ok");

    let mut pending = Vec::new();
    for _ in 0..6 {
        let stream = Client { is_http2: true, ..rig.stranger() }.handshake().await.unwrap();
        let executor = hyper_util::rt::TokioExecutor::new();
        let (mut sender, link) =
            hyper::client::conn::http2::handshake(executor, hyper_util::rt::TokioIo::new(stream)).await.unwrap();
        tokio::spawn(link);
        for _ in 0..FLOOD / 6 {
            let request = http::Request::get("https://node/pods").header("authorization", "Bearer endless");
            pending.push(Box::pin(sender.send_request(request.body(String::new()).unwrap())));
        }
    }
    let (first, _waiting) = select_ok(pending).await.unwrap();
    assert_eq!(first.status(), 429);
    for client in [regular, rig.admin()] {
        assert_eq!(client.ask("GET /healthz").await, "200 ok");
    }
}

#[tokio::test]
async fn a_head_may_hold_a_long_command_but_no_more() {
    let rig = Rig::started();
    assert_eq!(rig.admin().ask(&format!("GET /healthz?command={}", "x".repeat(65_000))).await, "200 ok");
    for (is_http2, size) in [(false, 90 << 10), (true, 40 << 10)] {
        let response =
            Client { is_http2, ..rig.admin() }.header("filler", &"x".repeat(size)).send("GET /healthz").await;
        // The connection may be closed before the refusal is read.
        assert!(response.is_err() || response.unwrap().status() == 431);
    }
}

#[tokio::test]
async fn a_port_in_use_is_named_and_dropping_the_server_closes_all() {
    let rig = Rig::new();
    let ports = Ports::bind(rig.config.clone(), rig.backend()).unwrap();
    let address = ports.addresses().healthz.unwrap();
    let error = Ports::bind(Config { healthz: Some(address), ..rig.config.clone() }, rig.backend()).err().unwrap();
    assert!(error.to_string().starts_with(&format!("cannot listen on {address}: Address already in use")), "{error}");

    let server = tokio::spawn(ports.serve());
    let mut idle = TcpStream::connect(address).await.unwrap();
    assert_eq!(Client::plain(address).ask("GET /healthz").await, "200 ok");
    server.abort();
    assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
}
