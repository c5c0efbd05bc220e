//! ValidatingAdmissionPolicies and their bindings.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use minke_schema::validation::label_selector;
use serde_json::Value;

use super::{default_matching, expression, match_conditions, matching};
use crate::cells::{self, UNSET};
use crate::checks::{self, Checks};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

pub(crate) static POLICY: Declared = Declared {
    default: |policy| {
        policy.at("spec").or_set("failurePolicy", "Fail");
        edits::visit(policy, "spec.matchConstraints", &mut default_matching);
    },
    prepare: edits::status_alone,
    validate: validate_policy,
    generation: &["spec"],
    needs_version_to_update: true,
    columns: &[
        NAME,
        column("Validations", |policy| cells::count(&policy["spec"]["validations"])).of_type("integer"),
        column("ParamKind", |policy| match &policy["spec"]["paramKind"] {
            Value::Null => UNSET.into(),
            kind => format!("{}/{}", kind["apiVersion"].text(), kind["kind"].text()).into(),
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

pub(crate) static POLICY_BINDING: Declared = Declared {
    default: |binding| edits::visit(binding, "spec.matchResources", &mut default_matching),
    validate: validate_binding,
    generation: &["spec"],
    needs_version_to_update: true,
    columns: &[
        NAME,
        column("PolicyName", |binding| cells::text(&binding["spec"]["policyName"])),
        column("ParamRef", |binding| match &binding["spec"]["paramRef"] {
            Value::Null => UNSET.into(),
            target if target["name"].is_null() => {
                minke_model::LabelSelector::of(&target["selector"]).to_string().into()
            }
            target => format!("{}/{}", target["namespace"].as_str().unwrap_or("*"), target["name"].text()).into(),
        }),
        AGE,
    ],
    ..Declared::PLAIN
};

fn validate_policy(policy: &At, write: Write) {
    if write.subresource == "status" {
        return checks::conditions(&policy.field("status"));
    }
    let spec = policy.field("spec");
    spec.field("failurePolicy").one_of(&["Fail", "Ignore"]);
    if let Some(kind) = spec.set("paramKind") {
        kind.field("apiVersion").require();
        kind.field("kind").needs(|kind| checks::dns_1035_label(&kind.to_ascii_lowercase()));
    }
    let constraints = spec.field("matchConstraints");
    if constraints.require() {
        matching(&constraints);
        constraints.field("resourceRules").require();
    }
    match_conditions(&spec);
    for variable in spec.each("variables") {
        variable.field("name").require();
        expression(&variable.field("expression"));
    }
    if spec["validations"].is_null() && spec["auditAnnotations"].is_null() {
        for name in ["validations", "auditAnnotations"] {
            spec.field(name).required("needs a validation or an audit annotation");
        }
    }
    for validation in spec.each("validations") {
        expression(&validation.field("expression"));
        validation.field("message").may_be(one_line);
        validation.field("reason").may_be_one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
    }
    let mut keys = BTreeSet::new();
    for annotation in spec.each("auditAnnotations") {
        annotation.field("key").conforms(formats::label_value);
        annotation.field("key").unique(&mut keys);
        expression(&annotation.field("valueExpression"));
    }
}

fn one_line(text: &str) -> Result<(), &'static str> {
    checks::rule(!text.trim().is_empty() && !text.trim().contains('\n'), "must be one line that is not blank")
}

fn validate_binding(binding: &At, _: Write) {
    let spec = binding.field("spec");
    spec.field("policyName").needs(formats::dns_subdomain);
    spec.set("matchResources").inspect(matching);
    if let Some(target) = spec.set("paramRef") {
        match (target.set("name"), target.set("selector")) {
            (None, None) => target.required("needs a name or a selector"),
            (Some(name), Some(selector)) => {
                [name, selector].iter().for_each(|each| each.forbidden("name and selector exclude each other"))
            }
            _ => target.field("name").may_be(checks::path_segment),
        }
        label_selector(&target.field("labelSelector").holding(&target.value["selector"]));
        target.field("parameterNotFoundAction").needs_one_of(&["Deny", "Allow"]);
    }
    let (actions, mut seen) = (spec.field("validationActions"), BTreeSet::new());
    actions.require();
    for action in spec.each("validationActions") {
        action.one_of(&["Audit", "Deny", "Warn"]);
        action.unique(&mut seen);
    }
    actions.check(!(seen.contains("Deny") && seen.contains("Warn")), "may not have both Deny and Warn");
}
