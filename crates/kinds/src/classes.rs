//! The classes that a pod can name: PriorityClass and RuntimeClass.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use minke_schema::validation;

use crate::cells;
use crate::checks::{self, Checks};
use crate::declared::{AGE, Declared, NAME, column};

const SYSTEM_PRIORITIES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
const HIGHEST_USER_PRIORITY: i64 = 1_000_000_000;

pub(crate) static PRIORITY: Declared = Declared {
    default: |class| _ = class.or_set("preemptionPolicy", "PreemptLowerPriority"),
    validate: validate_priority,
    generation: &["value"],
    columns: &[
        NAME,
        column("Value", |class| class["value"].clone()).of_type("integer"),
        column("Global-Default", |class| (class["globalDefault"] == true).into()).of_type("boolean"),
        AGE,
        column("PreemptionPolicy", |class| cells::text(&class["preemptionPolicy"])),
    ],
    ..Declared::PLAIN
};

pub(crate) static RUNTIME: Declared = Declared {
    validate: validate_runtime,
    is_created_by_update: true,
    needs_version_to_update: true,
    columns: &[NAME, column("Handler", |class| cells::text(&class["handler"])), AGE],
    ..Declared::PLAIN
};

fn validate_priority(class: &At, write: Write) {
    if let Some(old) = write.old {
        class.may_not_change(old, &["value"]);
        return class.keeps(old, &["preemptionPolicy"]);
    }
    let value = class["value"].as_i64().unwrap_or_default();
    if !class.name().starts_with("system-") {
        if value > HIGHEST_USER_PRIORITY {
            class.field("value").forbidden(format_args!("only the system's classes are above {HIGHEST_USER_PRIORITY}"));
        }
    } else if !SYSTEM_PRIORITIES.contains(&(class.name(), value)) || class["globalDefault"] == true {
        class.below("metadata.name").forbidden("names that start with 'system-' are for the built-in classes");
    }
    class.field("preemptionPolicy").needs_one_of(&["PreemptLowerPriority", "Never"]);
}

fn validate_runtime(class: &At, write: Write) {
    class.field("handler").conforms(formats::dns_label);
    write.old.inspect(|old| class.keeps(old, &["handler"]));
    validation::overhead(&class.field("overhead").holding(&class.value["overhead"]["podFixed"]));
    let scheduling = class.field("scheduling");
    checks::labels(&scheduling.field("nodeSelector"));
    // The doubled path is upstream's.
    validation::tolerations(&scheduling.below("tolerations.tolerations").holding(&scheduling.value["tolerations"]));
    let mut seen = BTreeSet::new();
    for toleration in scheduling.each("tolerations") {
        if !seen.insert(["key", "operator", "value", "effect"].map(|name| toleration.value[name].text())) {
            toleration.duplicate();
        }
    }
}
