//! What CSI drivers say of themselves, of nodes, of their room and of what they have attached.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use minke_schema::validation::label_selector;
use serde_json::{Value, json};

use super::{driver_name, modes_and_class, volumes};
use crate::cells::{self, NONE, UNSET};
use crate::checks::{self, Checks, NOT_NEGATIVE};
use crate::declared::{AGE, CREATED_AT, Declared, NAME, column};
use crate::edits;

pub(crate) static DRIVER: Declared = Declared {
    default: default_driver,
    gated: &[("MutableCSINodeAllocatableCount", "spec.nodeAllocatableUpdatePeriodSeconds")],
    // Its generation starts at none.
    prepare: |driver, write| {
        if let Some(old) = write.old.filter(|old| old["spec"] != driver["spec"]) {
            let generation = old["metadata"]["generation"].as_i64().unwrap_or_default().saturating_add(1);
            driver.at("metadata").put("generation", generation.into());
        }
    },
    validate: validate_driver,
    needs_version_to_update: true,
    returns_deleted: true,
    columns: &[
        NAME,
        column("AttachRequired", |driver| driver["spec"]["attachRequired"].clone()).of_type("boolean"),
        column("PodInfoOnMount", |driver| driver["spec"]["podInfoOnMount"].clone()).of_type("boolean"),
        column("StorageCapacity", |driver| driver["spec"]["storageCapacity"].clone()).of_type("boolean"),
        column("TokenRequests", |driver| match driver["spec"]["tokenRequests"].items() {
            [] => UNSET.into(),
            requests => cells::joined(requests.iter().map(|request| request["audience"].text()), ""),
        }),
        column("RequiresRepublish", |driver| driver["spec"]["requiresRepublish"].clone()).of_type("boolean"),
        column("Modes", |driver| cells::joined(driver["spec"]["volumeLifecycleModes"].texts(), NONE)),
        AGE,
    ],
    ..Declared::PLAIN
};

pub(crate) static NODE: Declared = Declared {
    validate: validate_node,
    needs_version_to_update: true,
    returns_deleted: true,
    columns: &[NAME, column("Drivers", |node| cells::count(&node["spec"]["drivers"])).of_type("integer"), AGE],
    ..Declared::PLAIN
};

pub(crate) static CAPACITY: Declared = Declared {
    validate: |capacity, write| {
        label_selector(&capacity.field("nodeTopology"));
        capacity.field("storageClassName").conforms(formats::dns_subdomain);
        capacity.field("capacity").not_negative();
        write.old.inspect(|old| capacity.keeps(old, &["nodeTopology", "storageClassName"]));
    },
    needs_version_to_update: true,
    columns: &[NAME, CREATED_AT],
    ..Declared::PLAIN
};

pub(crate) static ATTACHMENT: Declared = Declared {
    default: |attachment| edits::visit(attachment, "spec.source.inlineVolumeSpec", &mut volumes::default_source),
    gated: &[
        ("MutableCSINodeAllocatableCount", "status.attachError.errorCode"),
        ("MutableCSINodeAllocatableCount", "status.detachError.errorCode"),
    ],
    prepare: |attachment, write| {
        edits::status_alone(attachment, write);
        if write.old.is_none() {
            attachment.put("status", json!({"attached": false}));
        }
    },
    validate: validate_attachment,
    needs_version_to_update: true,
    returns_deleted: true,
    columns: &[
        NAME,
        column("Attacher", |attachment| cells::text(&attachment["spec"]["attacher"])),
        column("PV", |attachment| cells::text(&attachment["spec"]["source"]["persistentVolumeName"])),
        column("Node", |attachment| cells::text(&attachment["spec"]["nodeName"])),
        column("Attached", |attachment| (attachment["status"]["attached"] == true).into()).of_type("boolean"),
        AGE,
    ],
    ..Declared::PLAIN
};

fn default_driver(driver: &mut Value) {
    let spec = driver.at("spec");
    spec.or_set("attachRequired", true);
    for name in ["podInfoOnMount", "storageCapacity", "requiresRepublish", "seLinuxMount"] {
        spec.or_set(name, false);
    }
    spec.or_set("fsGroupPolicy", "ReadWriteOnceWithFSType");
    spec.or_set("volumeLifecycleModes", json!(["Persistent"]));
}

fn validate_driver(driver: &At, write: Write) {
    let spec = driver.field("spec");
    spec.field("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
    let modes = spec.field("volumeLifecycleModes");
    modes.items().iter().for_each(|mode| modes.holding(mode).one_of(&["Persistent", "Ephemeral"]));
    let mut audiences = BTreeSet::new();
    for request in spec.each("tokenRequests") {
        request.field("audience").unique(&mut audiences);
        request.field("expirationSeconds").within(600..=1 << 32);
    }
    if let Some(old) = write.old {
        // The misspelt path is upstream's.
        spec.field("attachedRequired").holding(&spec["attachRequired"]).immutable(&old["spec"]["attachRequired"]);
        spec.keeps(&old["spec"], &["volumeLifecycleModes"]);
    }
}

fn validate_node(node: &At, write: Write) {
    let old = write.old.unwrap_or_default()["spec"]["drivers"].items();
    let old: std::collections::BTreeMap<_, _> = old.iter().map(|driver| (driver["name"].text(), driver)).collect();
    let mut names = BTreeSet::new();
    for driver in node.field("spec").each("drivers") {
        driver_name(&driver.field("name"));
        driver.field("name").unique(&mut names);
        driver.field("nodeID").needs(|id| checks::rule(id.len() <= 256, "must be at most 256 characters"));
        driver.below("allocatable.count").within(NOT_NEGATIVE);
        let mut keys = BTreeSet::new();
        for key in driver.value["topologyKeys"].items() {
            driver.holding(key).require();
            driver.holding(key).conforms(formats::qualified_name);
            if !keys.insert(key.text()) {
                driver.holding(key).duplicate();
            }
        }
        if let Some(old) = old.get(driver["name"].text()) {
            node.below("spec.drivers").holding(&driver).immutable(old);
        }
    }
}

fn validate_attachment(attachment: &At, write: Write) {
    let (spec, source) = (attachment.field("spec"), attachment.below("spec.source"));
    driver_name(&spec.field("attacher"));
    spec.field("nodeName").conforms(formats::dns_subdomain);
    match (source.set("persistentVolumeName"), source.set("inlineVolumeSpec")) {
        (None, None) => source.required("needs persistentVolumeName or inlineVolumeSpec"),
        (Some(_), Some(_)) => source.forbidden("may have only one of persistentVolumeName and inlineVolumeSpec"),
        (Some(name), None) => {
            name.require();
            name.conforms(formats::dns_subdomain);
        }
        (None, Some(volume)) => {
            modes_and_class(&volume);
            volume.field("csi").require();
            volumes::source(&volume);
        }
    }
    for error in ["status.attachError.message", "status.detachError.message"] {
        attachment.below(error).at_most_bytes(1024);
    }
    write.old.inspect(|old| attachment.keeps(old, &["spec"]));
}
