//! A pod's service account tokens, and when each is renewed.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccountTokenProjection;
use minke_lifecycle::Instant;

use crate::Unavailable;
use crate::clock;
use crate::context::PodContext;
use crate::objects::ask;

const MIN_AGE: Duration = Duration::from_secs(1);
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const RETRY: Duration = Duration::from_secs(10);

/// By audience and requested lifetime.
type Held = HashMap<(Option<String>, Option<i64>), Entry>;

#[derive(Default)]
pub(crate) struct Tokens(Mutex<Held>);

#[derive(Clone)]
struct Entry {
    text: String,
    renew_at: Instant,
    expires_at: Instant,
}

impl Tokens {
    /// A token is renewed at four fifths of its life. One that cannot be serves on while it is valid.
    pub(super) async fn get(
        &self,
        context: &PodContext,
        request: &ServiceAccountTokenProjection,
    ) -> Result<Option<String>, Unavailable> {
        let key = (request.audience.clone(), request.expiration_seconds);
        let held = self.lock().get(&key).cloned();
        if let Some(held) = held.as_ref().filter(|held| clock::boot() < held.renew_at) {
            return Ok(Some(held.text.clone()));
        }
        let issued = ask(context.node.objects.token(&context.pod, request)).await;
        let now = clock::boot();
        let entry = match (issued, held) {
            (Ok(None), _) => return Ok(None),
            (Ok(Some(token)), _) => Entry {
                renew_at: now + (token.lifetime.min(MAX_AGE * 2) * 4 / 5).clamp(MIN_AGE, MAX_AGE),
                expires_at: now + token.lifetime,
                text: token.text,
            },
            (Err(_), Some(held)) if now < held.expires_at => Entry { renew_at: now + RETRY, ..held },
            (Err(error), _) => {
                self.lock().remove(&key);
                return Err(error);
            }
        };
        self.lock().insert(key, entry.clone());
        Ok(Some(entry.text))
    }

    pub(crate) fn next_renewal(&self) -> Option<Instant> {
        self.lock().values().map(|entry| entry.renew_at).min()
    }

    pub(super) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
