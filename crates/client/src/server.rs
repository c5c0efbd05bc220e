//! How to reach one API server: its address, the way there, and how to know it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Uri;
use http_body_util::{BodyExt, Full};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioTimer;
use kube_client::client::ConfigExt;
use kube_client::client::middleware::{BaseUriLayer, ExtraHeadersLayer};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;
use tokio::sync::watch;
use tower::util::Either;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::Transport;
use crate::kubeconfig::{Fault, fault};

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
    base: BaseUriLayer,
    headers: ExtraHeadersLayer,
}

impl Server {
    /// `config` has no credentials.
    pub(crate) fn new(config: &kube_client::Config, entry: Value) -> Result<Self, Fault> {
        // Another part of the program may have done so.
        let _ = minke_tls::provider().install_default();
        let tls = config.rustls_client_config().map_err(|error| match error {
            kube_client::Error::RustlsTls(cause) => fault("clusters[].cluster.certificate-authority", cause),
            other => fault("clusters[].cluster", other),
        })?;
        let name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
        let name = name.map_err(|error| fault("clusters[].cluster.tls-server-name", error))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_LIMIT));
        tcp.set_keepalive(Some(PING_AFTER));
        let headers = config.extra_headers_layer().map_err(|error| fault("users[].user", error))?;
        let (tunnel, base) = (tunnel(config, tcp.clone())?, config.base_uri_layer());
        Ok(Self { entry, tls, name, tcp, tunnel, base, headers })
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
        let layers = ServiceBuilder::new().layer(self.base.clone()).layer(self.headers.clone());
        let service = layers.map_err(BoxError::from).service(pool);
        Transport::new(
            service.map_response(|response| response.map(|body| body.map_err(BoxError::from).boxed_unsync())),
        )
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
fn tunnel(config: &kube_client::Config, tcp: HttpConnector) -> Result<Option<Tunnel<HttpConnector>>, Fault> {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let proxies = match &config.proxy_url {
        Some(url) => Matcher::builder().all(url.to_string()).build(),
        None if host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()) => {
            return Ok(None);
        }
        None => Matcher::from_env(),
    };
    let Some(proxy) = proxies.intercept(&config.cluster_url) else { return Ok(None) };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(fault("clusters[].cluster.proxy-url or HTTPS_PROXY", "only an http:// proxy is supported"));
    }
    let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
    Ok(Some(proxy.basic_auth().into_iter().fold(tunnel, |tunnel, login| tunnel.with_auth(login.clone()))))
}
