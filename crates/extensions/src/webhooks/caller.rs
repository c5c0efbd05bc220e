//! Posts reviews to one webhook, over connections that it keeps.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::Request;
use http::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use minke_model::Json;
use minke_store::Store;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde_json::Value;

use super::REVIEW_VERSIONS;

const MAX_IDLE_CONNECTIONS: usize = 8;
/// Less than the 90 seconds after which Go's usual servers hang up, so that no call meets them doing so.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);

type Pool = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;
type Failure = Box<dyn Error + Send + Sync>;

pub(super) struct Caller {
    /// A `clientConfig`.
    config: Value,
    pool: OnceLock<Result<Pool, String>>,
}

pub(super) struct Exchange<'a> {
    pub group: &'static str,
    pub kind: &'static str,
    /// Those of the review that the webhook knows, the best first.
    pub versions: &'a Value,
    pub request: &'a Value,
    pub timeout: Duration,
    pub max_answer_bytes: usize,
}

/// The certificates in a `clientConfig`'s `caBundle`.
pub(crate) fn authorities(config: &Value) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let pem = BASE64_STANDARD.decode(config["caBundle"].text()).unwrap_or_default();
    let all: Vec<_> = CertificateDer::pem_slice_iter(&pem).map_while(Result::ok).collect();
    if all.is_empty() { Err("its caBundle holds no certificate") } else { Ok(all) }
}

impl Caller {
    pub(super) fn new(config: Value) -> Self {
        Self { config, pool: OnceLock::new() }
    }

    /// Returns the review's `response`, and whether it is of v1, which is held to more than v1beta1 was.
    pub(super) async fn call(&self, store: &Store, exchange: Exchange<'_>) -> Result<(Value, bool), String> {
        let Exchange { group, kind, versions, request, timeout, max_answer_bytes } = exchange;
        let version = versions.texts().find(|version| REVIEW_VERSIONS.contains(version));
        let api_version = format!("{group}/{}", version.ok_or("it knows no version of the review that minke does")?);
        let body = format!(r#"{{"kind":"{kind}","apiVersion":"{api_version}","request":{request}}}"#);
        let answer = self.post(store, body, timeout, max_answer_bytes).await;
        let answer = answer.map_err(|error| format!("failed to call webhook: {}", causes(&*error)))?;
        let mut review: Value =
            serde_json::from_slice(&answer).map_err(|it| format!("its answer is not JSON: {it}"))?;
        let (response, is_v1) = (review.remove("response"), version == Some("v1"));
        if !response.is_object() {
            Err("its answer has no response".into())
        } else if is_v1 && (review["apiVersion"] != *api_version || review["kind"] != kind) {
            Err(format!("its answer does not have the kind {kind} and the apiVersion {api_version}"))
        } else if is_v1 && response["uid"] != request["uid"] {
            Err("its response does not have the uid of the request".into())
        } else {
            Ok((response, is_v1))
        }
    }

    async fn post(&self, store: &Store, body: String, timeout: Duration, limit: usize) -> Result<Bytes, Failure> {
        let pool = self.pool.get_or_init(|| self.open().map_err(|error| error.to_string()));
        let pool = pool.as_ref().map_err(String::as_str)?;
        let mut request = Request::builder().method("POST");
        let url = match self.service_name() {
            Some(name) => {
                let (service, port) = (&self.config["service"], self.config["service"]["port"].as_u64().unwrap_or(443));
                request = request.header(HOST, format!("{name}:{port}"));
                format!("https://{}{}", locate(store, service, port)?, service["path"].text())
            }
            None => self.config["url"].text().trim_end_matches(['?', '#']).into(),
        };
        let url = format!("{url}?timeout={}s", timeout.as_secs());
        let request = (request.uri(&url))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .header(USER_AGENT, "kube-apiserver-admission")
            .body(Full::from(body))?;
        let exchange = async {
            let (head, body) = pool.request(request).await?.into_parts();
            Ok::<_, Failure>((head, Limited::new(body, limit).collect().await?.to_bytes()))
        };
        // Tools that retry after a timeout know it by these words.
        let answer = tokio::time::timeout(timeout, exchange).await.unwrap_or(Err("context deadline exceeded".into()));
        let (head, body) = answer.map_err(|error| format!("{url}: {}", causes(&*error)))?;
        if !head.status.is_success() {
            return Err(
                format!("{url} answered {}: {:.256}", head.status, String::from_utf8_lossy(&body).trim()).into()
            );
        }
        Ok(body)
    }

    fn service_name(&self) -> Option<String> {
        let service = self.config.get("service")?;
        Some(format!("{}.{}.svc", service["name"].text(), service["namespace"].text()))
    }

    fn open(&self) -> Result<Pool, Failure> {
        let trusted = match self.config["caBundle"].text() {
            "" => minke_tls::system_certificates(),
            _ => authorities(&self.config)?,
        };
        let tls = minke_tls::bundle_client(trusted)?.with_no_client_auth();
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
        if let Some(name) = self.service_name() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(ServerName::try_from(name)?));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut pool = Client::builder(TokioExecutor::new());
        pool.pool_timer(TokioTimer::new())
            .pool_idle_timeout(MAX_IDLE_TIME)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
        Ok(pool.build(https.enable_http1().wrap_connector(tcp)))
    }
}

/// The host and port to dial. Connections are kept by these, so an endpoint that is no longer ready gets no more calls.
fn locate(store: &Store, service: &Value, port: u64) -> Result<String, Failure> {
    let (namespace, name) = (service["namespace"].text(), service["name"].text());
    match store.read("services", namespace, name).filter(|service| service["spec"]["type"] == "ExternalName") {
        Some(service) => Ok(format!("{}:{port}", service["spec"]["externalName"].text())),
        None => Ok(crate::endpoint(store, namespace, name, &port.to_string())?.to_string()),
    }
}

fn causes(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {}", causes(source)))
}
