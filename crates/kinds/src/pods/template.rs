//! What pods share with the templates in workloads. Each function takes either, since both have `metadata` and `spec`.

use minke_model::{At, Json};
use minke_schema::{Gated, defaults, take_gated, validation};
use serde_json::Value;

pub(crate) use super::warnings::name as warn_of_name;
use crate::storage;

pub(crate) fn default(template: &mut Value) {
    defaults::template(template);
    default_claims(template);
}

pub(super) fn default_claims(template: &mut Value) {
    let volumes = template.at("spec").items_mut("volumes").iter_mut();
    let claims = volumes.filter_map(|volume| volume.pointer_mut("/ephemeral/volumeClaimTemplate/spec"));
    claims.for_each(storage::default_claim_spec);
}

pub(crate) fn drop_gated(template: &mut Value) -> Vec<Gated> {
    take_gated(template.at("spec"))
}

/// `old` is the template that it replaces, or null. Its warnings have been given already.
pub(crate) fn validate(template: &At, old: &Value) {
    validation::template(template);
    check_claims(template);
    if template.value != old {
        super::warnings::template(template);
    }
}

pub(super) fn check_claims(template: &At) {
    for volume in template.field("spec").each("volumes").filter(|volume| !volume["ephemeral"].is_null()) {
        volume.field("ephemeral").set("volumeClaimTemplate").inspect(|claim| storage::claim_spec(&claim.field("spec")));
    }
}
