//! Update, patch and apply.

use minke_access::Question;
use minke_model::{Fault, FaultKind, Json, Status};
use minke_store::Object;
use serde_json::Value;

use super::convert::served_value;
use super::create::insert;
use super::decode::Decoder;
use super::edit::Edit;
use super::write::Write;
use crate::Result;
use crate::call::Call;
use crate::reply::Reply;
use crate::request::Request;

pub(crate) async fn update(call: &Call<'_>, request: Request) -> Result<Reply> {
    let (kind, decoder) = (&call.kind, Decoder::of(&call.kind));
    let edit = Edit::read(call, &decoder, request).await?;
    let writer = call.writer(&decoder, &edit.options);
    loop {
        let stored = call.stored().ok();
        let old = match &stored {
            Some(stored) => served_value(call.server, kind, stored).await?,
            None => check_creatable(call, &edit).map(|()| Value::Null)?,
        };
        let mut object = edit.make(call, &decoder, &writer, &old)?;
        kind.rules.default(&mut object);
        if !edit.is_apply() {
            minke_merge::record_update(&writer, &old, &mut object);
        }
        if edit.replacement().is_some() || stored.is_none() {
            check_uid(call, object.uid(), old.uid())?;
        }
        let Some(stored) = stored else {
            match insert(call, &edit.options, object).await? {
                Ok(json) => return Ok(edit.form.object(201, kind, json)),
                Err(_) => continue,
            }
        };
        if edit.replacement().is_some() && kind.rules.needs_version_to_update() {
            require_version(call, &object)?;
        }
        check_version(call, &object, &stored)?;
        let write = Write { call, options: &edit.options, stored: Some(&stored), old: &old };
        write.mutate(&mut object).await?;
        if let Some(json) = write.finish(object).await? {
            return Ok(edit.form.object(200, kind, json));
        }
    }
}

fn check_creatable(call: &Call, edit: &Edit) -> Result<()> {
    let Call { kind, target, .. } = call;
    let creates = edit.is_apply() || edit.replacement().is_some() && kind.rules.is_created_by_update();
    if !creates || !target.subresource.is_empty() {
        return Err(call.not_found());
    }
    // A Namespace counts as being in itself.
    let namespace = if kind.resource == "namespaces" { &target.name } else { &target.namespace };
    let (group, version, resource, name) = (&kind.group, &kind.version, &kind.plural, &target.name);
    let question = Question { verb: "create", group, version, resource, namespace, name, ..Question::default() };
    call.server.access.authorize(call.user, &question)
}

fn check_uid(call: &Call, wanted: &str, actual: &str) -> Result<()> {
    if wanted.is_empty() || wanted == actual {
        return Ok(());
    }
    let cause = format!("Precondition failed: UID in precondition: {wanted}, UID in object meta: {actual}");
    Err(Status::conflict(&call.kind.resource, &call.target.name, cause))
}

fn require_version(call: &Call, object: &Value) -> Result<()> {
    if !matches!(object["metadata"]["resourceVersion"].text(), "" | "0") {
        return Ok(());
    }
    let (path, detail) = ("metadata.resourceVersion".into(), "0: must be specified for an update".into());
    let fault = Fault { path, kind: FaultKind::Invalid, detail };
    Err(Status::invalid_as(&call.kind.group, &call.kind.plural, &call.target.name, &[fault]))
}

/// An object that names a version may replace only that one.
pub(crate) fn check_version(call: &Call, object: &Value, stored: &Object) -> Result<()> {
    let version = object["metadata"]["resourceVersion"].as_str().unwrap_or("0");
    let unreadable = |_| Status::new(500, "", format_args!("metadata.resourceVersion: {version:?} is not a number"));
    if [0, stored.version].contains(&version.parse().map_err(unreadable)?) {
        return Ok(());
    }
    let cause = "the object has been modified; please apply your changes to the latest version and try again";
    Err(Status::conflict(&call.kind.resource, &call.target.name, cause))
}
