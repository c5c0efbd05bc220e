//! An API server that knows CertificateSigningRequests, one Node, and who is calling.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_tls::{Holder, server_config};
use rustls::pki_types::CertificateDer;
use rustls::sign::SingleCertAndKey;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::authority::{Authority, Life};
use crate::rig::until;

pub(crate) struct Api {
    pub url: String,
    pub authority: Authority,
    pub state: watch::Sender<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub tokens: Vec<&'static str>,
    /// By name: the requests, and the Node.
    pub objects: BTreeMap<String, Value>,
    /// Each request's name, in the order of their making.
    pub requests: Vec<String>,
    /// The certificate of each open connection that has one.
    pub connections: Vec<CertificateDer<'static>>,
    version: u64,
}

impl Api {
    /// `life` is that of its own certificate.
    pub(crate) async fn start(life: Life) -> Arc<Self> {
        let (listener, authority) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Authority::new());
        let (own, provider) = (authority.issue("api", life), minke_tls::provider());
        let own = SingleCertAndKey::from(minke_tls::certified_key(own.as_bytes(), own.as_bytes()).unwrap());
        let mut tls = server_config(provider, rustls::DEFAULT_VERSIONS, Arc::new(own), true).unwrap();
        tls.alpn_protocols = vec![b"h2".into()];
        let url = format!("https://{}", listener.local_addr().unwrap());
        let api = Arc::new(Self { url, authority, state: watch::Sender::default() });
        let (served, tls) = (api.clone(), TlsAcceptor::from(Arc::new(tls)));
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(served.clone().converse(socket, tls.clone()));
            }
        });
        api
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, tls: TlsAcceptor) {
        let Ok(stream) = tls.accept(socket).await else { return };
        let leaf = stream.get_ref().1.peer_certificates().map(|chain| chain[0].clone());
        self.state.send_modify(|state| state.connections.extend(leaf.clone()));
        let answer = |request| {
            let (api, leaf) = (self.clone(), leaf.clone());
            async move {
                let (code, body) = api.answer(request, leaf).await;
                let body = Full::new(Bytes::from(format!("{body}\n")));
                Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
            }
        };
        let service = hyper::service::service_fn(answer);
        let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await;
        self.state.send_modify(|state| {
            let own = state.connections.iter().position(|each| Some(each) == leaf.as_ref());
            own.map(|index| state.connections.remove(index));
        });
    }

    async fn answer(&self, request: Request<Incoming>, leaf: Option<CertificateDer<'static>>) -> (u16, Value) {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let holder = leaf.filter(|leaf| minke_tls::validity(leaf).unwrap().contains(&now));
        let token = request.headers().get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        let token = token.filter(|token| self.state.borrow().tokens.contains(token)).map(String::from);
        let Some(user) = holder.map(|leaf| Holder::of_certificate(&leaf).unwrap().name).or(token) else {
            return (401, json!({}));
        };
        if request.method() == "POST" {
            let mut object: Value = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap();
            let name = object["metadata"]["name"].as_str().unwrap().to_owned();
            if self.state.borrow().objects.contains_key(&name) {
                return (409, json!({}));
            }
            object["spec"]["username"] = user.into();
            self.change(&name, |stored| *stored = object);
            self.state.send_modify(|state| state.requests.push(name));
            return (201, json!({}));
        }
        let query = request.uri().query().unwrap_or_default();
        let parameter = |start| query.split('&').find_map(|pair| pair.strip_prefix(start));
        let Some(name) = parameter("fieldSelector=metadata.name%3D") else { return (200, user.into()) };
        let (seen, mut state) = (parameter("resourceVersion=").map(|it| it.parse().unwrap()), self.state.subscribe());
        let state = state.wait_for(|state| Some(state.version) > seen).await.unwrap();
        let (found, metadata) =
            (state.objects.get(name).cloned(), json!({"resourceVersion": state.version.to_string()}));
        if seen.is_none() {
            return (200, json!({"metadata": metadata, "items": Vec::from_iter(found)}));
        }
        let (kind, mut object) = found.map_or(("DELETED", json!({})), |object| ("MODIFIED", object));
        object["metadata"] = metadata;
        (200, json!({"type": kind, "object": object}))
    }

    /// A null is deleted.
    pub(crate) fn change(&self, name: &str, change: impl FnOnce(&mut Value)) {
        self.state.send_modify(|state| {
            change(state.objects.entry(name.into()).or_default());
            state.objects.retain(|_, object| !object.is_null());
            state.version += 1;
        });
    }

    pub(crate) fn accept_tokens(&self, tokens: &[&'static str]) {
        self.state.send_modify(|state| state.tokens = tokens.into());
    }

    pub(crate) fn count_requests(&self) -> usize {
        self.state.borrow().requests.len()
    }

    /// Waits for the request with this number, counted from 1. Gives its name and its spec.
    pub(crate) async fn request(&self, number: usize) -> (String, Value) {
        until("a request", || self.count_requests() >= number).await;
        let state = self.state.borrow();
        let name = state.requests[number - 1].clone();
        let spec = state.objects[&name]["spec"].clone();
        (name, spec)
    }

    /// Returns the request's spec.
    pub(crate) async fn grant(&self, number: usize, hosts: &[&str], life: Life) -> Value {
        let (name, spec) = self.request(number).await;
        let request = BASE64_STANDARD.decode(spec["request"].as_str().unwrap()).unwrap();
        self.approve(&name, &self.authority.grant(&request, hosts, life));
        spec
    }

    pub(crate) fn approve(&self, name: &str, certificate: &str) {
        let status = json!({"conditions": [{"type": "Approved"}], "certificate": BASE64_STANDARD.encode(certificate)});
        self.change(name, |request| request["status"] = status);
    }
}
