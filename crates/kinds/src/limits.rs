//! LimitRanges and ResourceQuotas.

use std::collections::BTreeSet;

use minke_model::formats::{self, Format};
use minke_model::{At, Json, Write};
use minke_schema::defaults::round_resources;
use serde_json::Value;

use crate::checks::{self, Checks, quantity};
use crate::declared::{AGE, CREATED_AT, Declared, NAME, column};
use crate::{amounts, edits};

const RATIO: &str = "maxLimitRequestRatio";
const BOUNDS: [&str; 5] = ["max", "min", "default", "defaultRequest", RATIO];

const SCOPES: [&str; 7] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
];

pub(crate) static RANGE: Declared = Declared {
    default: |range| edits::visit(range, "spec.limits.*", &mut default_limit),
    validate: validate_range,
    is_created_by_update: true,
    columns: &[NAME, CREATED_AT],
    ..Declared::PLAIN
};

pub(crate) static QUOTA: Declared = Declared {
    default: |quota| {
        for list in ["spec.hard", "status.hard", "status.used"] {
            edits::visit(quota, list, &mut round_resources);
        }
    },
    validate: validate_quota,
    returns_deleted: true,
    columns: &[NAME, column("Request", |quota| usage(quota, false)), column("Limit", |quota| usage(quota, true)), AGE],
    ..Declared::PLAIN
};

fn default_limit(limit: &mut Value) {
    if limit["type"] == "Container" {
        for (to, from) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
            for (name, amount) in limit[from].clone().entries() {
                limit.at(to).or_set(name, amount.clone());
            }
        }
    }
    BOUNDS.iter().for_each(|bound| edits::visit(limit, bound, &mut round_resources));
}

fn validate_range(range: &At, _: Write) {
    let mut types = BTreeSet::new();
    for limit in range.field("spec").each("limits") {
        let kind = limit.field("type");
        kind.conforms(limit_type);
        kind.unique(&mut types);
        let is_of_pods = matches!(kind.text(), "Pod" | "Container");
        let format: Format = if is_of_pods { amounts::container_resource } else { amounts::any_resource };
        let mut names = BTreeSet::new();
        for bound in BOUNDS {
            if *kind == "Pod" && bound.starts_with("default") {
                limit.field(bound).unwanted("may not be specified when type is Pod");
                continue;
            }
            for (name, amount) in limit.each_entry(bound) {
                amount.has_text(name, format);
                names.insert(name);
            }
        }
        if *kind == "PersistentVolumeClaim" && limit["min"]["storage"].is_null() && limit["max"]["storage"].is_null() {
            limit.field("limits").required("needs a minimum or a maximum of storage");
        }
        names.into_iter().for_each(|name| bounds_agree(&limit, name));
    }
}

fn limit_type(text: &str) -> Result<(), &'static str> {
    formats::qualified_name(text)?;
    let is_known = matches!(text, "Pod" | "Container" | "PersistentVolumeClaim") || text.contains('/');
    checks::rule(is_known, "must be Pod, Container or PersistentVolumeClaim, or have a domain")
}

fn bounds_agree(limit: &At, name: &str) {
    let read = |bound: &str| limit[bound].get(name).map(quantity);
    let place = |bound: &str| limit.field(bound).entry(name, &limit.value[bound][name]);
    for (lesser, greater, blamed) in [
        ("min", "max", "min"),
        ("min", "defaultRequest", "defaultRequest"),
        ("defaultRequest", "max", "defaultRequest"),
        ("defaultRequest", "default", "defaultRequest"),
        ("min", "default", "default"),
        ("default", "max", "default"),
    ] {
        if read(lesser).zip(read(greater)).is_some_and(|(lesser, greater)| lesser > greater) {
            place(blamed).invalid(format_args!("{lesser} is greater than {greater}"));
        }
    }
    if let Some(ratio) = read(RATIO).map(|ratio| i128::from(ratio.milli_value())) {
        place(RATIO).check(ratio >= 1000, "must be at least 1");
        if let Some((least, most)) = read("min").zip(read("max")).filter(|(least, _)| !least.is_zero()) {
            let is_reachable = ratio * i128::from(least.milli_value()) <= i128::from(most.milli_value()) * 1000;
            place(RATIO).check(is_reachable, "is greater than max divided by min");
        }
    }
    if let Some((request, most)) = read("defaultRequest").zip(read("default")) {
        let requirement = "must be the same as default, for a resource that cannot be overcommitted";
        place("defaultRequest").check(request == most || amounts::can_be_overcommitted(name), requirement);
    }
}

