use std::fs;
use std::time::Duration;

use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use minke_testbed::wait_until;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::client::Client;
use crate::rig::Rig;

const SWITCH: &str = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4\r\n\r\n";
const EXEC: &str = "POST /exec/ns/pod/app?command=cat&input=1&output=1";

fn upgrading(client: Client, protocol: &str) -> Client {
    client.header("connection", "keep-alive, Upgrade").header("upgrade", protocol)
}

/// Plays the runtime's server for one request. Returns that request's head, and the connection.
async fn serve(rig: &Rig, response: String) -> tokio::task::JoinHandle<(String, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    *rig.runtime.stream_url.lock().unwrap() = format!("http://{}/exec/ticket", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut socket, mut head) = (listener.accept().await.unwrap().0, String::new());
        while !head.ends_with("\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap().into());
        }
        socket.write_all(response.as_bytes()).await.unwrap();
        (head, socket)
    })
}

async fn open(rig: &Rig) -> (TokioIo<Upgraded>, TcpStream) {
    let runtime = serve(rig, SWITCH.into()).await;
    let response = upgrading(rig.admin(), "SPDY/3.1").send(EXEC).await.unwrap();
    (TokioIo::new(hyper::upgrade::on(response).await.unwrap()), runtime.await.unwrap().1)
}

