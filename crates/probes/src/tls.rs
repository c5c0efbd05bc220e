//! TLS that trusts any certificate. A probe asks whether a pod answers, not who it is.

use std::io;
use std::sync::Arc;

use rustls::InvalidMessage;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::Error;

pub(crate) const ALPN_HTTP2: &[u8] = b"h2";

pub(crate) async fn handshake(stream: TcpStream, host: &str) -> Result<TlsStream<TcpStream>, Error> {
    let builder = minke_tls::trusting_client().map_err(|error| Error::Tls(io::Error::other(error)))?;
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![ALPN_HTTP2.to_vec(), b"http/1.1".to_vec()];
    let name = ServerName::try_from(host.to_owned()).map_err(|error| Error::Tls(io::Error::other(error)))?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => Error::NotTls,
            _ => Error::Tls(error),
        }
    })
}
