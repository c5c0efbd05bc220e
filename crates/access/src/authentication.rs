//! Finds a request's credentials, and the user whom they show.

use std::borrow::Cow;

use base64::prelude::*;
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, HeaderValue};
use minke_model::{Status, User};
use rustls::pki_types::{CertificateDer, UnixTime};

use crate::{Access, impersonation, tokens};

pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";
/// A browser cannot set a WebSocket's headers, so it offers its token as a subprotocol.
const TOKEN_PROTOCOL: &str = "base64url.bearer.authorization.k8s.io.";

impl Access {
    /// A good credential makes up for a bad one, but a client with only bad ones is not anonymous.
    pub fn authenticate(&self, chain: &[CertificateDer], headers: &HeaderMap) -> Result<User, Status> {
        self.authenticate_at(chain, headers, UnixTime::now())
    }

    /// The same, at another time.
    pub fn authenticate_at(
        &self,
        chain: &[CertificateDer],
        headers: &HeaderMap,
        now: UnixTime,
    ) -> Result<User, Status> {
        let mut tokens = bearer_tokens(headers).peekable();
        if chain.is_empty() && tokens.peek().is_none() {
            return Ok(User { name: ANONYMOUS.into(), groups: vec![UNAUTHENTICATED.into()], ..User::default() });
        }
        let by_token = || tokens.find_map(|token| Some(self.user_of_token(&token, &[tokens::ISSUER], now).ok()?.0));
        let user = self.user_of_chain(chain, now).or_else(by_token);
        user.map(with_implied_group).ok_or_else(|| Status::new(401, "Unauthorized", "Unauthorized"))
    }
}

/// Adds the group of all who are authenticated, or of all who are not, unless the user already has a place.
pub(crate) fn with_implied_group(mut user: User) -> User {
    let group = if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
    if !user.is_in(group) && !user.is_in(UNAUTHENTICATED) {
        user.groups.push(group.into());
    }
    user
}

/// At most two: the header's, and a WebSocket's.
fn bearer_tokens(headers: &HeaderMap) -> impl Iterator<Item = Cow<'_, str>> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let in_header = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.into());
    let in_protocol = protocols(headers).find_map(|protocol| protocol.strip_prefix(TOKEN_PROTOCOL)).map(|encoded| {
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap_or_default()).unwrap_or_default().into()
    });
    in_header.into_iter().chain(in_protocol)
}

fn protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// For a request that is passed on to a node or a pod, which must not learn the caller's token.
pub fn remove_credentials(headers: &mut HeaderMap) {
    headers.remove(AUTHORIZATION);
    let names: Vec<_> =
        headers.keys().filter(|name| name.as_str().starts_with(impersonation::PREFIX)).cloned().collect();
    for name in names {
        headers.remove(name);
    }
    if protocols(headers).any(|protocol| protocol.starts_with(TOKEN_PROTOCOL)) {
        let others: Vec<_> = protocols(headers).filter(|protocol| !protocol.starts_with(TOKEN_PROTOCOL)).collect();
        match HeaderValue::try_from(others.join(", ")).ok().filter(|others| !others.is_empty()) {
            Some(others) => headers.insert(SEC_WEBSOCKET_PROTOCOL, others),
            None => headers.remove(SEC_WEBSOCKET_PROTOCOL),
        };
    }
}
