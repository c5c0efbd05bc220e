//! StorageClasses and VolumeAttributesClasses.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::classes::STORAGE;
use minke_model::{At, FaultKind, Json, Write, formats};
use serde_json::Value;

use crate::cells;
use crate::checks::Checks;
use crate::declared::{AGE, Declared, NAME, column};

const MAX_PARAMETERS: usize = 512;
const MAX_PARAMETER_BYTES: usize = 256 << 10;

pub(crate) static CLASS: Declared = Declared {
    default: |class| {
        class.or_set("reclaimPolicy", "Delete");
        class.or_set("volumeBindingMode", "Immediate");
    },
    validate: validate_class,
    returns_deleted: true,
    columns: &[
        column("Name", name_and_default),
        column("Provisioner", |class| cells::text(&class["provisioner"])),
        column("ReclaimPolicy", |class| cells::text(&class["reclaimPolicy"])),
        column("VolumeBindingMode", |class| cells::text(&class["volumeBindingMode"])),
        column("AllowVolumeExpansion", |class| (class["allowVolumeExpansion"] == true).into()),
        AGE,
    ],
    ..Declared::PLAIN
};

pub(crate) static ATTRIBUTES_CLASS: Declared = Declared {
    validate: |class, write| {
        class.field("driverName").needs(provisioner);
        class.field("parameters").require();
        parameters(&class.field("parameters"));
        write.old.inspect(|old| class.may_not_change(old, &["driverName", "parameters"]));
    },
    returns_deleted: true,
    columns: &[NAME, column("DriverName", |class| cells::text(&class["driverName"])), AGE],
    ..Declared::PLAIN
};

fn validate_class(class: &At, write: Write) {
    class.field("provisioner").needs(provisioner);
    parameters(&class.field("parameters"));
    if !class.field("reclaimPolicy").is_blank() {
        class.field("reclaimPolicy").one_of(&["Delete", "Retain"]);
    }
    class.field("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
    let mut terms = BTreeSet::new();
    for term in class.each("allowedTopologies") {
        if !terms.insert(topology(&term)) {
            term.field("matchLabelExpressions").duplicate();
        }
    }
    if let Some(old) = write.old {
        class.may_not_change(old, &["parameters", "provisioner", "reclaimPolicy"]);
        class.keeps(old, &["volumeBindingMode"]);
    }
}

fn provisioner(text: &str) -> Result<(), &'static str> {
    formats::qualified_name(&text.to_ascii_lowercase())
}

fn parameters(map: &At) {
    map.check(map.get("").is_none(), "a key may not be empty");
    let bytes: usize = map.entries().map(|(key, value)| key.len() + value.text().len()).sum();
    if map.entries().count() > MAX_PARAMETERS || bytes > MAX_PARAMETER_BYTES {
        map.raise(
            FaultKind::TooLong,
            format_args!("may have {MAX_PARAMETERS} entries, of {MAX_PARAMETER_BYTES} bytes"),
        );
    }
}

/// Checks a term, and gives the values that it allows for each key.
fn topology<'a>(term: &At<'a>) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut allowed = BTreeMap::new();
    for expression in term.each("matchLabelExpressions") {
        let mut values = BTreeSet::new();
        expression.field("values").require();
        expression.each("values").for_each(|value| value.unique(&mut values));
        let key = expression.field("key");
        key.conforms(formats::qualified_name);
        if allowed.insert(key.value.text(), values).is_some() {
            key.duplicate();
        }
    }
    allowed
}

fn name_and_default(class: &Value) -> Value {
    format!("{}{}", class.name(), if STORAGE.is_default(class) { " (default)" } else { "" }).into()
}
