//! Namespaces.

use minke_model::{At, Json, Write, formats};
use serde_json::{Value, json};

use crate::checks::Checks;
use crate::declared::{AGE, Declared, NAME, column};
use crate::metadata::finalizer_owner;
use crate::{cells, edits};

/// The finalizer that stays until a namespace is empty.
const CONTENTS: &str = "kubernetes";

pub(crate) static RULES: Declared = Declared {
    default,
    prepare,
    validate,
    name_format: formats::dns_label,
    returns_deleted: true,
    selected: |namespace, field| (field == "status.phase").then(|| cells::plain(&namespace["status"]["phase"])),
    columns: &[NAME, column("Status", |namespace| cells::text(&namespace["status"]["phase"])), AGE],
    ..Declared::PLAIN
};

fn default(namespace: &mut Value) {
    edits::or_text(namespace.at("status"), "phase", "Active");
    label_with_name(namespace);
}

fn label_with_name(namespace: &mut Value) {
    let name = namespace.name().to_owned();
    if !name.is_empty() {
        namespace.at("metadata").at("labels").put("kubernetes.io/metadata.name", name.into());
    }
}

fn prepare(namespace: &mut Value, write: Write) {
    match (write.old, write.subresource) {
        (None, _) => {
            namespace.put("status", json!({"phase": "Active"}));
            if !namespace["spec"]["finalizers"].texts().any(|name| name == CONTENTS) {
                namespace.at("spec").at("finalizers").push(CONTENTS);
            }
        }
        (Some(old), "finalize") => edits::restore(namespace, old, &["status"]),
        (Some(old), _) => edits::restore(namespace, old, &["spec"]),
    }
    // A generated name is known only now.
    label_with_name(namespace);
}

fn validate(namespace: &At, write: Write) {
    let finalizer = |name: &str| formats::qualified_name(name).and(finalizer_owner(name));
    let spec = namespace.field("spec");
    match (write.old, write.subresource) {
        (None, _) => spec["finalizers"].texts().for_each(|name| spec.field("finalizers").has_text(name, finalizer)),
        (_, "finalize") => spec.each("finalizers").for_each(|name| name.conforms(finalizer)),
        (_, "status") => {
            let phase = namespace.below("status.Phase").holding(&namespace.value["status"]["phase"]);
            let due = if namespace.is_deleting() { "Terminating" } else { "Active" };
            phase.check(phase.value == due, format_args!("must be {due}, to agree with deletionTimestamp"));
        }
        _ => {}
    }
}
