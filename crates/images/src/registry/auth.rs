//! Answers a registry's challenges, with a password or with a token from its token service.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, Request, Response, StatusCode, Url};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use super::docker_config;
use super::retry::Failure;
use super::transport::{Transport, is_loopback};
use crate::{Credentials, Error};

const MAX_TOKEN_RESPONSE_BYTES: u64 = 1 << 20;

pub(super) struct Authenticator {
    registry: String,
    scope: String,
    is_exposed: bool,
    /// Unless they were given, they are looked up at the first challenge: a helper may be slow, or ask the user.
    credentials: OnceCell<Option<Credentials>>,
    authorization: Mutex<Option<HeaderValue>>,
}

impl Authenticator {
    /// `repository` is `…/v2/REPOSITORY/`.
    pub(super) fn new(registry: String, repository: &Url, credentials: Option<Credentials>) -> Self {
        let path = repository.path();
        let name = path.split_once("/v2/").map_or(path, |(_, name)| name).trim_matches('/');
        let is_exposed = is_exposed(repository);
        Self {
            registry,
            scope: format!("repository:{name}:pull"),
            is_exposed,
            credentials: OnceCell::new_with(if is_exposed { Some(None) } else { credentials.map(Some) }),
            authorization: Mutex::new(None),
        }
    }

    pub(super) async fn current(&self) -> Option<HeaderValue> {
        self.authorization.lock().await.clone()
    }

    /// The authorization to try, now that the one `used` has met with `refusal`.
    pub(super) async fn answer(
        &self,
        transport: &Transport,
        refusal: &Response,
        used: Option<HeaderValue>,
    ) -> Result<Option<HeaderValue>, Failure> {
        let mut current = self.authorization.lock().await;
        // Another layer's download has renewed it in the meantime.
        if *current != used {
            return Ok(current.clone());
        }
        let credentials = self.credentials.get_or_init(|| docker_config::credentials(&self.registry)).await;
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let challenges: Vec<_> =
            headers.flat_map(|header| ChallengeParser::new(header).map_while(Result::ok)).collect();
        let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        *current = Some(match (credentials, bearer) {
            (Some(Credentials::RegistryToken(token)), _) => header("Bearer", token)?,
            (credentials, Some(challenge)) => {
                let realm = realm(challenge, refusal.url(), credentials.is_some())?;
                header("Bearer", &self.token(transport, realm, challenge, credentials.as_ref()).await?)?
            }
            (Some(Credentials::Basic { username, password }), None) => basic(username, password)?,
            (Some(Credentials::IdentityToken(_)) | None, None) => return Ok(None),
        });
        Ok(current.clone())
    }

    async fn token(
        &self,
        transport: &Transport,
        realm: Url,
        challenge: &ChallengeRef<'_>,
        credentials: Option<&Credentials>,
    ) -> Result<String, Failure> {
        let (service, scope) = (parameter(challenge, "service"), parameter(challenge, "scope"));
        let scope = scope.as_deref().unwrap_or(&self.scope);
        let mut fields = Vec::from_iter(service.as_deref().map(|service| ("service", service)));
        let (mut request, mut authorization) = (Request::new(Method::GET, realm.clone()), None);
        if let Some(Credentials::IdentityToken(token)) = credentials {
            fields.extend([
                ("scope", scope),
                ("grant_type", "refresh_token"),
                ("refresh_token", token),
                ("client_id", "minke"),
            ]);
            let mut form = realm;
            form.query_pairs_mut().clear().extend_pairs(fields);
            *request.method_mut() = Method::POST;
            *request.body_mut() = form.query().map(|form| form.to_owned().into());
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        } else {
            fields.extend(scope.split(' ').map(|scope| ("scope", scope)));
            request.url_mut().query_pairs_mut().extend_pairs(fields);
        }
        if let Some(Credentials::Basic { username, password }) = credentials {
            authorization = Some(basic(username, password)?);
        }
        let response = transport.send(request, authorization.as_ref()).await?;
        if !response.status().is_success() {
            return Err(self.failure(transport, response).await);
        }
        let body = transport.body(response, MAX_TOKEN_RESPONSE_BYTES).await?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = ["token", "access_token"].iter().find_map(|key| body[key].as_str().filter(|it| !it.is_empty()));
        Ok(token.ok_or_else(|| Error::Registry("the registry's token service sent no token".into()))?.to_owned())
    }

    /// Explains an error response from the registry or its token service.
    pub(super) async fn failure(&self, transport: &Transport, response: Response) -> Failure {
        let status = response.status();
        let delay = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let complaint = transport.complaint(response).await;
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let advice = match self.credentials.get() {
                Some(Some(_)) => "the credentials are wrong or do not reach this image".into(),
                _ if self.is_exposed => "credentials are not sent without TLS".into(),
                _ => format!("the image does not exist, or needs credentials: `docker login {}`", self.registry),
            };
            return Error::Denied(format!("access denied ({complaint}); {advice}")).into();
        }
        if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) {
            return Failure::passing_after(Error::Registry(complaint), Duration::from_secs(delay.unwrap_or(0)));
        }
        Error::Registry(complaint).into()
    }
}

fn realm(challenge: &ChallengeRef, registry: &Url, has_secret: bool) -> Result<Url, Error> {
    let realm = parameter(challenge, "realm").and_then(|realm| registry.join(&realm).ok());
    let realm =
        realm.ok_or_else(|| Error::Registry("the registry wants a token, but names no token service".into()))?;
    if has_secret && is_exposed(&realm) {
        return Err(Error::Registry(format!("credentials are not sent to the token service {realm} without TLS")));
    }
    Ok(realm)
}

/// Whether others could read what is sent there.
fn is_exposed(url: &Url) -> bool {
    url.scheme() != "https" && !is_loopback(url)
}

fn parameter(challenge: &ChallengeRef, key: &str) -> Option<String> {
    challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.to_unescaped())
}

fn basic(username: &str, password: &str) -> Result<HeaderValue, Error> {
    header("Basic", &STANDARD.encode(format!("{username}:{password}")))
}

fn header(scheme: &str, secret: &str) -> Result<HeaderValue, Error> {
    let header = HeaderValue::try_from(format!("{scheme} {secret}"));
    let mut header = header.map_err(|_| Error::Denied("the token has characters that HTTP does not allow".into()))?;
    header.set_sensitive(true);
    Ok(header)
}
