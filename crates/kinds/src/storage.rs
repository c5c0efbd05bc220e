//! Persistent volumes, their claims, and the `storage.k8s.io` group.

mod claims;
mod classes;
mod drivers;
mod volumes;

use minke_model::{At, Json};
use serde_json::Value;

use crate::cells;
use crate::checks::Checks;
pub(crate) use claims::{CLAIM, claim_spec, default_claim_spec};
pub(crate) use classes::{ATTRIBUTES_CLASS, CLASS};
pub(crate) use drivers::{ATTACHMENT, CAPACITY, DRIVER, NODE};
pub(crate) use volumes::VOLUME;

/// With the short name of each.
const ACCESS_MODES: [(&str, &str); 4] =
    [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];

/// What `storageClassName` replaced. It still wins over the field.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

/// What the spec of a volume and that of a claim both have.
fn modes_and_class(spec: &At) {
    let (list, known) = (spec.field("accessModes"), ACCESS_MODES.map(|(name, _)| name));
    list.require();
    list.items().iter().for_each(|mode| list.holding(mode).one_of(&known));
    let has = |wanted: &&str| list.texts().any(|mode| mode == *wanted);
    if has(&"ReadWriteOncePod") && known[..3].iter().any(has) {
        list.forbidden("may not use ReadWriteOncePod with other access modes");
    }
    spec.field("storageClassName").may_be(minke_model::formats::dns_subdomain);
}

fn access_modes(list: &Value) -> Value {
    let present = ACCESS_MODES.iter().filter(|(name, _)| list.texts().any(|mode| mode == *name));
    cells::joined(present.map(|(_, short)| short), "")
}

fn class_of(object: &Value) -> Value {
    cells::text(object["metadata"]["annotations"].get(CLASS_ANNOTATION).unwrap_or(&object["spec"]["storageClassName"]))
}

fn phase(object: &Value) -> Value {
    if object.is_deleting() { "Terminating".into() } else { cells::text(&object["status"]["phase"]) }
}

fn warn_of_class_annotation(object: &At) {
    if let Some(class) = object.value["metadata"]["annotations"].get(CLASS_ANNOTATION) {
        object.below("metadata.annotations").entry(CLASS_ANNOTATION, class).warn("deprecated; use storageClassName");
    }
}

/// The name of a CSI driver, in which case does not count.
pub(crate) fn driver_name(name: &At) {
    name.require();
    name.at_most_bytes(63);
    name.conforms(|text| minke_model::formats::dns_subdomain(&text.to_ascii_lowercase()));
}
