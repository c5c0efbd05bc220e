//! APIServices.

use minke_model::{At, Json, Write, formats, time};
use serde_json::{Value, json};

use crate::checks::{self, Checks, PORTS};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

pub(crate) static RULES: Declared = Declared {
    default: |api| edits::visit(api, "spec.service", &mut |service| _ = service.or_set("port", 443)),
    prepare,
    validate,
    name_format: checks::path_segment,
    needs_version_to_update: true,
    columns: &[
        NAME,
        column("Service", |api| match &api["spec"]["service"] {
            Value::Null => "Local".into(),
            service => format!("{}/{}", service["namespace"].text(), service["name"].text()).into(),
        }),
        column("Available", |api| {
            let available = api.condition("Available");
            match (available["status"].as_str().unwrap_or("Unknown"), available["reason"].text()) {
                (status @ "True", _) | (status, "") => status.into(),
                (status, reason) => format!("{status} ({reason})").into(),
            }
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

fn prepare(api: &mut Value, write: Write) {
    edits::status_alone(api, write);
    let is_local = api["spec"]["service"].is_null();
    if is_local && write.old.is_none_or(|old| !old["spec"]["service"].is_null()) {
        let available = json!({
            "type": "Available", "status": "True", "lastTransitionTime": time::now(),
            "reason": "Local", "message": "Local APIServices are always available",
        });
        api.put("status", json!({"conditions": [available]}));
    } else if !is_local && write.old.is_some_and(|old| old["spec"]["service"].is_null()) {
        api.put("status", json!({}));
    }
}

fn validate(api: &At, write: Write) {
    if write.subresource == "status" {
        let conditions = api.field("status").each("conditions");
        return conditions.for_each(|condition| condition.field("status").one_of(&["True", "False", "Unknown"]));
    }
    let spec = api.field("spec");
    let name = format!("{}.{}", spec["version"].text(), spec["group"].text());
    api.below("metadata.name").check(api.name() == name, format_args!("must be the version and the group: {name:?}"));
    if spec["version"] != "v1" || !spec["group"].is_null() {
        spec.field("group").needs(formats::dns_subdomain);
    }
    spec.field("version").conforms(checks::dns_1035_label);
    spec.field("groupPriorityMinimum").within(1..=20_000);
    spec.field("versionPriority").within(1..=1000);
    let (bundle, insecure) = (spec.field("caBundle"), spec.field("insecureSkipTLSVerify"));
    let Some(service) = spec.set("service") else {
        bundle.check(bundle.is_null(), "a local APIService may not have one");
        return insecure.check(insecure.is_null(), "a local APIService may not have it");
    };
    service.field("namespace").require();
    service.field("name").require();
    service.field("port").within(PORTS);
    insecure.check(insecure.is_null() || bundle.is_null(), "may not be true if caBundle is present");
    service.warn("minke stores this APIService, but does not serve its group or pass requests to its Service");
}
