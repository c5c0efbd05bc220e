//! Any kind's count of replicas, as a Scale.

use minke_model::{Column, Json, Kind, LabelSelector, Operation, Rules, Scale, Status, Verb, time};
use serde_json::{Value, json};

use crate::Result;
use crate::call::Call;
use crate::objects::{Decoder, Edit, Write, check_preconditions, check_version, served_value};
use crate::reply::{Form, Reply};
use crate::request::Request;

pub(super) async fn answer(call: &Call<'_>, verb: Verb, decoder: &Decoder<'_>, request: Request) -> Result<Reply> {
    let (server, kind) = (call.server, &call.kind);
    let paths = kind.scale.as_ref().ok_or_else(Status::no_such_path)?;
    if verb == Verb::Get {
        let form = Form::negotiate(request.headers(), &call.query)?;
        let object = served_value(server, kind, &*call.stored()?).await?;
        if find(&object, &paths.wanted).is_null() {
            return Err(Status::internal(format_args!("the spec replicas field {:?} does not exist", paths.wanted)));
        }
        return Ok(shown(form, &scale_of(&object, paths)));
    }

    let edit = Edit::read(call, decoder, request).await?;
    loop {
        let stored = call.stored()?;
        let old = served_value(server, kind, &stored).await?;
        let old_scale = scale_of(&old, paths);
        // A Scale has no managers of its own, so any conflict is found in its object.
        let base = if edit.is_apply() { &Value::Null } else { &old_scale };
        let mut scale = edit.make(call, decoder, &call.writer(decoder, &edit.options), base)?;
        check_preconditions(kind, &old, &json!({"uid": scale["metadata"]["uid"]}))?;
        check_version(call, &scale, &stored)?;
        let attempt = call.attempt(Operation::Update, &old_scale, &edit.options);
        call.mutate(&attempt, &mut scale).await?;
        call.findings.at(&scale).field("spec").field("replicas").within(0..=i64::MAX);
        let faults = call.findings.take_faults();
        if !faults.is_empty() {
            return Err(Status::invalid_as("autoscaling", "Scale", old.name(), &faults));
        }
        call.approve(&attempt, &scale).await?;

        let object = scaled(call, &edit, &old, &paths.wanted, scale["spec"]["replicas"].as_i64().unwrap_or(0))?;
        if let Some(json) =
            (Write { call, options: &edit.options, stored: Some(&stored), old: &old }).finish(object).await?
        {
            let object = serde_json::from_slice(&json).map_err(Status::internal)?;
            return Ok(shown(edit.form, &scale_of(&object, paths)));
        }
    }
}

/// The object with that many replicas, which now belong to the writer.
fn scaled(call: &Call, edit: &Edit, old: &Value, path: &str, replicas: i64) -> Result<Value> {
    let with_replicas = |mut object: Value| {
        *steps(path).fold(&mut object, Json::at) = replicas.into();
        object
    };
    let (decoder, options) = (Decoder::of(&call.kind), &edit.options);
    if edit.is_apply() {
        let config = with_replicas(json!({"apiVersion": decoder.api_version, "kind": decoder.kind}));
        return minke_merge::apply(&call.writer(&decoder, options), old, &config, options.is_forced);
    }
    let mut object = with_replicas(old.clone());
    if object != *old {
        minke_merge::record_scale(&options.manager, &decoder.api_version, path, &mut object);
    }
    Ok(object)
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

fn find<'a>(object: &'a Value, path: &str) -> &'a Value {
    if path.is_empty() { &Value::Null } else { steps(path).fold(object, |value, step| &value[step]) }
}

fn scale_of(object: &Value, paths: &Scale) -> Value {
    let actual = find(object, &paths.actual).as_i64().unwrap_or(0);
    let mut scale =
        json!({"kind": "Scale", "apiVersion": "autoscaling/v1", "spec": {}, "status": {"replicas": actual}});
    for name in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
        scale.at("metadata").put(name, object["metadata"][name].clone());
    }
    scale.at("spec").put("replicas", find(object, &paths.wanted).as_i64().filter(|count| *count != 0).into());
    let selector = match find(object, &paths.selector) {
        Value::String(text) => text.clone(),
        labels if labels.entries().all(|(_, value)| value.is_string()) => LabelSelector::of_labels(labels).to_string(),
        selector => LabelSelector::of(selector).to_string(),
    };
    scale.at("status").put("selector", Some(selector).filter(|text| !text.is_empty()).into());
    scale
}

fn shown(form: Form, scale: &Value) -> Reply {
    form.object(200, &Kind::new("autoscaling/v1", "Scale", "scales", Columns), scale.to_string().into())
}

struct Columns;

impl Rules for Columns {
    fn columns(&self) -> Vec<Column> {
        let all = [("Name", "string"), ("Desired", "integer"), ("Available", "integer"), ("Age", "string")];
        all.map(|(name, kind)| Column::new(name, kind)).into()
    }

    fn cells(&self, scale: &Value) -> Vec<Value> {
        let count = |part: &str| scale[part]["replicas"].as_i64().unwrap_or(0).into();
        vec![
            scale.name().into(),
            count("spec"),
            count("status"),
            time::age(&scale["metadata"]["creationTimestamp"]).into(),
        ]
    }
}
