//! Roles and their bindings. The cluster's differ from a namespace's only in having no namespace.

use minke_model::{At, Json, Write, formats};
use minke_schema::validation::label_selector;
use serde_json::Value;

use crate::checks::{self, Checks};
use crate::declared::{AGE, CREATED_AT, Declared, NAME, column};
use crate::edits;

const GROUP: &str = "rbac.authorization.k8s.io";

pub(crate) static ROLE: Declared = Declared {
    validate: validate_role,
    name_format: checks::path_segment,
    is_created_by_update: true,
    columns: &[NAME, CREATED_AT],
    ..Declared::PLAIN
};

pub(crate) static BINDING: Declared = Declared {
    default: default_binding,
    validate: validate_binding,
    name_format: checks::path_segment,
    is_created_by_update: true,
    columns: &[
        NAME,
        column("Role", |binding| {
            format!("{}/{}", binding["roleRef"]["kind"].text(), binding["roleRef"]["name"].text()).into()
        }),
        AGE,
        column("Users", |binding| subjects(binding, "User")).wide(),
        column("Groups", |binding| subjects(binding, "Group")).wide(),
        column("ServiceAccounts", |binding| subjects(binding, "ServiceAccount")).wide(),
    ],
    ..Declared::PLAIN
};

fn validate_role(role: &At, _: Write) {
    for rule in role.each("rules") {
        rule.field("verbs").require();
        if let Some(paths) = rule.set("nonResourceURLs") {
            paths.check(role.namespace().is_empty(), "namespaced rules cannot apply to non-resource URLs");
            let is_alone = ["apiGroups", "resources", "resourceNames"].iter().all(|name| rule[name].is_null());
            paths.check(is_alone, "a rule is about resources or about URLs, not both");
        } else {
            rule.field("apiGroups").require();
            rule.field("resources").require();
        }
    }
    if let Some(aggregation) = role.set("aggregationRule") {
        aggregation.field("clusterRoleSelectors").require();
        for selector in aggregation.each("clusterRoleSelectors") {
            let faults = selector.fault_count();
            label_selector(&selector);
            selector.check(selector.fault_count() == faults, "invalid label selector");
        }
    }
}

fn default_binding(binding: &mut Value) {
    edits::or_text(binding.at("roleRef"), "apiGroup", GROUP);
    for subject in binding.items_mut("subjects") {
        if matches!(subject["kind"].text(), "User" | "Group") {
            subject.or_set("apiGroup", GROUP);
        }
    }
}

fn validate_binding(binding: &At, write: Write) {
    let is_global = binding.namespace().is_empty();
    let role = binding.field("roleRef");
    role.field("apiGroup").one_of(&[GROUP]);
    role.field("kind").one_of(if is_global { &["ClusterRole"] } else { &["Role", "ClusterRole"] });
    role.field("name").needs(checks::path_segment);
    write.old.inspect(|old| role.check(*role == old["roleRef"], "cannot change roleRef"));
    for subject in binding.each("subjects") {
        subject.field("name").require();
        match subject["kind"].text() {
            "User" | "Group" => subject.field("apiGroup").one_of(&[GROUP]),
            "ServiceAccount" => {
                subject.field("name").may_be(formats::dns_subdomain);
                subject.field("apiGroup").one_of(&[""]);
                if is_global {
                    subject.field("namespace").require();
                }
            }
            _ => subject.field("kind").one_of(&["ServiceAccount", "User", "Group"]),
        }
    }
}

fn subjects(binding: &Value, kind: &str) -> Value {
    let name = |subject: &Value| match kind {
        "ServiceAccount" => format!("{}/{}", subject["namespace"].text(), subject["name"].text()),
        _ => subject["name"].text().into(),
    };
    let all = binding["subjects"].items().iter().filter(|subject| subject["kind"] == kind);
    all.map(name).collect::<Vec<_>>().join(", ").into()
}
