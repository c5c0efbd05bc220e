//! The configurations of mutating and validating webhooks. They differ only in `reinvocationPolicy`.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use serde_json::Value;

use super::{default_matching, match_conditions, matching};
use crate::checks::{self, Checks};
use crate::declared::{AGE, Declared, NAME, column};
use crate::{cells, edits, webhook_client};

const COMMON: Declared = Declared {
    default,
    validate,
    generation: &["webhooks"],
    needs_version_to_update: true,
    columns: &[NAME, column("Webhooks", |all| cells::count(&all["webhooks"])).of_type("integer"), AGE],
    ..Declared::PLAIN
};

pub(crate) static VALIDATING: Declared = COMMON;

pub(crate) static MUTATING: Declared = Declared {
    default: |configuration| {
        default(configuration);
        edits::visit(configuration, "webhooks.*", &mut |webhook| _ = webhook.or_set("reinvocationPolicy", "Never"));
    },
    ..COMMON
};

fn default(configuration: &mut Value) {
    for webhook in configuration.items_mut("webhooks") {
        default_matching(webhook);
        webhook.or_set("failurePolicy", "Fail");
        webhook.or_set("timeoutSeconds", 10);
        edits::visit(webhook, "clientConfig.service", &mut |service| _ = service.or_set("port", 443));
    }
}

fn validate(configuration: &At, _: Write) {
    let mut names = BTreeSet::new();
    for webhook in configuration.each("webhooks") {
        let name = webhook.field("name");
        name.needs(webhook_name);
        if !name.is_blank() {
            name.unique(&mut names);
        }
        matching(&webhook);
        match_conditions(&webhook);
        webhook.field("failurePolicy").one_of(&["Fail", "Ignore"]);
        webhook.field("reinvocationPolicy").may_be_one_of(&["IfNeeded", "Never"]);
        webhook.field("sideEffects").needs_one_of(&["None", "NoneOnDryRun"]);
        webhook.field("timeoutSeconds").within(1..=30);
        review_versions(&webhook);
        webhook_client(&webhook.field("clientConfig"));
    }
}

fn webhook_name(name: &str) -> Result<(), &'static str> {
    formats::dns_subdomain(name)?;
    checks::rule(name.split('.').count() >= 3, "must be a domain with at least three labels")
}

fn review_versions(webhook: &At) {
    let (list, mut seen) = (webhook.field("admissionReviewVersions"), BTreeSet::new());
    for version in webhook.each("admissionReviewVersions") {
        version.check(seen.insert(version.value.text()), "duplicate version");
        version.conforms(checks::dns_1035_label);
    }
    if list.require() {
        list.check(seen.contains("v1") || seen.contains("v1beta1"), "must include at least one of v1, v1beta1");
    }
}
