//! HTTP: proxies, redirects, timeouts, and failures in words.

use std::error::Error as StdError;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, Method, Request, Response, StatusCode, Url, redirect};
use serde_json::Value;

use super::retry::Failure;
use super::tls;
use crate::{Error, Result};

/// For the name look-up, the connection and the TLS handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The longest wait for a response to start, or for its next byte.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// For the whole of a body that is read into memory.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;
const MAX_COMPLAINT_CHARACTERS: usize = 300;

pub(super) struct Transport {
    registry: String,
    /// Obeys `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    proxied: Client,
    /// For loopback, which means another machine to a proxy.
    direct: Client,
}

impl Transport {
    pub(super) async fn new(registry: &str, authorities: Vec<PathBuf>) -> Result<Self> {
        let registry = registry.to_owned();
        let build = move || {
            let tls = tls::configuration(&registry, &authorities)?;
            let builder = || {
                Client::builder()
                    .tls_backend_preconfigured(tls.clone())
                    .user_agent(concat!("minke/", env!("CARGO_PKG_VERSION")))
                    .redirect(redirect::Policy::none())
                    .connect_timeout(CONNECT_TIMEOUT)
            };
            let failed = |error| Error::Registry(format!("cannot set up HTTP: {}", causes(&error)));
            let (proxied, direct) = (builder().build().map_err(failed)?, builder().no_proxy().build().map_err(failed)?);
            Ok(Self { registry, proxied, direct })
        };
        tokio::task::spawn_blocking(build).await.map_err(|error| Error::Registry(error.to_string()))?
    }

    /// Whether a registry on loopback, which is at one of these two URLs, speaks plain HTTP.
    pub(super) async fn is_plain(&self, plain: &Url, secure: &Url) -> bool {
        let probe = |url: &Url| {
            let mut url = url.clone();
            url.set_path("/v2/");
            self.direct.get(url).timeout(CONNECT_TIMEOUT).send()
        };
        // A TLS server rejects plain text at once, whereas a plain one may wait for the rest of a TLS greeting.
        let one_port = plain.port_or_known_default() == secure.port_or_known_default();
        if one_port
            && probe(plain).await.map_or_else(|error| error.is_timeout(), |it| it.status() != StatusCode::BAD_REQUEST)
        {
            return true;
        }
        // A certificate that is refused is no reason to do without one.
        probe(secure)
            .await
            .is_err_and(|error| matches!(tls_error(&error), None | Some(rustls::Error::InvalidMessage(_))))
    }

    /// Follows the redirects of a GET. `authorization` goes to the scheme, host and port of `request`, and no other.
    pub(super) async fn send(
        &self,
        mut request: Request,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, Failure> {
        let origin = request.url().origin();
        for _ in 0..=MAX_REDIRECTS {
            let url = request.url().clone();
            let next = request.try_clone().filter(|request| request.method() == Method::GET);
            if let Some(authorization) = authorization.filter(|_| url.origin() == origin) {
                request.headers_mut().insert(AUTHORIZATION, authorization.clone());
            }
            let client = if is_loopback(&url) { &self.direct } else { &self.proxied };
            let response = self.watch(&url, client.execute(request)).await?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let location = location.and_then(|location| url.join(location.to_str().ok()?).ok());
            let (Some(next), Some(location)) = (next, location) else { return Ok(response) };
            request = next;
            *request.url_mut() = location;
        }
        Err(Error::Registry(format!("{} redirects more than {MAX_REDIRECTS} times", origin.ascii_serialization()))
            .into())
    }

    pub(super) async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Failure> {
        self.watch(&response.url().clone(), response.chunk()).await
    }

    pub(super) async fn body(&self, mut response: Response, limit: u64) -> Result<Vec<u8>, Failure> {
        let host = host_of(response.url());
        let read = async {
            let mut body = Vec::new();
            while let Some(chunk) = self.chunk(&mut response).await? {
                if (body.len() + chunk.len()) as u64 > limit {
                    return Err(
                        Error::Refused(format!("{host} sent a document larger than {} KiB", limit >> 10)).into()
                    );
                }
                body.extend_from_slice(&chunk);
            }
            Ok(body)
        };
        let slow = || Error::Registry(format!("{host} took more than {BODY_TIMEOUT:?} to send a document"));
        tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(|_| slow())?
    }

    /// What a server says in an error response, fit to print.
    pub(super) async fn complaint(&self, response: Response) -> String {
        let answer = format!("{} answered {}", host_of(response.url()), response.status());
        let body = self.body(response, MAX_COMPLAINT_BYTES).await.unwrap_or_default();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let places = ["/errors/0/message", "/errors/0/code", "/error_description", "/details"];
        let Some(message) = places.iter().find_map(|place| json.pointer(place)?.as_str()) else { return answer };
        let message: String = message.chars().filter(|c| !c.is_control()).take(MAX_COMPLAINT_CHARACTERS).collect();
        format!("{answer}: {message}")
    }

    /// Times one step of an exchange with `url`, and explains its failure. Only the host is named, since the rest of
    /// a URL may be a secret.
    async fn watch<T>(&self, url: &Url, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        let outcome = tokio::time::timeout(STALL_TIMEOUT, step).await;
        let error = match outcome {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.without_url(),
            Err(_) => {
                let message = format!("timed out: {} sent nothing for {STALL_TIMEOUT:?}", host_of(url));
                return Err(Failure::stalled(Error::Registry(message)));
            }
        };
        let (host, causes) = (host_of(url), causes(&error));
        let message = match tls_error(&error) {
            Some(cause @ rustls::Error::InvalidCertificate(_)) => format!(
                "cannot trust the TLS certificate of {host} ({cause}); a private CA belongs in {}/{}/ca.crt",
                tls::DOCKER_CERTIFICATES,
                self.registry
            ),
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => {
                format!(
                    "{host} does not speak TLS, and plain HTTP is used only on loopback or for a mirror whose URL says so"
                )
            }
            _ if error.is_connect() || error.is_builder() => format!("cannot connect to {host}: {causes}"),
            _ => return Err(Failure::passing(Error::Registry(format!("the connection to {host} broke: {causes}")))),
        };
        Err(Error::Registry(message).into())
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

pub(super) fn host_of(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

/// `error` and all that lies behind it. An `io::Error` does not count what it wraps as its source.
fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

fn tls_error(error: &reqwest::Error) -> Option<&rustls::Error> {
    chain(error).find_map(|cause| cause.downcast_ref())
}

/// The innermost two causes: the outer ones only say that a request failed.
fn causes(error: &reqwest::Error) -> String {
    let mut causes: Vec<_> = chain(error).map(ToString::to_string).collect();
    causes.dedup();
    causes[causes.len().saturating_sub(2)..].join(": ")
}
