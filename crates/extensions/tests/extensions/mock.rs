//! A webhook on loopback.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) type Identity = CertifiedIssuer<'static, KeyPair>;

/// With no issuer, it signs itself.
pub(crate) fn identity(name: &str, issuer: Option<&Identity>, shape: impl FnOnce(&mut CertificateParams)) -> Identity {
    let (mut parameters, key) = (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
    parameters.distinguished_name.push(DnType::CommonName, name);
    shape(&mut parameters);
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(parameters, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(parameters, key).unwrap(),
    }
}

pub(crate) fn as_authority(parameters: &mut CertificateParams) {
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

pub(crate) fn bundle(trusted: &Identity) -> Value {
    BASE64_STANDARD.encode(trusted.pem()).into()
}

pub(crate) fn patch(operations: Value) -> Value {
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(operations.to_string())})
}

#[derive(Default)]
pub(crate) struct Log {
    /// Each review, with its `url` and `host` added.
    reviews: Mutex<Vec<Value>>,
    pub connections: AtomicUsize,
}

pub(crate) struct Mock {
    pub port: u16,
    pub log: Arc<Log>,
    bundle: Value,
}

/// Given the path and the `request`, it returns the `response`. A string is the whole body, and null is silence.
type Answer = fn(&str, &Value) -> Value;

impl Mock {
    pub(crate) async fn start(answer: Answer) -> Self {
        let authority = identity("authority", None, as_authority);
        Self::serving(&identity("127.0.0.1", Some(&authority), |_| {}), &authority, answer).await
    }

    pub(crate) async fn serving(own: &Identity, trusted: &Identity, answer: Answer) -> Self {
        let key = own.key().serialize_der().try_into().unwrap();
        let config = ServerConfig::builder_with_provider(minke_tls::provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let acceptor = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![own.der().clone()], key).unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), log: Arc::default(), bundle: bundle(trusted) };
        let log = mock.log.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                log.connections.fetch_add(1, Ordering::Relaxed);
                let (handshake, log) = (acceptor.accept(stream), log.clone());
                tokio::spawn(async move {
                    let Ok(stream) = handshake.await else { return };
                    let service = service_fn(|request| respond(request, &log, answer));
                    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                });
            }
        });
        mock
    }

    pub(crate) fn client(&self, path: &str) -> Value {
        json!({"url": format!("https://127.0.0.1:{}/{path}", self.port), "caBundle": self.bundle})
    }

    /// Since the last look.
    pub(crate) fn reviews(&self) -> Vec<Value> {
        std::mem::take(&mut self.log.reviews.lock().unwrap())
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.reviews().iter().map(|it| it["url"].as_str().unwrap()[1..].split('?').next().unwrap().into()).collect()
    }
}

async fn respond(request: Request<Incoming>, log: &Log, answer: Answer) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let mut review: Value = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap();
    (review["url"], review["host"]) = (head.uri.to_string().into(), head.headers["host"].to_str().unwrap().into());
    log.reviews.lock().unwrap().push(review.clone());
    let body = match answer(&head.uri.path()[1..], &review["request"]) {
        Value::Null => std::future::pending().await,
        Value::String(body) => body,
        mut response => {
            minke_model::Json::or_set(&mut response, "uid", review["request"]["uid"].clone());
            json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string()
        }
    };
    Ok(Response::new(body.into()))
}
