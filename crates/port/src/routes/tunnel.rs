//! Passes an upgrade on to the runtime.

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, ORIGIN, UPGRADE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use minke_serving::Client;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::RUNTIME_LIMIT;
use crate::reply::{self, Refusal, Reply, from_runtime};

const MAX_REFUSAL_BYTES: usize = 16 << 10;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn open(url: &str, mut request: Request<Incoming>, client: &Client) -> Result<Reply, Refusal> {
    let inbound = hyper::upgrade::on(&mut request);
    let dial = async { dial(url, request).await.map_err(|error| format!("cannot open the runtime's stream: {error}")) };
    let (reply, outbound) = from_runtime(RUNTIME_LIMIT, dial).await?;
    if let Some(outbound) = outbound {
        client.relay(inbound, outbound);
    }
    Ok(reply)
}

/// The URL's path is a credential, so no error holds it.
async fn dial(url: &str, request: Request<Incoming>) -> Result<(Reply, Option<Upgraded>), Failure> {
    let url: Uri = url.parse()?;
    let (Some("http"), Some(authority)) = (url.scheme_str(), url.authority()) else {
        return Err("its URL is not of plain HTTP; turn off the runtime's TLS streaming".into());
    };
    let socket = TcpStream::connect((authority.host().trim_matches(['[', ']']), url.port_u16().unwrap_or(80))).await?;
    socket.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));

    let mut onward = Request::new(Empty::<Bytes>::new());
    *onward.method_mut() = request.method().clone();
    *onward.uri_mut() = url.path_and_query().map_or("/", |path| path.as_str()).parse()?;
    *onward.headers_mut() = negotiation(request.headers());
    onward.headers_mut().insert(HOST, authority.as_str().parse()?);
    let mut response = sender.send_request(onward).await?;

    let (status, headers) = (response.status(), negotiation(response.headers()));
    let (mut reply, outbound) = match status {
        StatusCode::SWITCHING_PROTOCOLS => (Response::default(), Some(hyper::upgrade::on(&mut response).await?)),
        _ => {
            let body = Limited::new(response.into_body(), MAX_REFUSAL_BYTES).collect().await?;
            (reply::text(status, body.to_bytes()), None)
        }
    };
    *reply.status_mut() = status;
    reply.headers_mut().extend(headers);
    Ok((reply, outbound))
}

/// The headers by which the two ends agree on a protocol. A client's credentials are not among them.
fn negotiation(headers: &HeaderMap) -> HeaderMap {
    let is_passed = |name: &HeaderName| {
        [CONNECTION, UPGRADE, ORIGIN, USER_AGENT, CONTENT_TYPE].contains(name)
            || ["sec-websocket-", "x-stream-", "x-accepted-stream-"].iter().any(|it| name.as_str().starts_with(it))
    };
    let copy = |(name, value): (&HeaderName, &HeaderValue)| (name.clone(), value.clone());
    headers.iter().filter(|(name, _)| is_passed(name)).map(copy).collect()
}
