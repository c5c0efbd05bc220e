//! A server whose every answer is written by the test.
#![allow(clippy::unwrap_used, reason = "only tests have this module")]

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use minke_testbed::patience;
use minke_throttle::Rate;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::client::Body;
use crate::{Client, Transport};

pub struct Server(mpsc::UnboundedReceiver<Call>);

pub struct Call {
    /// The method and the path.
    pub line: String,
    pub body: Value,
    answer: oneshot::Sender<Response<Body>>,
}

pub fn open() -> (Client, Server) {
    let (calls, server) = mpsc::unbounded_channel();
    let service = tower::service_fn(move |request: Request<Full<Bytes>>| {
        let ((answer, answered), (head, body)) = (oneshot::channel(), request.into_parts());
        let body = serde_json::from_slice(&body.into_inner().unwrap_or_default()).unwrap_or_default();
        let _ = calls.send(Call { line: format!("{} {}", head.method, head.uri), body, answer });
        async { Ok(answered.await?) }
    });
    (Client::new(move || Transport::new(service.clone()), Rate::UNLIMITED), Server(server))
}

impl Server {
    /// The next call, which must have this in its line. Dropping it breaks the connection.
    pub async fn expect(&mut self, part: &str) -> Call {
        let call = tokio::time::timeout(patience(), self.0.recv()).await.unwrap().unwrap();
        assert!(call.line.contains(part), "{} {} came in place of {part}", call.line, call.body);
        call
    }
}

impl Call {
    pub fn answer(self, code: u16, body: &Value) {
        self.answer_in_pieces(code, &[&body.to_string()]);
    }

    pub fn answer_in_pieces(self, code: u16, pieces: &[&str]) {
        let frames: Vec<_> = pieces.iter().map(|piece| Ok(Frame::data(Bytes::from(piece.to_string())))).collect();
        let body = StreamBody::new(stream::iter(frames)).boxed_unsync();
        let _ = self.answer.send(Response::builder().status(code).body(body).unwrap());
    }
}
