//! The core kinds that are asked or answered, and never stored.

use minke_model::{At, Json, Write};
use serde_json::Value;

use crate::cells;
use crate::checks::Checks;
use crate::declared::{Declared, NAME, column};

pub(crate) static BINDING: Declared = Declared { validate: validate_binding, ..Declared::PLAIN };

pub(crate) static COMPONENT_STATUS: Declared = Declared {
    columns: &[
        NAME,
        column("Status", |component| match health(component)["status"].as_str() {
            None => "Unknown".into(),
            Some("True") => "Healthy".into(),
            Some(_) => "Unhealthy".into(),
        }),
        column("Message", |component| cells::text(&health(component)["message"])),
        column("Error", |component| cells::text(&health(component)["error"])),
    ],
    ..Declared::PLAIN
};

fn validate_binding(binding: &At, _: Write) {
    binding.below("target.kind").may_be_one_of(&["Node"]);
    binding.below("target.name").require();
}

fn health(component: &Value) -> &Value {
    component["conditions"].items().iter().find(|condition| condition["type"] == "Healthy").unwrap_or_default()
}
