//! Converts custom resources between the versions of their definition.

use std::time::Duration;

use bytes::Bytes;
use minke_model::{Findings, Json, Kind, Status};
use minke_store::Store;
use serde_json::{Value, json};

use super::caller::{Caller, Exchange};
use crate::outline::Outline;

const TIMEOUT: Duration = Duration::from_secs(30);
/// In an answer, for each object: twice what the store takes.
const MAX_OBJECT_BYTES: usize = 2 * minke_store::MAX_OBJECT_BYTES;

pub(super) struct Converter {
    pub kinds: Vec<Kind>,
    /// With the versions of the review that it knows. None if only `apiVersion` changes.
    webhook: Option<(Caller, Value)>,
}

impl Converter {
    pub(super) fn of(definition: &Bytes) -> Self {
        let mut webhook = Outline::read(definition).spec.conversion.remove("webhook");
        let versions = webhook.remove("conversionReviewVersions");
        let webhook = versions.is_array().then(|| (Caller::new(webhook.remove("clientConfig")), versions));
        Self { kinds: crate::kinds_of(definition), webhook }
    }

    pub(super) async fn convert(
        &self,
        store: &Store,
        objects: Vec<&mut Value>,
        api_version: &str,
    ) -> Result<(), Status> {
        let Some((caller, versions)) = &self.webhook else {
            objects.into_iter().for_each(|object| object.put("apiVersion", api_version.into()));
            return Ok(());
        };
        let from = objects.first().map(|it| format!("{}, Kind={}", it["apiVersion"].text(), it["kind"].text()));
        let from = from.unwrap_or_default();
        let fail = |cause: String| {
            Status::new(500, "", format_args!("{} for {from} failed: {cause}", Status::CONVERSION_FAILED))
        };

        let request = json!({"uid": minke_model::uid(), "desiredAPIVersion": api_version, "objects": objects});
        let exchange = Exchange {
            group: "apiextensions.k8s.io",
            kind: "ConversionReview",
            versions,
            request: &request,
            timeout: TIMEOUT,
            max_answer_bytes: MAX_OBJECT_BYTES.saturating_mul(objects.len()),
        };
        let (mut response, _) = caller.call(store, exchange).await.map_err(fail)?;
        if response["result"]["status"] != "Success" {
            return Err(fail(response["result"]["message"].as_str().unwrap_or("its result is not Success").into()));
        }
        let converted = response.items_mut("convertedObjects");
        if converted.len() != objects.len() {
            return Err(fail(format!("it returned {} objects for {}", converted.len(), objects.len())));
        }
        for (object, converted) in objects.into_iter().zip(converted) {
            *object = accept(object, converted.take(), api_version).map_err(fail)?;
        }
        Ok(())
    }
}

/// Of the metadata, a conversion may change only the labels and the annotations.
fn accept(original: &Value, mut converted: Value, api_version: &str) -> Result<Value, String> {
    if converted["apiVersion"] != api_version || converted["kind"] != original["kind"] {
        return Err(format!("it returned an object that is not a {} of {api_version}", original["kind"].text()));
    }
    if [Value::name, Value::namespace, Value::uid].iter().any(|part| part(&converted) != part(original)) {
        return Err(format!("it changed the name, the namespace or the uid of {:?}", original.name()));
    }
    let mut theirs = converted.remove("metadata");
    minke_fields::normalize(minke_fields::Struct::ObjectMeta, &mut theirs)?;
    let mut metadata = original["metadata"].clone();
    ["labels", "annotations"].iter().for_each(|field| metadata.put(field, theirs.remove(field)));

    let findings = Findings::default();
    let at = findings.at(&metadata);
    minke_kinds::labels(&at.field("labels"));
    minke_kinds::annotations(&at.field("annotations"));
    if let Some(fault) = findings.take_faults().first() {
        return Err(format!("it returned bad metadata: {fault}"));
    }
    converted.put("metadata", metadata);
    Ok(converted)
}
