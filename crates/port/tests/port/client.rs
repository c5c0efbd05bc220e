//! A client of the ports.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_testbed::patience;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::pki::Identity;

#[derive(Clone)]
pub(crate) struct Client {
    pub address: SocketAddr,
    /// The server's issuer, in PEM. Without one the client speaks plain HTTP.
    pub trusted: Option<String>,
    pub server_name: &'static str,
    pub identity: Option<Identity>,
    pub versions: &'static [&'static SupportedProtocolVersion],
    pub is_http2: bool,
    pub headers: Vec<(&'static str, String)>,
    pub body: &'static str,
}

impl Client {
    pub(crate) fn plain(address: SocketAddr) -> Self {
        let (server_name, versions) = ("127.0.0.1", rustls::ALL_VERSIONS);
        Self {
            address,
            trusted: None,
            server_name,
            identity: None,
            versions,
            is_http2: false,
            headers: vec![],
            body: "",
        }
    }

    pub(crate) fn showing(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub(crate) async fn handshake(&self) -> io::Result<TlsStream<TcpStream>> {
        #[allow(deprecated, reason = "it is the product's provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.trusted.as_ref().unwrap().as_bytes()).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(self.versions);
        let builder = builder.unwrap().with_root_certificates(roots);
        let mut config = match &self.identity {
            Some(Identity { certificate, key }) => {
                let key =
                    provider.key_provider.load_private_key(PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap());
                let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
                builder
                    .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key.unwrap()))))
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![if self.is_http2 { "h2" } else { "http/1.1" }.into()];
        let socket = TcpStream::connect(self.address).await?;
        TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(self.server_name).unwrap(), socket).await
    }

    /// `line` is a method and a target.
    pub(crate) async fn send(&self, line: &str) -> Result<Response<Incoming>, Box<dyn std::error::Error>> {
        let (method, target) = line.split_once(' ').unwrap();
        let uri = if self.is_http2 { format!("https://node{target}") } else { target.into() };
        let mut request = Request::builder().method(method).uri(uri);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let request = request.body(Full::new(Bytes::from(self.body)))?;
        let response = if self.is_http2 {
            let (mut sender, link) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(self.handshake().await?)).await?;
            tokio::spawn(link);
            timeout(patience(), sender.send_request(request)).await
        } else if self.trusted.is_some() {
            let (mut sender, link) = http1::handshake(TokioIo::new(self.handshake().await?)).await?;
            tokio::spawn(link.with_upgrades());
            timeout(patience(), sender.send_request(request)).await
        } else {
            let (mut sender, link) = http1::handshake(TokioIo::new(TcpStream::connect(self.address).await?)).await?;
            tokio::spawn(link);
            timeout(patience(), sender.send_request(request)).await
        };
        Ok(response.unwrap()?)
    }

    /// The status, a space and the body.
    pub(crate) async fn ask(&self, line: &str) -> String {
        let response = self.send(line).await.unwrap();
        format!("{} {}", response.status().as_u16(), String::from_utf8_lossy(&body(response).await))
    }

    pub(crate) async fn check(&self, cases: &[(&str, &str)]) {
        for (line, expected) in cases {
            assert_eq!(self.ask(line).await, *expected, "{line}");
        }
    }
}

pub(crate) async fn body(response: Response<Incoming>) -> Bytes {
    timeout(patience(), response.into_body().collect()).await.unwrap().unwrap().to_bytes()
}
