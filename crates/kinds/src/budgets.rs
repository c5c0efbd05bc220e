//! PodDisruptionBudgets.

use minke_model::{At, Json, Write};
use minke_schema::validation::label_selector;
use serde_json::{Value, json};

use crate::cells;
use crate::checks::{self, Checks, NOT_NEGATIVE};
use crate::declared::{AGE, Declared, NAME, column};

const COUNTS: [&str; 4] = ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"];

pub(crate) static RULES: Declared = Declared {
    prepare,
    validate,
    name_format: checks::path_segment,
    generation: &["spec"],
    needs_version_to_update: true,
    columns: &[
        NAME,
        column("Min Available", |budget| cells::or(&budget["spec"]["minAvailable"], "N/A")),
        column("Max Unavailable", |budget| cells::or(&budget["spec"]["maxUnavailable"], "N/A")),
        column("Allowed Disruptions", |budget| budget["status"]["disruptionsAllowed"].clone()).of_type("integer"),
        AGE,
    ],
    ..Declared::PLAIN
};

fn prepare(budget: &mut Value, write: Write) {
    if write.old.is_none() {
        budget.put("status", COUNTS.into_iter().map(|name| (name, json!(0))).collect());
    }
}

fn validate(budget: &At, write: Write) {
    if write.subresource == "status" {
        let status = budget.field("status");
        checks::conditions(&status);
        return COUNTS.iter().for_each(|name| status.field(name).within(NOT_NEGATIVE));
    }
    let spec = budget.field("spec");
    let bounds: Vec<_> = ["minAvailable", "maxUnavailable"].iter().filter_map(|name| spec.set(name)).collect();
    spec.check(bounds.len() < 2, "minAvailable and maxUnavailable cannot be both set");
    for bound in bounds {
        if bound.is_string() { bound.conforms(percentage) } else { bound.within(NOT_NEGATIVE) }
    }
    label_selector(&spec.field("selector"));
    spec.field("unhealthyPodEvictionPolicy").may_be_one_of(&["AlwaysAllow", "IfHealthyBudget"]);
}

fn percentage(text: &str) -> Result<(), &'static str> {
    let digits = text.strip_suffix('%').filter(|digits| !digits.starts_with('+'));
    let is_sound = digits.and_then(|digits| digits.parse::<u8>().ok()).is_some_and(|number| number <= 100);
    checks::rule(is_sound, "must be a number without quotes, or a percentage from 0% to 100%")
}
