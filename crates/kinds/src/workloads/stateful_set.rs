//! StatefulSets.

use std::collections::BTreeSet;

use minke_model::formats::dns_label;
use minke_model::{At, Json, Write};
use serde_json::{Map, Value, json};

use super::columns::{CONTAINERS, IMAGES, READY_OF_WANTED};
use super::{check_counts, check_lasting, check_own_selector, not_negative, old, replicas};
use crate::amounts::is_same;
use crate::checks::Checks;
use crate::declared::{AGE, Declared, NAME};
use crate::pods::template;
use crate::storage;

const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";
const FIXED: [&str; 4] = ["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"];

pub(crate) static STATEFUL_SET: Declared = Declared {
    default,
    gated: &[("MaxUnavailableStatefulSet", "spec.updateStrategy.rollingUpdate.maxUnavailable")],
    template: Some("spec.template"),
    validate,
    name_format: dns_label,
    generation: &["spec"],
    columns: &[NAME, READY_OF_WANTED, AGE, CONTAINERS, IMAGES],
    ..Declared::PLAIN
};

fn default(set: &mut Value) {
    replicas::default(set);
    let spec = set.at("spec");
    spec.or_set("podManagementPolicy", "OrderedReady");
    spec.or_set("revisionHistoryLimit", 10);
    ["whenDeleted", "whenScaled"].iter().for_each(|name| _ = spec.at(RETENTION).or_set(name, "Retain"));
    let strategy = spec.at("updateStrategy");
    if strategy["type"].is_null() {
        strategy.or_set("rollingUpdate", Map::new());
    }
    if strategy.or_set("type", "RollingUpdate") == "RollingUpdate" && !strategy["rollingUpdate"].is_null() {
        strategy.at("rollingUpdate").or_set("partition", 0);
    }
    for claim in spec.items_mut("volumeClaimTemplates") {
        claim.put("apiVersion", "v1".into());
        claim.put("kind", "PersistentVolumeClaim".into());
        storage::default_claim_spec(claim.at("spec"));
        claim.at("status").or_set("phase", "Pending");
    }
}

fn validate(set: &At, write: Write) {
    if write.subresource == "status" {
        let parts = ["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"];
        return check_counts(set, old(write), &parts);
    }
    let (spec, old_spec) = (set.field("spec"), &old(write)["spec"]);
    not_negative(&spec, &["replicas", "minReadySeconds"]);
    not_negative(&spec.field("ordinals"), &["start"]);
    let policy = spec.field("podManagementPolicy");
    policy.check(matches!(policy.text(), "OrderedReady" | "Parallel"), "must be OrderedReady or Parallel");
    ["whenDeleted", "whenScaled"]
        .iter()
        .for_each(|name| spec.field(RETENTION).field(name).one_of(&["Retain", "Delete"]));
    let strategy = spec.field("updateStrategy");
    let rolling = strategy.field("rollingUpdate");
    match strategy["type"].text() {
        "OnDelete" => rolling.check(rolling.is_null(), "is only for the type RollingUpdate"),
        "RollingUpdate" => not_negative(&rolling, &["partition"]),
        _ => strategy.invalid("its type must be RollingUpdate or OnDelete"),
    }
    if write.old.is_none() {
        spec.field("serviceName").may_be(dns_label);
        spec.each("volumeClaimTemplates").for_each(|claim| storage::claim_spec(&claim.field("spec")));
    } else if let Some(name) = FIXED.iter().find(|name| !is_same(&spec[name], &old_spec[name])) {
        spec.forbidden(format_args!(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', \
             'revisionHistoryLimit', '{RETENTION}' and 'minReadySeconds' are forbidden; this one changes {name}"
        ));
    }
    check_lasting(&spec.field("template"));
    if check_own_selector(&spec) {
        template::validate(&spec.field("template").holding(&as_run(&spec)), &as_run(old_spec));
    }
}

/// The template as its pods will have it: with a volume for each claim, and a host name that is not its own.
fn as_run(spec: &Value) -> Value {
    let mut template = spec["template"].clone();
    let claims: BTreeSet<_> = spec["volumeClaimTemplates"].items().iter().map(Json::name).collect();
    let pod = template.at("spec");
    let claimed = claims.iter().map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    let own = pod["volumes"].items().iter().filter(|volume| !claims.contains(volume["name"].text()));
    pod.put("volumes", claimed.chain(own.cloned()).collect());
    ["hostname", "subdomain"].iter().for_each(|name| _ = pod.remove(name));
    template
}
