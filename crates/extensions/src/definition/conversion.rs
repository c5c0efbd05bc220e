//! Checks `spec.conversion`.

use std::collections::BTreeSet;

use minke_kinds::{Checks, dns_1035_label, webhook_client};
use minke_model::{At, Json};
use serde_json::Value;

use super::is_established;
use crate::webhooks::{REVIEW_VERSIONS, authorities};

pub(super) fn check(spec: &At, old: Option<&Value>) {
    let conversion = spec.field("conversion");
    let (strategy, webhook) = (conversion.field("strategy"), &conversion.value["webhook"]);
    let client = conversion.field("webhookClientConfig").holding(&webhook["clientConfig"]);
    let versions = conversion.field("conversionReviewVersions").holding(&webhook["conversionReviewVersions"]);
    strategy.needs_one_of(&["None", "Webhook"]);
    strategy.check(*strategy == "None" || spec["preserveUnknownFields"] != true, "must be None, with no pruning");
    if *strategy != "Webhook" {
        return [client, versions].iter().for_each(|field| field.unwanted("it is only for the strategy Webhook"));
    }
    if client.require() {
        webhook_client(&client);
        // Charts ship a placeholder, for a controller to replace. A bundle that works must not become one.
        let is_usable = |client: &Value| client["caBundle"].is_null() || authorities(client).is_ok();
        let was_usable = |old: &Value| is_usable(&old["spec"]["conversion"]["webhook"]["clientConfig"]);
        if old.is_some_and(|old| is_established(old) && was_usable(old)) {
            client.field("caBundle").check(is_usable(&client), "must hold a certificate in PEM");
        }
    }
    if versions.require() {
        let mut seen = BTreeSet::new();
        for (index, version) in versions.value.items().iter().enumerate() {
            let version = versions.entry(index, version);
            version.check(seen.insert(version.value.text()), "duplicate version");
            version.conforms(dns_1035_label);
        }
        versions.check(REVIEW_VERSIONS.iter().any(|known| seen.contains(known)), "must include v1 or v1beta1");
    }
}
