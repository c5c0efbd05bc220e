//! A pod's service account tokens, and when each is renewed.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccountTokenProjection;
use minke_lifecycle::Instant;

use crate::context::PodContext;
use crate::objects::ask;
use crate::{Token, Unavailable, clock};

const MIN_AGE: Duration = Duration::from_secs(1);
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const RETRY: Duration = Duration::from_secs(10);
const DEFAULT_LIFETIME_SECONDS: i64 = 3600;

/// By audience and requested lifetime.
type Held = HashMap<(Option<String>, Option<i64>), Entry>;

#[derive(Default)]
pub(crate) struct Tokens(Mutex<Held>);

struct Entry {
    text: String,
    renew_at: Instant,
    expires_at: Instant,
}

impl Entry {
    /// It is renewed at four fifths of its life.
    fn of(Token { text, lifetime }: Token) -> Self {
        let (now, age) = (clock::boot(), (lifetime.min(MAX_AGE * 2) * 4 / 5).clamp(MIN_AGE, MAX_AGE));
        Self { text, renew_at: now + age, expires_at: now + lifetime }
    }

    /// One that an earlier process put in a volume, at some time since the boot.
    fn left_in(file: &Path, request: &ServiceAccountTokenProjection) -> Option<Self> {
        let (text, now) = (std::fs::read_to_string(file).ok()?, clock::boot());
        let lifetime =
            Duration::from_secs(request.expiration_seconds.unwrap_or(DEFAULT_LIFETIME_SECONDS).unsigned_abs());
        Some(Self { text, renew_at: now + RETRY, expires_at: now + lifetime })
    }
}

impl Tokens {
    /// Only the first is waited for. If there is none to be had, one that `file` already holds serves on.
    pub(super) async fn get(
        &self,
        context: &PodContext,
        request: &ServiceAccountTokenProjection,
        file: &Path,
    ) -> Result<Option<String>, Unavailable> {
        let key = (request.audience.clone(), request.expiration_seconds);
        if let Some(held) = self.lock().get(&key) {
            return Ok(Some(held.text.clone()));
        }
        let entry = match ask(context.node.objects.token(&context.pod, request)).await {
            Ok(None) => return Ok(None),
            Ok(Some(token)) => Entry::of(token),
            Err(error) => Entry::left_in(file, request).ok_or(error)?,
        };
        let text = entry.text.clone();
        self.lock().insert(key, entry);
        Ok(Some(text))
    }

    /// Renews those that are due. One that cannot be serves on, and is an error once it has expired.
    pub(crate) async fn renew(&self, context: &PodContext) -> Result<(), String> {
        let (now, mut result) = (clock::boot(), Ok(()));
        let due =
            Vec::from_iter(self.lock().iter().filter(|(_, held)| held.renew_at <= now).map(|(key, _)| key.clone()));
        for key in due {
            let (audience, expiration_seconds) = key.clone();
            let request = ServiceAccountTokenProjection { audience, expiration_seconds, path: String::new() };
            let issued = ask(context.node.objects.token(&context.pod, &request)).await;
            let mut all = self.lock();
            let Some(held) = all.get_mut(&key) else { continue };
            held.renew_at = clock::boot() + RETRY;
            match issued {
                Ok(Some(token)) => *held = Entry::of(token),
                Err(error) if held.expires_at <= clock::boot() => {
                    result = Err(format!("failed to fetch token: {error}"))
                }
                _ => {}
            }
        }
        result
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
