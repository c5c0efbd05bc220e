//! One AdmissionReview, from the request to what its answer means.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minke_model::{Attempt, Findings, Json, Kind, Status};
use serde_json::{Value, json};

use super::caller::Exchange;
use super::hook::Hook;
use super::{Webhooks, is_of, matching, settle};

/// Room for a patch that replaces the largest object, in base64.
const MAX_ANSWER_BYTES: usize = 8 << 20;

pub(super) struct Review<'a> {
    webhooks: &'a Webhooks,
    hook: &'a Hook,
    attempt: &'a Attempt<'a>,
    findings: &'a Findings,
    /// As which the webhook sees the write.
    kind: Cow<'a, Kind>,
    request: Value,
}

impl<'a> Review<'a> {
    /// None if the write is not for this webhook.
    pub(super) async fn of(
        webhooks: &'a Webhooks,
        hook: &'a Hook,
        attempt: &'a Attempt<'a>,
        object: &Value,
        findings: &'a Findings,
    ) -> Result<Option<Self>, Status> {
        let Some(kind) = matching::by_rules(webhooks, hook, attempt) else { return Ok(None) };
        if !matching::by_labels(&webhooks.store, hook, attempt, object)? {
            return Ok(None);
        }
        let mut request = request(attempt, &kind, object);
        for field in ["object", "oldObject"] {
            webhooks.restate(request.at(field), attempt.kind, &kind).await?;
        }
        if !matching::by_conditions(hook, attempt, &request, findings)? {
            return Ok(None);
        }
        if attempt.is_dry_run && !matches!(hook.config["sideEffects"].text(), "None" | "NoneOnDryRun") {
            return Err(Status::bad_request(format!("admission webhook {:?} does not support dry run", hook.name())));
        }
        Ok(Some(Self { webhooks, hook, attempt, findings, kind, request }))
    }

    pub(super) async fn validate(self) -> Result<(), Status> {
        self.call(false).await.map(drop)
    }

    /// The object with the webhook's patch, if it has sent one.
    pub(super) async fn mutate(mut self) -> Result<Option<Value>, Status> {
        let patch = self.call(true).await?;
        if patch.items().is_empty() {
            return Ok(None);
        }
        let name = self.hook.name();
        let refuse = |cause: &str| Status::internal(format_args!("the patch of admission webhook {name:?} {cause}"));
        let mut object = self.request.remove("object");
        if object.is_null() {
            return Err(refuse("is for an operation that has no object"));
        }
        let identity = |object: &Value| [object["apiVersion"].clone(), object["kind"].clone()];
        let before = identity(&object);
        minke_merge::json_patch(&mut object, &patch).map_err(|cause| refuse(&format!("does not fit: {cause}")))?;
        if identity(&object) != before {
            return Err(refuse("changes the object's kind or version"));
        }
        let malformed = |cause| refuse(&format!("makes the object malformed: {cause}"));
        if let Cow::Owned(equivalent) = &self.kind {
            settle(&mut object, equivalent).map_err(malformed)?;
            self.webhooks.restate(&mut object, equivalent, self.attempt.kind).await?;
        }
        settle(&mut object, self.attempt.kind).map_err(malformed)?;
        Ok(Some(object))
    }

    /// Returns the patch, or null.
    async fn call(&self, may_patch: bool) -> Result<Value, Status> {
        let name = self.hook.name();
        let (response, patch) = match self.exchange(may_patch).await {
            Ok(answer) => answer,
            Err(cause) if self.hook.may_fail() => {
                tracing::warn!("going on without webhook {name:?}: {cause}");
                return Ok(Value::Null);
            }
            Err(cause) => return Err(Status::internal(format_args!("{} {name:?}: {cause}", Status::WEBHOOK_FAILED))),
        };
        response["warnings"].texts().filter(|text| !text.is_empty()).for_each(|text| self.findings.warn(text));
        if response["allowed"] == true { Ok(patch) } else { Err(refusal(name, &response["status"])) }
    }

    async fn exchange(&self, may_patch: bool) -> Result<(Value, Value), String> {
        let exchange = Exchange {
            group: "admission.k8s.io",
            kind: "AdmissionReview",
            versions: &self.hook.config["admissionReviewVersions"],
            request: &self.request,
            timeout: self.hook.timeout(),
            max_answer_bytes: MAX_ANSWER_BYTES,
        };
        let (response, is_v1) = self.hook.caller.call(&self.webhooks.store, exchange).await?;
        let (patch, patch_type) = (response["patch"].text(), response["patchType"].text());
        if is_v1 && !may_patch && !(patch.is_empty() && patch_type.is_empty()) {
            return Err("a validating webhook may not return a patch".into());
        }
        if is_v1 && patch_type != if patch.is_empty() { "" } else { "JSONPatch" } {
            return Err("a patch must come with the patchType JSONPatch, and that with a patch".into());
        }
        if patch.is_empty() || !may_patch || response["allowed"] != true {
            return Ok((response, Value::Null));
        }
        let patch = BASE64_STANDARD.decode(patch).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok());
        let patch = patch.filter(|patch| patch.is_array() || patch.is_null());
        Ok((response, patch.ok_or("its patch is not a JSON list in base64")?))
    }
}

fn request(attempt: &Attempt, seen_as: &Kind, object: &Value) -> Value {
    let kind = |kind: &Kind| {
        if object.is_null() || is_of(object, attempt.kind) {
            return json!({"group": kind.group, "version": kind.version, "kind": kind.kind});
        }
        let api_version = object["apiVersion"].text();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        json!({"group": group, "version": version, "kind": object["kind"]})
    };
    let resource = |kind: &Kind| json!({"group": kind.group, "version": kind.version, "resource": kind.plural});
    let mut request = json!({
        "uid": minke_model::uid(),
        "kind": kind(seen_as), "resource": resource(seen_as),
        "requestKind": kind(attempt.kind), "requestResource": resource(attempt.kind),
        "operation": matching::operation_name(attempt.operation), "userInfo": attempt.user.to_json(),
        "object": object, "oldObject": attempt.old, "dryRun": attempt.is_dry_run, "options": attempt.options,
    });
    let namespace = if attempt.kind.resource == "namespaces" { attempt.name } else { attempt.namespace };
    for (field, text) in [
        ("name", attempt.name),
        ("namespace", namespace),
        ("subResource", attempt.subresource),
        ("requestSubResource", attempt.subresource),
    ] {
        request.put(field, Some(text).filter(|text| !text.is_empty()).into());
    }
    request
}

fn refusal(name: &str, status: &Value) -> Status {
    let why = [&status["message"], &status["reason"]].map(Value::text).into_iter().find(|text| !text.is_empty());
    let why = why.map_or(" without explanation".into(), |why| format!(": {why}"));
    let message = format!("admission webhook {name:?} denied the request{why}");
    let code = status["code"].as_u64().filter(|code| (400..600).contains(code)).map_or(400, |code| code as u16);
    let details = status.get("details").filter(|details| details.is_object()).cloned().unwrap_or_default();
    Status { details: details.into(), ..Status::new(code, status["reason"].text(), message) }
}
