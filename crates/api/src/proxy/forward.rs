//! Passes one request on, over a connection of its own, and its answer or its upgraded stream back.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::header::{CONNECTION, HOST, TE, TRAILER, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use minke_model::Status;
use minke_serving::{Body, Client};
use rustls::client::ResolvesClientCert;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::destination::{Destination, Security};
use crate::Result;
use crate::reply::Reply;
use crate::request::{Request, header};
use crate::server::Server;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Until the answer's head. Its body then takes as long as both ends like.
const ANSWER_LIMIT: Duration = Duration::from_secs(300);

type Failure = Box<dyn Error + Send + Sync>;

pub(super) fn is_upgrade(request: &Request) -> bool {
    request.headers().contains_key(UPGRADE)
}

/// `path` has the query too.
pub(super) async fn forward(
    server: &Server,
    to: &Destination,
    path: &str,
    mut request: Request,
    client: Option<&Client>,
) -> Result<Reply> {
    let failed =
        |error: Failure| Status::unavailable(format_args!("error trying to reach {}: {error}", to.authority()));
    let inbound = client.filter(|_| is_upgrade(&request)).map(|client| (client, hyper::upgrade::on(&mut request)));
    *request.uri_mut() = path.parse().map_err(Status::bad_request)?;
    *request.version_mut() = Version::HTTP_11;
    minke_access::remove_credentials(request.headers_mut());
    drop_hop_headers(request.headers_mut(), inbound.is_some());
    request.headers_mut().insert(HOST, HeaderValue::try_from(to.authority()).map_err(Status::bad_request)?);

    let exchange = async {
        let (mut sender, connection) = timeout(CONNECT_LIMIT, connect(server, to)).await??;
        let mut reply = timeout(ANSWER_LIMIT, sender.send_request(request)).await??;
        let is_upgraded = reply.status() == StatusCode::SWITCHING_PROTOCOLS;
        if is_upgraded {
            let (client, inbound) = inbound.ok_or("it switched protocols unasked")?;
            client.relay(inbound, hyper::upgrade::on(&mut reply).await?);
        }
        drop_hop_headers(reply.headers_mut(), is_upgraded);
        // The connection lasts for as long as the client reads.
        let keep_connection = move |error| {
            let _ = &connection;
            io::Error::other(error)
        };
        Ok(reply.map(|body| body.map_err(keep_connection).boxed_unsync()))
    };
    exchange.await.map_err(failed)
}

async fn connect(server: &Server, to: &Destination) -> Result<(SendRequest<Body>, AbortOnDropHandle<()>), Failure> {
    let socket = TcpStream::connect((to.host.as_str(), to.port)).await?;
    socket.set_nodelay(true)?;
    let mut config = server.config.pki.node_client_config();
    if to.security == Security::Anonymous {
        let anonymous: &mut ClientConfig = Arc::make_mut(&mut config);
        anonymous.client_auth_cert_resolver = Arc::new(NoCertificate);
    }
    let stream = match to.security {
        Security::None => Either::Left(socket),
        _ => Either::Right(TlsConnector::from(config).connect(ServerName::try_from(to.host.clone())?, socket).await?),
    };
    let (sender, connection) = handshake(TokioIo::new(stream)).await?;
    Ok((sender, AbortOnDropHandle::new(tokio::spawn(async { drop(connection.with_upgrades().await) }))))
}

/// Those that are about one connection, and not about the message.
fn drop_hop_headers(headers: &mut HeaderMap, is_upgrade: bool) {
    let named = header(headers, CONNECTION).to_ascii_lowercase();
    let usual = [CONNECTION, UPGRADE, TE, TRAILER, TRANSFER_ENCODING];
    let names = usual.iter().map(|name| name.as_str()).chain(["keep-alive", "proxy-authorization"]);
    for name in names.chain(named.split(',').map(str::trim)) {
        if !(is_upgrade && matches!(name, "connection" | "upgrade")) {
            headers.remove(name);
        }
    }
}

#[derive(Debug)]
struct NoCertificate;

impl ResolvesClientCert for NoCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}
