//! HTTP and HTTPS.

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use minke_probes::{Endpoint, Error, HttpGet, MAX_BODY_BYTES};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::server::{Answer, Protocol, acceptor, listen, serve};

const PLAIN: Protocol = Protocol { tls: false, http2: false };

fn site(request: Request<Bytes>) -> Answer {
    let text = |status: u16, text: String| Response::builder().status(status).body(Full::from(text).boxed()).unwrap();
    let redirect =
        |to: &str| Response::builder().status(302).header("location", to).body(Full::default().boxed()).unwrap();
    let header = |name| {
        request.headers().get_all(name).iter().map(|value| value.to_str().unwrap()).collect::<Vec<_>>().join(",")
    };
    match request.uri().path() {
        "/broken" => text(503, "sorry".into()),
        "/a/moved" => redirect("../new?x=1"),
        "/absolute" => redirect(&format!("http://{}/new", header("host"))),
        "/away" => redirect("http://localhost:1/"),
        "/loop" => redirect("/loop"),
        "/endless" => {
            let frames = stream::repeat_with(|| Ok(Frame::data(Bytes::from_static(&[b'x'; 1000]))));
            Response::new(BodyExt::boxed(StreamBody::new(frames)))
        }
        "/headers" => {
            let host = request.uri().authority().map_or_else(|| header("host"), ToString::to_string);
            text(200, [host, header("user-agent"), header("accept"), header("x-mine")].join("|"))
        }
        _ => text(200, request.uri().path_and_query().unwrap().to_string()),
    }
}

async fn get(endpoint: &Endpoint, tls: bool, path: &str, headers: &[(&str, &str)]) -> Result<(u16, String), Error> {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let response =
        HttpGet { tls, endpoint: endpoint.clone(), path: path.into(), headers, user_agent: "probe" }.send().await?;
    Ok((response.status, String::from_utf8(response.body).unwrap()))
}

#[tokio::test]
async fn paths_are_sent_as_text_and_redirects_are_followed_within_the_host() {
    let endpoint = serve(PLAIN, site).await;
    for (path, status, body) in [
        ("", 200, "/"),
        ("health?full=1#top", 200, "/health?full=1"),
        ("/a b\r\nX: é", 200, "/a%20b%0D%0AX:%20%C3%A9"),
        ("/broken", 503, "sorry"),
        ("/a/moved", 200, "/new?x=1"),
        ("/absolute", 200, "/new"),
        ("/away", 302, ""),
        ("/endless", 200, &"x".repeat(MAX_BODY_BYTES)),
    ] {
        assert_eq!(get(&endpoint, false, path, &[]).await.unwrap(), (status, body.into()), "{path}");
    }
    assert_eq!(get(&endpoint, false, "/loop", &[]).await.unwrap_err().to_string(), "stopped after 10 redirects");
}

#[tokio::test]
async fn headers_replace_the_defaults_and_any_certificate_will_do() {
    for protocol in [PLAIN, Protocol { tls: true, http2: false }, Protocol { tls: true, http2: true }] {
        let endpoint = serve(protocol, site).await;
        let seen = async |headers| get(&endpoint, protocol.tls, "/headers", headers).await.unwrap().1;
        assert_eq!(seen(&[]).await, format!("{endpoint}|probe|*/*|"), "{protocol:?}");
        let own = [("host", "shop.test"), ("User-Agent", "me"), ("Accept", ""), ("X-Mine", "1"), ("X-Mine", "2")];
        assert_eq!(seen(&own).await, "shop.test|me||1,2", "{protocol:?}");
    }
}

#[tokio::test]
async fn a_line_break_in_a_header_is_refused() {
    let sent = get(&serve(PLAIN, site).await, false, "/", &[("X-Mine", "1\r\nX-Other: 2")]).await;
    assert!(matches!(sent, Err(Error::Request(_))), "{sent:?}");
}

#[tokio::test]
async fn a_server_that_ends_its_answer_by_hanging_up_is_understood_and_is_told_from_tls() {
    let (listener, endpoint) = listen().await;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nold").await.unwrap();
        }
    });
    assert_eq!(get(&endpoint, false, "/", &[]).await.unwrap(), (200, "old".into()));
    assert!(matches!(get(&endpoint, true, "/", &[]).await, Err(Error::NotTls)));
}

#[tokio::test]
async fn a_tls_server_may_hang_up_without_notice_unless_it_promised_more() {
    for (head, is_whole) in [("", true), ("Content-Length: 9\r\n", false)] {
        let (listener, endpoint) = listen().await;
        tokio::spawn(async move {
            let acceptor = acceptor(Protocol { tls: true, http2: false });
            let mut stream = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(format!("HTTP/1.0 200 OK\r\n{head}\r\nold").as_bytes()).await.unwrap();
            stream.flush().await.unwrap();
        });
        assert_eq!(get(&endpoint, true, "/", &[]).await.ok(), is_whole.then(|| (200, "old".into())));
    }
}
