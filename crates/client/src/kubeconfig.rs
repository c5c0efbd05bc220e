//! A client for the server and the user that a kubeconfig names.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube_client::client::ConfigExt;
use kube_client::config::{self, KubeConfigOptions, Kubeconfig};
use minke_throttle::Rate;
use rustls::pki_types::ServerName;
use tower::util::Either;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::{Client, Transport};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A connection that has gone dead is noticed within these two, well inside the grace that a node's lease is given.
const PING_AFTER: Duration = Duration::from_secs(15);
const PING_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("{}: {}{cause}", file.display(), if field.is_empty() { String::new() } else { format!("{field}: ") })]
pub struct KubeconfigError {
    file: PathBuf,
    field: String,
    cause: String,
}

type Fault = (String, String);

fn fault(field: &str, cause: impl Display) -> Fault {
    // A parser goes on to quote the lines around, which hold keys.
    (field.into(), cause.to_string().lines().next().unwrap_or_default().into())
}

impl Client {
    pub async fn from_kubeconfig(file: &Path, user_agent: &str, rate: Rate) -> Result<Self, KubeconfigError> {
        let client = async { Ok(Self::new(connector(&load(file).await?, user_agent)?, rate)) };
        client.await.map_err(|(field, cause)| KubeconfigError { file: file.into(), field, cause })
    }
}

/// With the proxy that the file itself names, and no other.
async fn load(file: &Path) -> Result<kube_client::Config, Fault> {
    use config::KubeconfigError::*;
    let explain = |error| match error {
        ReadConfig(cause, _) => fault("", format_args!("cannot read it: {cause}")),
        CurrentContextNotSet => fault("current-context", "is not set"),
        LoadContext(name) => fault("current-context", format_args!("there is no context {name:?}")),
        LoadClusterOfContext(name) => fault("contexts[].context.cluster", format_args!("there is no cluster {name:?}")),
        MissingClusterUrl => fault("clusters[].cluster.server", "is not set"),
        ParseClusterUrl(cause) => fault("clusters[].cluster.server", cause),
        ParseProxyUrl(cause) => fault("clusters[].cluster.proxy-url", cause),
        LoadCertificateAuthority(cause) => fault("clusters[].cluster.certificate-authority", cause),
        ParseCertificates(cause) => fault("clusters[].cluster.certificate-authority", cause),
        other => fault("", other),
    };
    let whole = Kubeconfig::read_from(file).map_err(explain)?;
    let current = whole.contexts.iter().find(|context| Some(&context.name) == whole.current_context.as_ref());
    let current = current.and_then(|named| named.context.clone()).unwrap_or_default();
    if let Some(user) =
        current.user.filter(|user| !user.is_empty() && whole.auth_infos.iter().all(|it| it.name != *user))
    {
        return Err(fault("contexts[].context.user", format_args!("there is no user {user:?}")));
    }
    let cluster = whole.clusters.iter().find(|each| each.name == current.cluster).and_then(|it| it.cluster.as_ref());
    let names_a_proxy = cluster.is_some_and(|cluster| cluster.proxy_url.is_some());
    let options = KubeConfigOptions::default();
    let mut config = kube_client::Config::from_custom_kubeconfig(whole, &options).await.map_err(explain)?;
    config.proxy_url.take_if(|_| !names_a_proxy);
    if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
        return Err(fault("clusters[].cluster.server", "must start with https://"));
    }
    Ok(config)
}

fn connector(config: &kube_client::Config, user_agent: &str) -> Result<impl Fn() -> Transport + use<>, Fault> {
    // Another part of the program may have done so.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and needs only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let of_user = |error: kube_client::Error| fault("users[].user", error);
    let tls = config.rustls_client_config().map_err(|error| match error {
        kube_client::Error::RustlsTls(cause @ kube_client::client::RustlsTlsError::AddRootCertificate(_)) => {
            fault("clusters[].cluster.certificate-authority", cause)
        }
        other => fault("users[].user.client-certificate or client-key", other),
    })?;
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|error| fault("clusters[].cluster.tls-server-name", error))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_LIMIT));
    tcp.set_keepalive(Some(PING_AFTER));
    let way = match tunnel(config, tcp.clone())? {
        Some(tunnel) => Either::Left(ServiceExt::<Uri>::map_err(tunnel, BoxError::from)),
        None => Either::Right(ServiceExt::<Uri>::map_err(tcp, BoxError::from)),
    };
    let https = https.enable_all_versions().wrap_connector(way);
    let user_agent = HeaderValue::from_str(user_agent).map_err(|error| fault("", error))?;
    let (base, login) = (config.base_uri_layer(), config.auth_layer().map_err(of_user)?);
    let headers = config.extra_headers_layer().map_err(of_user)?;
    let layers = ServiceBuilder::new().layer(base).option_layer(login).layer(headers).map_err(BoxError::from);
    Ok(move || {
        let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        pool.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        pool.http2_keep_alive_interval(PING_AFTER).http2_keep_alive_timeout(PING_LIMIT);
        let user_agent = user_agent.clone();
        let service =
            layers.service(pool.build(https.clone())).map_request(move |mut request: Request<Full<Bytes>>| {
                request.headers_mut().insert(USER_AGENT, user_agent.clone());
                request
            });
        Transport::new(
            service.map_response(|response| response.map(|body| body.map_err(BoxError::from).boxed_unsync())),
        )
    })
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
