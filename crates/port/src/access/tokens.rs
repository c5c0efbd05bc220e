//! Users who show a bearer token.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use k8s_openapi::api::authentication::v1::{TokenReviewSpec, TokenReviewStatus};

use super::reviews::Reviews;
use super::{Finding, User};
use crate::Reviewer;

pub(super) struct Tokens {
    reviewer: Arc<dyn Reviewer>,
    reviews: Reviews<User>,
}

impl Tokens {
    pub(super) fn new(reviewer: Arc<dyn Reviewer>, ttl: Duration) -> Self {
        Self { reviewer, reviews: Reviews::new(ttl, ttl) }
    }

    pub(super) async fn identify(&self, headers: &HeaderMap) -> Finding {
        let Some(token) = bearer_token(headers) else { return Ok(None) };
        let review = async {
            let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
            self.reviewer.review_token(spec).await.map(user_of)
        };
        match self.reviews.answer(token.as_bytes(), review).await {
            Ok(Some(user)) => Ok(Some(user)),
            Ok(None) => Err("the API server does not accept its bearer token".into()),
            Err(cause) => Err(format!("the TokenReview failed: {cause}")),
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let mut words = headers.get(AUTHORIZATION)?.to_str().ok()?.split(' ');
    let (scheme, token) = (words.next()?, words.next()?);
    (scheme.eq_ignore_ascii_case("bearer") && !token.is_empty()).then_some(token)
}

fn user_of(status: TokenReviewStatus) -> Option<User> {
    let user = status.user.filter(|_| status.authenticated == Some(true))?;
    Some(User { name: user.username?, uid: user.uid, groups: user.groups.unwrap_or_default(), extra: user.extra })
}
