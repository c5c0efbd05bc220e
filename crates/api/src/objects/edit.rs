//! What an update or a patch asks for. It is kept, to be made again if the object changes meanwhile.

use http::Method;
use minke_merge::Writer;
use minke_model::{Fault, FaultKind, Status};
use serde_json::Value;

use super::decode::{Decoder, place};
use crate::Result;
use crate::call::Call;
use crate::reply::Form;
use crate::request::{Body, Document, Request, WriteOptions};

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";

pub(crate) struct Edit {
    pub form: Form,
    pub options: WriteOptions,
    change: Change,
}

enum Change {
    Replace(Value),
    Json(Document),
    Merge(Document),
    Strategic(Document),
    Apply(Document),
}

impl Edit {
    pub(crate) async fn read(call: &Call<'_>, decoder: &Decoder<'_>, request: Request) -> Result<Self> {
        let (form, is_patch) = (Form::negotiate(request.headers(), &call.query)?, request.method() == Method::PATCH);
        let body = Body::read(request).await?;
        let kind = if is_patch { "PatchOptions" } else { "UpdateOptions" };
        let options = WriteOptions::read(kind, &call.query, &call.agent, is_patch && body.media_type == APPLY_PATCH)?;
        let is_custom = call.kind.schema.is_some();
        let change = match body.media_type.as_str() {
            _ if !is_patch => {
                let mut object = decoder.decode(body.object()?, options.strictness, call.findings)?;
                place(&mut object, &call.target)?;
                Change::Replace(object)
            }
            JSON_PATCH => Change::Json(body.json()?),
            MERGE_PATCH => Change::Merge(body.json()?.into_object()?),
            STRATEGIC_PATCH if !is_custom => Change::Strategic(body.json()?.into_object()?),
            APPLY_PATCH => Change::Apply(body.yaml()?.into_object()?),
            _ => {
                let strategic = if is_custom { String::new() } else { format!("{STRATEGIC_PATCH}, ") };
                return Err(Body::unsupported(&format!("{JSON_PATCH}, {MERGE_PATCH}, {strategic}{APPLY_PATCH}")));
            }
        };
        Ok(Self { form, options, change })
    }

    pub(crate) fn is_apply(&self) -> bool {
        matches!(self.change, Change::Apply(_))
    }

    /// The whole object, if the client sent one.
    pub(crate) fn replacement(&self) -> Option<&Value> {
        if let Change::Replace(object) = &self.change { Some(object) } else { None }
    }

    /// `old` is null if there is no object yet. Only an apply sets the managed fields here.
    pub(crate) fn make(&self, call: &Call, decoder: &Decoder, writer: &Writer, old: &Value) -> Result<Value> {
        let patched = |patch: &Document, apply: &dyn Fn(&mut Value) -> Result<()>| {
            let mut value = old.clone();
            apply(&mut value)?;
            let document = Document { value, duplicates: patch.duplicates.clone() };
            decoder.check(document, self.options.strictness, call.findings).map_err(|cause| {
                Status::invalid_as(
                    "",
                    "",
                    "",
                    &[Fault { path: "patch".into(), kind: FaultKind::Invalid, detail: cause }],
                )
            })
        };
        let mut object = match &self.change {
            Change::Replace(object) => object.clone(),
            Change::Json(patch) => patched(patch, &|object| minke_merge::json_patch(object, &patch.value))?,
            Change::Merge(patch) => patched(patch, &|object| {
                minke_merge::merge_patch(object, &patch.value);
                Ok(())
            })?,
            Change::Strategic(patch) => {
                patched(patch, &|object| minke_merge::strategic_patch(decoder.layout(), object, &patch.value))?
            }
            Change::Apply(config) => {
                let value = minke_merge::apply(writer, old, &config.value, self.options.is_forced)?;
                let document = Document { value, duplicates: config.duplicates.clone() };
                decoder.decode(document, self.options.strictness, call.findings)?
            }
        };
        place(&mut object, &call.target)?;
        Ok(object)
    }
}
