//! Connections straight to the node's HTTPS port that leave HTTP for a streaming protocol.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use minke_testbed::patience;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::{NODE_IP, Scene};

pub(crate) type Stream = StreamOwned<ClientConnection, TcpStream>;

impl Scene<'_> {
    /// An exec in the pod `a`, on which each message starts with the number of its channel.
    #[track_caller]
    pub(crate) fn exec_by_websocket(&self, query: &str) -> Stream {
        let headers = [
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
            "Sec-WebSocket-Protocol: v4.channel.k8s.io",
        ];
        self.exec("GET", query, &headers)
    }

    /// An exec in the pod `a`, in which no stream has been opened yet.
    #[track_caller]
    pub(crate) fn exec_by_spdy(&self, query: &str) -> Stream {
        self.exec("POST", query, &["Upgrade: SPDY/3.1", "X-Stream-Protocol-Version: v4.channel.k8s.io"])
    }

    #[track_caller]
    fn exec(&self, method: &str, query: &str, headers: &[&str]) -> Stream {
        let mut stream = self.connect();
        let (path, headers) = (format!("/exec/{}/a/main?{query}", self.namespace), headers.join("\r\n"));
        let request = format!("{method} {path} HTTP/1.1\r\nHost: node\r\nConnection: Upgrade\r\n{headers}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        assert!(head.starts_with(b"HTTP/1.1 101"), "{method} {path}: {}", String::from_utf8_lossy(&head));
        stream
    }

    #[allow(deprecated, reason = "ring is the provider that minke is built with")]
    fn connect(&self) -> Stream {
        let (mut roots, admin) = (RootCertStore::empty(), &self.cluster.admin);
        roots.add(CertificateDer::from_pem_file(&self.cluster.authority.path).unwrap()).unwrap();
        let certificate = CertificateDer::from_pem_file(&admin.certificate).unwrap();
        let key = PrivateKeyDer::from_pem_file(&admin.key).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key);
        let socket = TcpStream::connect((NODE_IP, 10250)).unwrap();
        socket.set_read_timeout(Some(patience())).unwrap();
        StreamOwned::new(ClientConnection::new(Arc::new(config.unwrap()), NODE_IP.into()).unwrap(), socket)
    }
}
