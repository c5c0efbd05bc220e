//! DaemonSets.

use minke_model::{At, Json, Write};
use serde_json::Value;

use super::columns::{self, CONTAINERS, IMAGES, SELECTOR, counted};
use super::{check_counts, check_lasting, check_selector, check_share, not_negative, old};
use crate::declared::{AGE, Declared, NAME, column};
use crate::pods::template;

/// It counts the changes of the template.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(crate) static DAEMON_SET: Declared = Declared {
    default,
    template: Some("spec.template"),
    prepare,
    validate,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Desired", |set| counted(set, "desiredNumberScheduled")).of_type("integer"),
        column("Current", |set| counted(set, "currentNumberScheduled")).of_type("integer"),
        column("Ready", |set| counted(set, "numberReady")).of_type("integer"),
        column("Up-to-date", |set| counted(set, "updatedNumberScheduled")).of_type("integer"),
        column("Available", |set| counted(set, "numberAvailable")).of_type("integer"),
        column("Node Selector", |set| columns::labels(&set["spec"]["template"]["spec"]["nodeSelector"])),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..Declared::PLAIN
};

fn default(set: &mut Value) {
    let spec = set.at("spec");
    template::default(spec.at("template"));
    spec.or_set("revisionHistoryLimit", 10);
    let strategy = spec.at("updateStrategy");
    if strategy.or_set("type", "RollingUpdate") == "RollingUpdate" {
        strategy.at("rollingUpdate").or_set("maxUnavailable", 1);
        strategy.at("rollingUpdate").or_set("maxSurge", 0);
    }
}

fn prepare(set: &mut Value, write: Write) {
    let counted = write.old.unwrap_or(set);
    let generation = counted["metadata"]["annotations"][TEMPLATE_GENERATION].text().parse().unwrap_or(1_i64).max(1);
    let generation = generation.saturating_add((counted["spec"]["template"] != set["spec"]["template"]).into());
    set.at("metadata").at("annotations").put(TEMPLATE_GENERATION, generation.to_string().into());
}

fn validate(set: &At, write: Write) {
    if write.subresource == "status" {
        return check_counts(set, old(write), &[]);
    }
    let spec = set.field("spec");
    let (selector, strategy) = (spec.field("selector"), spec.field("updateStrategy"));
    check_selector(&spec);
    selector.check(selector.is_null() || selector.entries().next().is_some(), "must not be empty");
    write.old.inspect(|old| selector.immutable(&old["spec"]["selector"]));
    not_negative(&spec, &["minReadySeconds", "revisionHistoryLimit"]);
    strategy.field("type").reported_at(&strategy).one_of(&["OnDelete", "RollingUpdate"]);
    if strategy["type"] == "RollingUpdate" {
        let [unavailable, surge] =
            ["maxUnavailable", "maxSurge"].map(|name| strategy.field("rollingUpdate").field(name));
        match [&unavailable, &surge].map(|share| check_share(share, false) != 0) {
            [true, true] => surge.invalid("must be 0 unless maxUnavailable is"),
            [false, false] => unavailable.required("may not be 0 when maxSurge is 0"),
            _ => {}
        }
    }
    check_lasting(&spec.field("template"));
    template::validate(&spec.field("template"), &old(write)["spec"]["template"]);
}
