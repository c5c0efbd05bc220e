//! PersistentVolumeClaims.

use minke_model::formats::{self, Format};
use minke_model::{At, Json, Write};
use minke_schema::Quantity;
use minke_schema::defaults::round_resources;
use minke_schema::validation::label_selector;
use serde_json::{Value, json};

use super::{CLASS_ANNOTATION, access_modes, class_of, modes_and_class, phase, warn_of_class_annotation};
use crate::cells::{self, UNSET};
use crate::checks::{self, Checks, quantity};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

const RESIZE_STATES: [&str; 5] = [
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizePending",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
];

pub(crate) static CLAIM: Declared = Declared {
    default,
    gated: &[("CrossNamespaceVolumeDataSource", "spec.dataSourceRef?namespace")],
    prepare,
    validate,
    returns_deleted: true,
    columns: &[
        NAME,
        column("Status", phase),
        column("Volume", |claim| cells::text(&claim["spec"]["volumeName"])),
        column("Capacity", |claim| if_bound(claim, cells::or(&claim["status"]["capacity"]["storage"], "0"))),
        column("Access Modes", |claim| if_bound(claim, access_modes(&claim["status"]["accessModes"]))),
        column("StorageClass", class_of),
        column("VolumeAttributesClass", |claim| cells::or(&claim["spec"]["volumeAttributesClassName"], UNSET)),
        AGE,
        column("VolumeMode", |claim| cells::or(&claim["spec"]["volumeMode"], UNSET)).wide(),
    ],
    ..Declared::PLAIN
};

fn if_bound(claim: &Value, cell: Value) -> Value {
    if claim["spec"]["volumeName"].is_null() { "".into() } else { cell }
}

fn default(claim: &mut Value) {
    default_claim_spec(claim.at("spec"));
    claim.at("status").or_set("phase", "Pending");
    for list in ["status.capacity", "status.allocatedResources"] {
        edits::visit(claim, list, &mut round_resources);
    }
}

pub(crate) fn default_claim_spec(spec: &mut Value) {
    spec.or_set("volumeMode", "Filesystem");
    for list in ["resources.limits", "resources.requests"] {
        edits::visit(spec, list, &mut round_resources);
    }
}

/// `dataSource` is the older of two fields that say the same, and can name fewer kinds.
fn prepare(claim: &mut Value, write: Write) {
    if write.old.is_none() {
        claim.put("status", json!({"phase": "Pending"}));
    }
    let spec = claim.at("spec");
    let source = (spec["dataSource"]["apiGroup"].text(), spec["dataSource"]["kind"].text());
    let is_known = matches!(source, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"));
    if !spec["dataSourceRef"].is_null() {
        let reference = spec["dataSourceRef"].clone();
        spec.or_set("dataSource", reference);
    } else if is_known {
        spec.put("dataSourceRef", spec["dataSource"].clone());
    } else {
        spec.remove("dataSource");
    }
}

fn validate(claim: &At, write: Write) {
    if write.subresource == "status" {
        return status(&claim.field("status"));
    }
    claim_spec(&claim.field("spec"));
    warn_of_class_annotation(claim);
    let size = claim.below("spec.resources.requests").entry("storage", requested(claim));
    if quantity(&size).milli_value() % 1000 != 0 && quantity(&size).milli_value() != i64::MAX {
        size.warn(format_args!("{} is not a whole number of bytes", size.quoted()));
    }
    write.old.inspect(|old| change(claim, old));
}

fn requested(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

pub(crate) fn claim_spec(spec: &At) {
    modes_and_class(spec);
    label_selector(&spec.field("selector"));
    let size = spec.field("resources").entry("storage", &spec.value["resources"]["requests"]["storage"]);
    if size.require() {
        size.check(quantity(&size) > Quantity::ZERO, "must be greater than zero");
    }
    spec.field("volumeMode").may_be_one_of(&["Block", "Filesystem"]);
    spec.field("volumeAttributesClassName").may_be(formats::dns_subdomain);

    let sources: Vec<_> = ["dataSource", "dataSourceRef"].iter().filter_map(|name| spec.set(name)).collect();
    for source in &sources {
        source.field("name").require();
        source.field("kind").require();
        source.field("apiGroup").may_be(formats::dns_subdomain);
        let is_claim = source["kind"] == "PersistentVolumeClaim";
        source.check(is_claim || !source.field("apiGroup").is_blank(), "must be a claim, or name an apiGroup");
    }
    if let [older, newer] = &sources[..] {
        let is_same = ["apiGroup", "kind", "name"].iter().all(|name| older[name] == newer[name]);
        spec.check(is_same, "dataSource must match dataSourceRef");
    }
}

fn change(claim: &At, old: &Value) {
    let (spec, is_bound) = (claim.field("spec"), claim["status"]["phase"] == "Bound");
    let annotation =
        claim.below("metadata.annotations").holding(&claim.value["metadata"]["annotations"][CLASS_ANNOTATION]);
    let old_annotation = &old["metadata"]["annotations"][CLASS_ANNOTATION];
    let old_class = &old["spec"]["storageClassName"];
    let moves_class = old_class.is_null() && !old_annotation.is_null() && spec["storageClassName"] == *old_annotation;
    if !(moves_class && annotation.is_null()) {
        annotation.field(CLASS_ANNOTATION).holding(&annotation).immutable(old_annotation);
    }

    // The old spec, with all that may change taken from the new one.
    let mut allowed = old["spec"].clone();
    let is_same_size = quantity(requested(claim)) == quantity(requested(old));
    if (is_bound || is_same_size) && !requested(claim).is_null() {
        allowed.at("resources").at("requests").put("storage", requested(claim).clone());
    }
    let free = [
        ("volumeName", allowed["volumeName"].is_null()),
        ("storageClassName", moves_class || old_class.is_null() && old_annotation.is_null()),
        ("volumeAttributesClassName", is_bound),
    ];
    free.iter().filter(|(_, is_free)| *is_free).for_each(|(name, _)| edits::restore(&mut allowed, &spec, &[name]));
    if allowed != *spec {
        spec.forbidden("spec is immutable after creation, but for a bound claim's size and volumeAttributesClassName");
    }

    let size = quantity(requested(claim));
    if size < quantity(requested(old)) && size <= quantity(&old["status"]["capacity"]["storage"]) {
        spec.below("resources.requests.storage").forbidden("field can not be less than status.capacity");
    }
    claim.holding(&spec).keeps(&old["spec"], &["volumeMode"]);
    let attributes = spec.field("volumeAttributesClassName");
    let is_applied = !old["status"]["currentVolumeAttributesClassName"].is_null();
    if is_applied && attributes.is_blank() && *attributes != old["spec"]["volumeAttributesClassName"] {
        attributes.forbidden("may not be unset once a class has been applied");
    }
}

fn status(status: &At) {
    const KEY: Format = |name| {
        formats::qualified_name(name)?;
        checks::rule(name == "storage" || name.contains('/'), "must be storage, or have a domain")
    };
    status.each_entry("capacity").for_each(|(_, amount)| amount.not_negative());
    for (name, amount) in status.each_entry("allocatedResources") {
        status.field("allocatedResources").has_text(name, KEY);
        amount.not_negative();
    }
    let states = status.field("allocatedResourceStatuses");
    for (name, state) in states.entries() {
        states.has_text(name, KEY);
        states.holding(state).one_of(&RESIZE_STATES);
    }
}
