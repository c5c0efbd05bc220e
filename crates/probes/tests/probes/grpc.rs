//! The gRPC health protocol.

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use minke_probes::grpc_health;

use crate::server::{Answer, Protocol, serve};

fn health(request: Request<Bytes>) -> Answer {
    assert_eq!((request.method().as_str(), request.uri().path()), ("POST", "/grpc.health.v1.Health/Check"));
    let message = |bytes: &'static [u8]| {
        let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
        let frames = [Frame::data(Bytes::from_static(bytes)), Frame::trailers(trailers)];
        Response::new(BodyExt::boxed(StreamBody::new(stream::iter(frames.map(Ok)))))
    };
    let refusal = |code: u16| {
        let head = Response::builder().header("grpc-status", code).header("grpc-message", "no%20such");
        head.body(Full::default().boxed()).unwrap()
    };
    match &request.body()[..] {
        b"\0\0\0\0\0" | b"\0\0\0\0\x04\x0a\x02up" => message(b"\0\0\0\0\x02\x08\x01"),
        b"\0\0\0\0\x06\x0a\x04down" => message(b"\0\0\0\0\x02\x08\x02"),
        b"\0\0\0\0\x07\x0a\x05short" => message(b"\0\0"),
        b"\0\0\0\0\x05\x0a\x03old" => refusal(12),
        _ => refusal(5),
    }
}

#[tokio::test]
async fn only_a_serving_service_is_healthy() {
    let endpoint = serve(Protocol { tls: false, http2: true }, health).await;
    for service in ["", "up"] {
        grpc_health(&endpoint, service, "probe").await.unwrap();
    }
    for (service, cause) in [
        ("down", "responded with \"NOT_SERVING\""),
        ("short", "not a health check response"),
        ("old", "does not implement"),
        ("other", "code 5: no such"),
    ] {
        let error = grpc_health(&endpoint, service, "probe").await.unwrap_err().to_string();
        assert!(error.contains(cause), "{service}: {error}");
    }
}
