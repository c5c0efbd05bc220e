//! A blocking client of a Kubernetes API server, or of a node's port. It shares no code with the product's.

mod connection;

use std::io::{self, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;

use base64::prelude::*;
use rustls::client::WantsClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, ConfigBuilder, RootCertStore, StreamOwned};
use serde_json::Value;

pub use self::connection::{Answer, Connection};
use crate::patience;

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

const WEBSOCKET: [&str; 4] = [
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Protocol: v4.channel.k8s.io",
];

/// It checks the server's certificate.
#[derive(Clone)]
pub struct Kube {
    address: SocketAddr,
    name: String,
    tls: Arc<ClientConfig>,
}

impl Kube {
    /// The authority, and the client's certificate and key, are in PEM.
    pub fn new(address: SocketAddr, [authority, certificate, key]: [Vec<u8>; 3]) -> Self {
        let chain = vec![CertificateDer::from_pem_slice(&certificate).expect("a certificate")];
        let tls =
            trusting(&authority).with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&key).expect("a key"));
        Self { address, name: address.ip().to_string(), tls: Arc::new(tls.expect("a usable key")) }
    }

    /// With no certificate of its own.
    pub fn anonymous(address: SocketAddr, authority: &[u8]) -> Self {
        Self { address, name: address.ip().to_string(), tls: Arc::new(trusting(authority).with_no_client_auth()) }
    }

    /// From the last entries of a kubeconfig such as minke writes.
    #[track_caller]
    pub fn from_kubeconfig(path: impl AsRef<Path>) -> Self {
        let text = std::fs::read_to_string(path).expect("read the kubeconfig");
        let field = |name: &str| {
            let found = text.lines().rev().find_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix(": "));
            found.unwrap_or_else(|| panic!("the kubeconfig has no {name}"))
        };
        let address = field("server").trim_start_matches("https://").parse().expect("the server's address");
        let pems = ["certificate-authority-data", "client-certificate-data", "client-key-data"];
        Self::new(address, pems.map(|name| BASE64_STANDARD.decode(field(name)).expect("base64")))
    }

    pub fn at(&self, address: impl Into<IpAddr>, port: u16) -> Self {
        let address = SocketAddr::new(address.into(), port);
        Self { address, name: address.ip().to_string(), tls: self.tls.clone() }
    }

    /// The name that the server's certificate must have, in place of its address.
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let socket = TcpStream::connect_timeout(&self.address, patience())?;
        socket.set_read_timeout(Some(patience()))?;
        socket.set_nodelay(true)?;
        let name = self.name.clone().try_into().map_err(io::Error::other)?;
        let session = ClientConnection::new(self.tls.clone(), name).map_err(io::Error::other)?;
        Ok(Connection(BufReader::new(StreamOwned::new(session, socket))))
    }

    /// On a connection of its own. Returns the status and the body.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> io::Result<(u16, String)> {
        self.connect()?.request(method, path, body)
    }

    /// A request that must succeed, and be answered in JSON.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) =
            self.request(method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"));
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        serde_json::from_str(&answer).expect("an answer in JSON")
    }

    /// Null unless the server is there, and has it.
    pub fn find(&self, path: &str) -> Value {
        let found = self.request("GET", path, &Value::Null).ok().filter(|(status, _)| *status == 200);
        found.map(|(_, body)| serde_json::from_str(&body).expect("an answer in JSON")).unwrap_or_default()
    }

    /// Leaves HTTP for the protocol that the headers name.
    #[track_caller]
    pub fn upgrade(&self, method: &str, path: &str, headers: &[&str]) -> TlsStream {
        let mut stream = self.connect().expect("connect").0.into_inner();
        let headers = headers.join("\r\n");
        let request = format!("{method} {path} HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\n{headers}\r\n\r\n");
        stream.write_all(request.as_bytes()).expect("send the request");
        // What follows the head is the caller's, so nothing may be read ahead.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(read::<1>(&mut stream));
        }
        assert!(head.starts_with(b"HTTP/1.1 101"), "{method} {path}: {}", String::from_utf8_lossy(&head));
        stream
    }

    /// Each message on it starts with the number of its channel.
    #[track_caller]
    pub fn websocket(&self, path: &str) -> TlsStream {
        self.upgrade("GET", path, &WEBSOCKET)
    }

    /// Runs a shell script, which must succeed, in the container `main` of the pod at this path. Returns its output.
    #[track_caller]
    pub fn exec(&self, pod: &str, script: &str) -> String {
        let escaped: String = script.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let query = format!("container=main&stdout=true&stderr=true&command=sh&command=-c&command={escaped}");
        let mut stream = self.websocket(&format!("{pod}/exec?{query}"));
        let mut channels: [Vec<u8>; 4] = Default::default();
        while channels[3].is_empty() {
            let [kind, length] = read(&mut stream);
            let length = match length {
                126 => u16::from_be_bytes(read(&mut stream)).into(),
                127 => u64::from_be_bytes(read(&mut stream)),
                short => short.into(),
            };
            let mut message = Vec::new();
            (&mut stream).take(length).read_to_end(&mut message).expect("read a message");
            match (kind, message.split_first()) {
                (0x82, Some((channel, payload))) => channels[usize::from(*channel)].extend(payload),
                (0x89 | 0x8a, _) => {}
                _ => panic!("`{script}`: a frame of kind {kind:#x} came before its status"),
            }
        }
        let [_, output, errors, status] = channels.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(status.contains(r#""Success""#), "`{script}`: {status}\n{output}{errors}");
        output
    }
}

#[allow(deprecated, reason = "ring is the provider that minke is built with")]
fn trusting(authority: &[u8]) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authority).flatten());
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("a version of TLS")
        .with_root_certificates(roots)
}

fn read<const N: usize>(stream: &mut TlsStream) -> [u8; N] {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).expect("read from the server");
    bytes
}
