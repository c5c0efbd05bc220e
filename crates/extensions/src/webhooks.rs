//! Admission and conversion by calls to other servers.
//!
//! A `hook` is one entry of a configuration, `matching` says whether a write is for it, and `review` is the exchange.
//! `conversion` is a definition's. Both kinds go out through a `caller`. `conditions` checks a configuration's CEL.

mod caller;
mod conditions;
mod conversion;
mod hook;
mod matching;
mod review;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use minke_fields::Struct;
use minke_model::{Attempt, Findings, Json, Kind, Status};
use minke_store::{Derived, Key, Store};
use serde_json::Value;

pub(crate) use self::caller::authorities;
pub use self::conditions::check_conditions;
use self::conversion::Converter;
use self::hook::Hook;
use self::review::Review;
use crate::definition::DEFINITIONS;

/// Of AdmissionReview and of ConversionReview.
pub(crate) const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

const MUTATING: &str = "mutatingwebhookconfigurations.admissionregistration.k8s.io";
const VALIDATING: &str = "validatingwebhookconfigurations.admissionregistration.k8s.io";

/// The built-in kinds whose objects are also served in another version or group.
static TWINS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let all = minke_kinds::built_in();
    let has_twin = |kind: &&Kind| all.iter().filter(|other| other.stored_as == kind.stored_as).count() > 1;
    all.iter().filter(has_twin).cloned().collect()
});

pub struct Webhooks {
    store: Store,
    mutating: Derived<Vec<Hook>>,
    validating: Derived<Vec<Hook>>,
    /// By resource. Each is read at its first use since a definition last changed.
    converters: Derived<Mutex<HashMap<String, Arc<Converter>>>>,
}

impl Webhooks {
    pub fn new(store: Store) -> Self {
        Self { store, mutating: Derived::default(), validating: Derived::default(), converters: Derived::default() }
    }

    /// Calls the mutating webhooks in turn, and says whether they changed the object, which stays in normal form.
    pub async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value, findings: &Findings) -> Result<bool, Status> {
        let hooks = self.mutating.get(&self.store, &[MUTATING], || Hook::all(&self.store, MUTATING));
        if hooks.is_empty() {
            return Ok(false);
        }
        // Boxed, so that a write with no webhook does not carry the state of a call.
        Box::pin(async {
            // How many changes each has seen. One that has missed a later change may ask to be called once more.
            let (mut changes, mut seen) = (0, vec![None; hooks.len()]);
            for is_repeat in [false, true] {
                for (hook, seen) in hooks.iter().zip(&mut seen) {
                    if is_repeat && !(hook.is_reinvoked() && seen.is_some_and(|seen| seen < changes)) {
                        continue;
                    }
                    let Some(review) = Review::of(self, hook, attempt, object, findings).await? else { continue };
                    if let Some(changed) = review.mutate().await?.filter(|changed| changed != object) {
                        (*object, changes) = (changed, changes + 1);
                    }
                    *seen = Some(changes);
                }
            }
            Ok(changes > 0)
        })
        .await
    }

    /// Calls the validating webhooks, all at once. The first refusal is the answer, with the warnings of all.
    pub async fn validate(&self, attempt: &Attempt<'_>, object: &Value, findings: &Findings) -> Result<(), Status> {
        let hooks = self.validating.get(&self.store, &[VALIDATING], || Hook::all(&self.store, VALIDATING));
        if hooks.is_empty() {
            return Ok(());
        }
        Box::pin(async {
            let mut calls = FuturesUnordered::new();
            for hook in hooks.iter() {
                calls.extend(Review::of(self, hook, attempt, object, findings).await?.map(Review::validate));
            }
            let mut verdict = Ok(());
            while let Some(next) = calls.next().await {
                verdict = verdict.and(next);
            }
            verdict
        })
        .await
    }

    /// Brings custom resources to a version, by their definition's strategy. The caller prunes them.
    pub async fn convert(&self, resource: &str, objects: &mut [Value], api_version: &str) -> Result<(), Status> {
        let others: Vec<_> = objects.iter_mut().filter(|object| object["apiVersion"] != api_version).collect();
        if others.is_empty() {
            return Ok(());
        }
        Box::pin(self.converter(resource)?.convert(&self.store, others, api_version)).await
    }

    fn converter(&self, resource: &str) -> Result<Arc<Converter>, Status> {
        let all = self.converters.get(&self.store, &[DEFINITIONS], Mutex::default);
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = all.get(resource) {
            return Ok(known.clone());
        }
        let definition = self.store.get(&Key::new(DEFINITIONS, "", resource)).ok_or_else(Status::no_such_path)?;
        Ok(all.entry(resource.into()).or_insert(Arc::new(Converter::of(&definition.json))).clone())
    }

    /// The kinds that serve the same objects as this one.
    fn equivalents(&self, kind: &Kind) -> Vec<Kind> {
        match kind.schema {
            Some(_) => self.converter(&kind.resource).map(|converter| converter.kinds.clone()).unwrap_or_default(),
            None => TWINS.iter().filter(|twin| twin.stored_as == kind.stored_as).cloned().collect(),
        }
    }

    /// Rewrites an object as an equivalent kind has it. That of a subresource, such as a Scale, is the same in both.
    async fn restate(&self, object: &mut Value, from: &Kind, to: &Kind) -> Result<(), Status> {
        if !is_of(object, from) || from.api_version() == to.api_version() {
            return Ok(());
        }
        if from.schema.is_some() {
            return self.convert(&from.resource, std::slice::from_mut(object), &to.api_version()).await;
        }
        from.rules.to_stored(object);
        to.rules.to_served(object);
        object.put("apiVersion", to.api_version().into());
        Ok(())
    }
}

fn is_of(object: &Value, kind: &Kind) -> bool {
    object["kind"] == *kind.kind && object["apiVersion"] == *kind.api_version()
}

/// Puts a patched object in normal form, with its defaults, as the next webhook expects it.
fn settle(object: &mut Value, kind: &Kind) -> Result<(), String> {
    let is_own = is_of(object, kind);
    if let Some(schema) = kind.schema.as_ref().filter(|_| is_own) {
        crate::prune(schema, object)?;
    } else if let Some(of) = Struct::of(object["apiVersion"].text(), object["kind"].text()) {
        minke_fields::normalize(of, object)?;
    }
    if is_own {
        kind.rules.default(object);
    }
    Ok(())
}
