//! Passes an upgrade on to the runtime, and then bytes both ways. It knows neither SPDY nor WebSocket.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, ORIGIN, UPGRADE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::RUNTIME_LIMIT;
use crate::connections::Client;
use crate::reply::{self, Refusal, Reply, from_runtime};

const BUFFER_BYTES: usize = 32 << 10;
const MAX_REFUSAL_BYTES: usize = 16 << 10;
/// How long a client may take to close once the runtime has.
const CLOSE_LIMIT: Duration = Duration::from_secs(30);

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn open(url: &str, mut request: Request<Incoming>, client: &Client) -> Result<Reply, Refusal> {
    let inbound = hyper::upgrade::on(&mut request);
    let dial = async { dial(url, request).await.map_err(|error| format!("cannot open the runtime's stream: {error}")) };
    let (reply, outbound) = from_runtime(RUNTIME_LIMIT, dial).await?;
    if let Some(outbound) = outbound {
        client.continue_with(Box::pin(async {
            if let Ok(inbound) = inbound.await {
                relay(TokioIo::new(inbound), TokioIo::new(outbound)).await;
            }
        }));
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

/// The end of one direction is passed on, and the other goes on.
async fn relay(client: impl AsyncRead + AsyncWrite, runtime: impl AsyncRead + AsyncWrite) {
    let ((mut from_client, mut to_client), (mut from_runtime, mut to_runtime)) =
        (tokio::io::split(client), tokio::io::split(runtime));
    let mut input = pin!(async {
        // The command may end before its input does. Closing a socket with unread input would reset it, and could
        // destroy the last output on its way.
        match pump(&mut from_client, &mut to_runtime).await {
            Err(Broken::Writing) => pump(&mut from_client, &mut tokio::io::sink()).await,
            result => result,
        }
    });
    let mut output = pin!(async {
        if pump(&mut from_runtime, &mut to_client).await == Err(Broken::Reading) {
            let _ = to_client.shutdown().await;
        }
    });
    tokio::select! {
        result = &mut input => if result.is_ok() {
            output.await;
        },
        () = &mut output => drop(timeout(CLOSE_LIMIT, input).await),
    }
}

#[derive(PartialEq)]
enum Broken {
    Reading,
    Writing,
}

async fn pump(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> Result<(), Broken> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    loop {
        buffer.clear();
        match from.read_buf(&mut buffer).await {
            // Many clients end their side without telling TLS.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(Broken::Reading),
            Ok(0) | Err(_) => return to.shutdown().await.map_err(|_| Broken::Writing),
            Ok(_) => to.write_all(&buffer).await.and(to.flush().await).map_err(|_| Broken::Writing)?,
        }
    }
}
