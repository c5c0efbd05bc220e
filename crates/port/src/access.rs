//! Who a client is, and whether it may have what it asks for.

mod authorization;
mod certificates;
mod reviews;
mod tokens;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use http::{HeaderMap, Method, StatusCode};
use minke_serving::Client;
use tokio::sync::Semaphore;

use self::authorization::Authorizer;
use self::certificates::Issuers;
use self::tokens::Tokens;
use crate::reply::Refusal;
use crate::route::Route;
use crate::{Authorization, Error, Https, Reviewer};

/// Requests without a good certificate that wait for the API server's answer.
const MAX_WAITING: usize = 512;
/// Anyone can cause a complaint, so they must not fill the log.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
const AUTHENTICATED: &str = "system:authenticated";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct User {
    name: String,
    uid: Option<String>,
    groups: Vec<String>,
    extra: Option<BTreeMap<String, Vec<String>>>,
}

/// What one kind of credential shows. `Ok(None)` means that there is none, and an error that it is bad.
type Finding = Result<Option<User>, String>;

pub(crate) struct Guard {
    issuers: Option<Issuers>,
    tokens: Option<Tokens>,
    allows_anonymous: bool,
    /// Without one, every user may do everything.
    authorizer: Option<Authorizer>,
    waiting: Semaphore,
    last_complaint: Mutex<Option<Instant>>,
}

impl Guard {
    pub(crate) fn new(node_name: &str, https: &Https, reviewer: Option<Arc<dyn Reviewer>>) -> Result<Self, Error> {
        let reviewer = |purpose| reviewer.clone().ok_or(Error::NoReviewer(purpose));
        Ok(Self {
            issuers: https.authentication.client_ca.clone().map(Issuers::new).transpose()?,
            tokens: match https.authentication.token_ttl {
                Some(ttl) => Some(Tokens::new(reviewer("authentication")?, ttl)),
                None => None,
            },
            allows_anonymous: https.authentication.anonymous,
            authorizer: match https.authorization {
                Authorization::AlwaysAllow => None,
                Authorization::Webhook { allowed_ttl, denied_ttl } => {
                    Some(Authorizer::new(reviewer("authorization")?, node_name, allowed_ttl, denied_ttl))
                }
            },
            waiting: Semaphore::new(MAX_WAITING),
            last_complaint: Mutex::default(),
        })
    }

    pub(crate) async fn check(
        &self,
        method: &Method,
        headers: &HeaderMap,
        route: &Route<'_>,
        client: &Client,
    ) -> Result<(), Refusal> {
        let by_certificate = self.issuers.as_ref().map_or(Ok(None), |issuers| issuers.identify(client.chain()));
        let is_certified = matches!(by_certificate, Ok(Some(_)));
        if is_certified {
            client.mark_known();
        }
        let mut verdict = pin!(async {
            let user = self.authenticate(by_certificate, headers).await?;
            let Some(authorizer) = &self.authorizer else { return Ok(()) };
            authorizer.check(&user, method, route, |cause| self.complain("authorize", cause)).await
        });
        // An answer that is at hand needs no place, so a flood of new tokens holds up no client that is already in.
        match verdict.as_mut().now_or_never() {
            Some(verdict) => verdict?,
            None => {
                let place = (!is_certified).then(|| self.waiting.try_acquire()).transpose();
                let _place = place.map_err(|_| Refusal::too_many("requests wait to be reviewed"))?;
                verdict.await?;
            }
        }
        client.mark_known();
        Ok(())
    }

    /// A good credential makes up for a bad one, but a client with only bad ones is not anonymous.
    async fn authenticate(&self, by_certificate: Finding, headers: &HeaderMap) -> Result<User, Refusal> {
        let by_token = match &self.tokens {
            Some(tokens) if !matches!(by_certificate, Ok(Some(_))) => tokens.identify(headers).await,
            _ => Ok(None),
        };
        match (by_certificate, by_token) {
            (Ok(Some(mut user)), _) | (_, Ok(Some(mut user))) => {
                if !user.groups.iter().any(|group| group == AUTHENTICATED) {
                    user.groups.push(AUTHENTICATED.into());
                }
                return Ok(user);
            }
            (Err(cause), _) | (_, Err(cause)) => self.complain("authenticate", &cause),
            _ if self.allows_anonymous => {
                let groups = vec!["system:unauthenticated".into()];
                return Ok(User { name: "system:anonymous".into(), groups, ..User::default() });
            }
            _ => {}
        }
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized"))
    }

    fn complain(&self, step: &str, cause: &str) {
        let mut last = self.last_complaint.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() > COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("cannot {step} a request: {cause}");
        }
    }
}
