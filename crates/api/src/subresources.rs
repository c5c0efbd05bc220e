//! The subresources that take an object of another kind, and the kinds that are answered but not stored.
//! Those that take the object itself, such as `status`, are plain updates.

mod binding;
mod eviction;
mod scale;

use minke_model::{Json, Kind, Operation, Status, Verb, time};
use serde_json::Value;

use crate::Result;
use crate::call::Call;
use crate::objects::{Decoder, read_creation};
use crate::reply::{Reply, media_ranges};
use crate::request::Request;

pub(crate) struct Description<'a> {
    /// The group and the version of its kind, if they are not the resource's own.
    pub elsewhere: Option<(&'static str, &'static str)>,
    pub kind: &'a str,
    pub verbs: &'static [Verb],
}

pub(crate) fn describe<'a>(of: &'a Kind, subresource: &str) -> Description<'a> {
    use Verb::*;
    let (elsewhere, kind, verbs): (_, _, &[_]) = match subresource {
        "scale" => (Some(("autoscaling", "v1")), "Scale", &[Get, Patch, Update]),
        "eviction" => (Some(("policy", "v1")), "Eviction", &[Create]),
        "token" => (Some(("authentication.k8s.io", "v1")), "TokenRequest", &[Create]),
        "binding" => (None, "Binding", &[Create]),
        "attach" => (None, "PodAttachOptions", &[Create, Get]),
        "exec" => (None, "PodExecOptions", &[Create, Get]),
        "portforward" => (None, "PodPortForwardOptions", &[Create, Get]),
        "proxy" => {
            let kind = match &*of.kind {
                "Node" => "NodeProxyOptions",
                "Pod" => "PodProxyOptions",
                _ => "ServiceProxyOptions",
            };
            (None, kind, &[Create, Delete, Get, Patch, Update])
        }
        "log" => (None, &*of.kind, &[Get]),
        "finalize" => (None, &*of.kind, &[Update]),
        _ => (None, &*of.kind, &[Get, Patch, Update]),
    };
    Description { elsewhere, kind, verbs }
}

pub(crate) fn serves(call: &Call) -> bool {
    matches!(&*call.target.subresource, "scale" | "eviction" | "token" | "binding") || call.kind.verbs == [Verb::Create]
}

pub(crate) async fn answer(call: &Call<'_>, verb: Verb, request: Request) -> Result<Reply> {
    let decoder = match describe(&call.kind, &call.target.subresource) {
        Description { elsewhere: Some((group, version)), kind, .. } => {
            Decoder::built_in(&format!("{group}/{version}"), kind)
        }
        Description { kind, .. } => Decoder::built_in(&call.kind.api_version(), kind),
    };
    if decoder.kind == "Scale" {
        return scale::answer(call, verb, &decoder, request).await;
    }
    if media_ranges(request.headers()).iter().all(|range| range.parameter("as") == Some("Table")) {
        return Err(Status::new(406, "NotAcceptable", "the answer to this request has no table").of("", ""));
    }
    let (mut object, options, form) = read_creation(call, &decoder, request).await?;
    let attempt = call.attempt(Operation::Create, &Value::Null, &options);
    if decoder.kind == "TokenRequest" {
        // So that a node hears that the account is missing, whatever else admission might say.
        call.stored()?;
    }
    call.admit(&attempt, &mut object).await?;
    let access = &call.server.access;
    match decoder.kind {
        "Binding" => object = binding::bind(call, &object, &options).await?,
        "Eviction" => object = eviction::evict(call, object, &options).await?,
        "TokenRequest" => {
            object.at("metadata").put("creationTimestamp", time::now());
            access.issue_token(&call.stored()?.value(), &mut object, call.findings)?;
        }
        _ => access.review(call.user, &call.target.namespace, &mut object)?,
    }
    Ok(form.value(201, &object))
}

fn created() -> Value {
    let mut status = crate::reply::success();
    status.put("code", 201.into());
    status
}
