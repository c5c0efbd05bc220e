//! Create.

use bytes::Bytes;
use minke_model::{Json, Status, generated_name};
use serde_json::Value;

use super::decode::{Decoder, place};
use super::write::Write;
use crate::Result;
use crate::call::Call;
use crate::reply::{Form, Reply};
use crate::request::{Body, Request, WriteOptions};

/// Names are drawn from 14 million.
const NAMES_TO_TRY: usize = 8;

/// The object of a POST, and how it is to be written and answered.
pub(crate) async fn read_creation(
    call: &Call<'_>,
    decoder: &Decoder<'_>,
    request: Request,
) -> Result<(Value, WriteOptions, Form)> {
    let (form, body) = (Form::negotiate(request.headers(), &call.query)?, Body::read(request).await?);
    let options = WriteOptions::read("CreateOptions", &call.query, &call.agent, false)?;
    let mut object = decoder.decode(body.object()?, options.strictness, call.findings)?;
    // A Binding and an Eviction have to name their pod.
    if object.name().is_empty() && call.target.subresource == "token" {
        object.at("metadata").put("name", call.target.name.as_str().into());
    }
    place(&mut object, &call.target)?;
    Ok((object, options, form))
}

pub(crate) async fn create(call: &Call<'_>, request: Request) -> Result<Reply> {
    let decoder = Decoder::of(&call.kind);
    let (mut object, options, form) = read_creation(call, &decoder, request).await?;
    if !matches!(object["metadata"]["resourceVersion"].text(), "" | "0") {
        return Err(Status::new(500, "", "resourceVersion should not be set on objects to be created"));
    }
    call.kind.rules.default(&mut object);
    minke_merge::record_update(&call.writer(&decoder, &options), &Value::Null, &mut object);
    let created = insert(call, &options, object).await?;
    created
        .map(|json| form.object(201, &call.kind, json))
        .map_err(|name| Status::already_exists(&call.kind.resource, &name))
}

/// The inner error is the name, which is taken.
pub(super) async fn insert(
    call: &Call<'_>,
    options: &WriteOptions,
    mut object: Value,
) -> Result<Result<Bytes, String>> {
    let write = Write { call, options, stored: None, old: &Value::Null };
    write.check_definition(&object)?;
    write.mutate(&mut object).await?;

    let prefix = object["metadata"]["generateName"].text().to_owned();
    if object.name().is_empty() && !prefix.is_empty() {
        for _ in 0..NAMES_TO_TRY {
            object.at("metadata").put("name", generated_name(&prefix).into());
            if let Some(json) = write.finish(object.clone()).await? {
                return Ok(Ok(json));
            }
        }
    }
    let name = object.name().into();
    Ok(write.finish(object).await?.ok_or(name))
}
