//! How to reach one API server: its address, the way there, and how to know it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioTimer;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;
use tokio::sync::watch;
use tower::util::Either;
use tower::{BoxError, ServiceExt};

use crate::Transport;
use crate::kubeconfig::{Fault, fault};
use crate::login::text;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A connection that has gone dead is noticed within these two, well inside the grace that a node's lease is given.
const PING_AFTER: Duration = Duration::from_secs(15);
const PING_LIMIT: Duration = Duration::from_secs(10);
/// For the calls in flight on a connection that is to be closed.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    /// What the kubeconfig says of it.
    pub entry: Value,
    tls: ClientConfig,
    name: Option<ServerName<'static>>,
    tcp: HttpConnector,
    tunnel: Option<Tunnel<HttpConnector>>,
    /// What comes before a request's path.
    base: Arc<str>,
    headers: Arc<HeaderMap>,
}

impl Server {
    /// With no `authority`, in PEM, the machine's own are trusted. `headers` go with every request.
    pub(crate) fn new(entry: Value, authority: Option<&[u8]>, headers: HeaderMap) -> Result<Self, Fault> {
        let base = base(&entry).map_err(|cause| fault("clusters[].cluster.server", cause))?;
        let tls = match authority {
            _ if entry["insecure-skip-tls-verify"] == true => minke_tls::trusting_client(),
            Some(pem) => minke_tls::bundle_client(
                minke_tls::certificates(pem)
                    .map_err(|cause| fault("clusters[].cluster.certificate-authority", cause))?,
            ),
            None => minke_tls::bundle_client(minke_tls::system_certificates()),
        };
        let tls = tls.map_err(|error| fault("clusters[].cluster", error))?.with_no_client_auth();
        let name = text(&entry, "tls-server-name").map(|name| ServerName::try_from(name.to_owned())).transpose();
        let name = name.map_err(|error| fault("clusters[].cluster.tls-server-name", error))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_LIMIT));
        tcp.set_keepalive(Some(PING_AFTER));
        let tunnel = tunnel(&base, text(&entry, "proxy-url"), tcp.clone())?;
        let base = base.to_string().trim_end_matches('/').into();
        Ok(Self { entry, tls, name, tcp, tunnel, base, headers: headers.into() })
    }

    /// Its connection is closed soon after the sender of `lifeline` is dropped.
    pub(crate) fn transport(&self, certificate: Option<Arc<CertifiedKey>>, lifeline: watch::Receiver<()>) -> Transport {
        let mut tls = self.tls.clone();
        // A resumed session would go on under the certificate that began it.
        tls.resumption = Resumption::disabled();
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
        }
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let way = match self.tunnel.clone() {
            Some(tunnel) => Either::Left(ServiceExt::<Uri>::map_err(tunnel, BoxError::from)),
            None => Either::Right(ServiceExt::<Uri>::map_err(self.tcp.clone(), BoxError::from)),
        };
        let mut pool = hyper_util::client::legacy::Client::builder(Tethered(lifeline));
        pool.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        pool.http2_keep_alive_interval(PING_AFTER).http2_keep_alive_timeout(PING_LIMIT);
        let pool = pool.build::<_, Full<Bytes>>(https.enable_all_versions().wrap_connector(way));
        let (base, headers) = (self.base.clone(), self.headers.clone());
        Transport::new(tower::service_fn(move |mut request: Request<Full<Bytes>>| {
            request.headers_mut().extend(HeaderMap::clone(&headers));
            let sent = Uri::try_from(format!("{base}{}", request.uri())).map(|uri| {
                *request.uri_mut() = uri;
                pool.request(request)
            });
            async { Ok(sent?.await?.map(|body| body.map_err(BoxError::from).boxed_unsync())) }
        }))
    }
}

fn base(entry: &Value) -> Result<Uri, String> {
    let url = Uri::try_from(text(entry, "server").ok_or("is not set")?).map_err(|error| error.to_string())?;
    match (url.scheme_str(), url.query()) {
        (Some("https" | "http"), None) => Ok(url),
        (_, None) => Err("must start with https://".into()),
        (_, Some(_)) => Err("must have no query".into()),
    }
}

/// Runs the tasks that own connections, so that ending them closes those, watches and all.
#[derive(Clone)]
struct Tethered(watch::Receiver<()>);

impl hyper::rt::Executor<BoxFuture<'static, ()>> for Tethered {
    fn execute(&self, task: BoxFuture<'static, ()>) {
        let mut lifeline = self.0.clone();
        let cut = async move {
            let _ = lifeline.changed().await;
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::spawn(async {
            tokio::select! {
                () = task => {}
                () = cut => {}
            }
        });
    }
}

/// Through the kubeconfig's proxy, or else through the environment's unless the server is this machine.
fn tunnel(server: &Uri, proxy: Option<&str>, tcp: HttpConnector) -> Result<Option<Tunnel<HttpConnector>>, Fault> {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let proxies = match proxy {
        Some(url) => {
            Uri::try_from(url).map_err(|error| fault("clusters[].cluster.proxy-url", error))?;
            Matcher::builder().all(url).build()
        }
        None if host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()) => {
            return Ok(None);
        }
        None => Matcher::from_env(),
    };
    let Some(proxy) = proxies.intercept(server) else { return Ok(None) };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(fault("clusters[].cluster.proxy-url or HTTPS_PROXY", "only an http:// proxy is supported"));
    }
    let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
    Ok(Some(proxy.basic_auth().into_iter().fold(tunnel, |tunnel, login| tunnel.with_auth(login.clone()))))
}