fn validate_quota(quota: &At, write: Write) {
    let counts = |parent: &At, list| {
        for (name, amount) in parent.each_entry(list) {
            amount.has_text(name, amounts::quota_resource);
            amounts::amount(name, &amount);
        }
    };
    if write.subresource == "status" {
        return ["hard", "used"].into_iter().for_each(|list| counts(&quota.field("status"), list));
    }
    let spec = quota.field("spec");
    counts(&spec, "hard");
    let (listed, expressions) = (spec.field("scopes"), spec.below("scopeSelector.matchExpressions"));
    scopes(&listed.texts().collect(), &spec["hard"], &listed, &listed);
    let selected = expressions.items().iter().map(|expression| expression["scopeName"].text()).collect();
    scopes(&selected, &spec["hard"], &expressions.field("scopeName"), &expressions);
    expressions.items().iter().for_each(|expression| scope_expression(&expressions.holding(expression)));
    if let Some(old) = write.old {
        let is_same = listed.texts().collect::<BTreeSet<_>>() == old["spec"]["scopes"].texts().collect();
        listed.check(is_same, "field is immutable");
    }
}

/// An unknown scope is a fault of `each`, and one that does not fit is a fault of `all`.
fn scopes(scopes: &BTreeSet<&str>, hard: &Value, each: &At, all: &At) {
    if let Some(unknown) = scopes.iter().find(|scope| !SCOPES.contains(scope)) {
        each.holding(&(*unknown).into()).invalid("unsupported scope");
    }
    for scope in SCOPES.into_iter().filter(|scope| scopes.contains(scope)) {
        let is_counted = |name: &str| match scope {
            "VolumeAttributesClass" => matches!(name, "persistentvolumeclaims" | "requests.storage"),
            "BestEffort" => name == "pods",
            _ => name == "pods" || amounts::is_compute(name) && !name.ends_with("ephemeral-storage"),
        };
        if let Some((name, _)) =
            hard.entries().find(|(name, _)| amounts::is_standard_in_quota(name) && !is_counted(name))
        {
            all.invalid(format_args!("the scope {scope} does not apply to {name}"));
        }
        let opposite = scope.strip_prefix("Not").filter(|opposite| scopes.contains(opposite));
        all.check(opposite.is_none(), "conflicting scopes");
    }
}

fn scope_expression(expression: &At) {
    let (operator, values) = (expression.field("operator"), expression.field("values"));
    let scope = expression["scopeName"].text();
    if SCOPES.contains(&scope) && !scope.ends_with("Class") {
        operator.check(*operator == "Exists", format_args!("must be Exists for the scope {scope}"));
    }
    match operator.text() {
        "In" | "NotIn" => _ = values.require(),
        "Exists" | "DoesNotExist" => values.check(values.is_null(), "must be empty for this operator"),
        _ => operator.invalid("not a valid selector operator"),
    }
}

fn usage(quota: &Value, of_limits: bool) -> Value {
    let status = &quota["status"];
    let shown = status["hard"].entries().filter(|(name, _)| name.starts_with("limits.") == of_limits);
    let used = |name| status["used"][name].as_str().unwrap_or("0");
    shown.map(|(name, hard)| format!("{name}: {}/{}", used(name), hard.text())).collect::<Vec<_>>().join(", ").into()
}