#[tokio::test]
async fn the_runtime_is_asked_for_what_the_query_says() {
    let rig = Rig::started();
    let (spdy, websocket) = (upgrading(rig.admin(), "SPDY/3.1"), upgrading(rig.admin(), "websocket"));
    let tunnelled = websocket.clone().header("sec-websocket-protocol", "SPDY/3.1+portforward.k8s.io");
    let exec = r#"ExecRequest { container_id: "new", cmd: ["sh", "", "a b"], tty: true, stdin: true, stdout: true, stderr: false }"#;
    let attach = r#"AttachRequest { container_id: "new", stdin: false, tty: true, stdout: true, stderr: false }"#;
    let forward = |ports| format!(r#"PortForwardRequest {{ pod_sandbox_id: "box", port: {ports} }}"#);
    for (client, line, expected) in [
        (&spdy, "POST /exec/ns/pod/app?command=sh&command=&command=a+b&input=1&output=1&error=1&tty=1", exec),
        (&websocket, "GET /attach/ns/pod/uid/app?output=1", attach),
        (&spdy, "POST /portForward/ns/pod", &forward("[]")),
        (&tunnelled, "GET /portForward/ns/pod", &forward("[]")),
        (&websocket, "GET /portForward/ns/pod/uid?port=80,81&port=443", &forward("[80, 81, 443]")),
    ] {
        serve(&rig, SWITCH.into()).await;
        assert_eq!(client.send(line).await.unwrap().status(), 101, "{line}");
        assert_eq!(rig.runtime.stream_requests.lock().unwrap().pop().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_request_that_cannot_work_never_reaches_the_runtime() {
    let rig = Rig::started();
    let cases = [
        ("GET /exec/ns/pod/app?output=true", "400 you must specify at least 1 of stdin, stdout, stderr"),
        ("GET /exec/ns/other/app?output=1", "404 pod does not exist"),
        ("GET /exec/ns/pod/other-uid/app?output=1", "404 pod does not exist"),
        ("GET /exec/ns/pod/init?output=1", "500 container not found (\"init\")"),
        ("GET /exec/ns/pod/app?output=1&command=%ff", "400 a parameter is not UTF-8\n"),
        ("PUT /attach/ns/pod/app?output=1", "405 405: Method Not Allowed"),
        ("GET /portForward/ns/pod", "400 query parameter \"port\" is required"),
        ("GET /portForward/ns/pod?port=", "400 query parameter \"port\" cannot be empty"),
        ("GET /portForward/ns/pod?port=80,0", "400 port \"0\" must be > 0"),
    ];
    upgrading(rig.admin(), "websocket").check(&cases).await;
    assert_eq!(rig.admin().ask(EXEC).await, "500 Upgrade request required\n");
    assert!(rig.runtime.stream_requests.lock().unwrap().is_empty());
}

#[tokio::test]
async fn the_negotiation_is_passed_on_but_not_the_credentials() {
    let rig = Rig::started();
    let offer = upgrading(rig.stranger().token("is:admin"), "SPDY/3.1");
    let offer = offer.header("x-stream-protocol-version", "v5").header("x-stream-protocol-version", "v4");
    let runtime = serve(&rig, format!("{SWITCH}early")).await;
    let response = offer.send(EXEC).await.unwrap();
    assert_eq!(response.headers()["x-stream-protocol-version"], "v4");

    let (head, _) = runtime.await.unwrap();
    assert!(head.starts_with("POST /exec/ticket HTTP/1.1\r\n") && !head.contains("admin"), "{head}");
    assert!(head.contains("x-stream-protocol-version: v5\r\nx-stream-protocol-version: v4\r\n"), "{head}");
    let mut output = String::new();
    TokioIo::new(hyper::upgrade::on(response).await.unwrap()).read_to_string(&mut output).await.unwrap();
    assert_eq!(output, "early");

    serve(&rig, "HTTP/1.1 403 Forbidden\r\nContent-Length: 7\r\n\r\nonly v1".into()).await;
    assert_eq!(offer.ask(EXEC).await, "403 only v1");
    serve(&rig, "nonsense\r\n\r\n".into()).await;
    assert!(offer.ask(EXEC).await.starts_with("500 cannot open the runtime's stream: "));
}

#[tokio::test]
async fn output_goes_on_after_the_input_has_ended() {
    let rig = Rig::started();
    let (mut client, mut runtime) = open(&rig).await;
    let input: Vec<_> = (0..3_000_000).map(|number| (number % 251) as u8).collect();
    let converse = async {
        client.write_all(&input).await.unwrap();
        client.shutdown().await.unwrap();
        let mut output = Vec::new();
        client.read_to_end(&mut output).await.map(|_| output).unwrap()
    };
    let echo_at_end = async move {
        let mut all = Vec::new();
        runtime.read_to_end(&mut all).await.unwrap();
        runtime.write_all(&all).await.unwrap();
    };
    assert!(tokio::join!(converse, echo_at_end).0 == input);
}

#[tokio::test]
async fn the_last_output_reaches_a_client_that_is_still_writing() {
    let rig = Rig::started();
    let (mut client, mut runtime) = open(&rig).await;
    runtime.write_all(b"exit code").await.unwrap();
    drop(runtime);
    client.write_all(&vec![0; 20 << 20]).await.unwrap();
    let mut output = String::new();
    client.read_to_string(&mut output).await.unwrap();
    assert_eq!(output, "exit code");
}

#[tokio::test]
async fn the_runtime_learns_that_the_client_has_gone() {
    let rig = Rig::started();
    let (client, mut runtime) = open(&rig).await;
    drop(client);
    assert_eq!(runtime.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tunnel_that_the_runtime_has_clogged_ends_when_its_client_goes() {
    let rig = Rig::started();
    let runtime = serve(&rig, SWITCH.into()).await;
    let mut client = rig.admin().handshake().await.unwrap();
    let request = format!("{EXEC} HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n");
    client.write_all(request.as_bytes()).await.unwrap();
    client.read_exact(&mut [0; 12]).await.unwrap();
    let (_, runtime) = runtime.await.unwrap();
    // The kernel lists a socket that its process has closed with the inode 0.
    let ends = [runtime.peer_addr(), runtime.local_addr()].map(|end| format!("0100007F:{:04X}", end.unwrap().port()));
    let is_tunnel_open = || {
        let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
        let line = sockets.lines().find(|line| line.contains(&ends.join(" ")));
        line.is_some_and(|line| line.split_whitespace().nth(9) != Some("0"))
    };

    while timeout(Duration::from_millis(100), client.write_all(&[0; 64 << 10])).await.is_ok_and(|it| it.is_ok()) {}
    wait_until("the tunnel to be listed", is_tunnel_open);
    rustix::net::sockopt::set_socket_linger(client.get_ref().0, Some(Duration::ZERO)).unwrap();
    drop(client);
    wait_until("the tunnel to be closed", || !is_tunnel_open());
}
