//! The `resource.k8s.io` group: classes of devices, claims on them, and the slices in which drivers list them.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use minke_schema::validation::node_selector;
use serde_json::Value;

use crate::checks::{self, Checks, NOT_NEGATIVE, POSITIVE};
use crate::declared::{AGE, Declared, NAME, column};
use crate::storage::driver_name;
use crate::{cells, edits};

/// The most requests, constraints, selectors or configurations in one list.
const MAX_ITEMS: usize = 32;

pub(crate) static CLASS: Declared = Declared {
    gated: &[("DRAExtendedResource", "spec.extendedResourceName")],
    validate: |class, _| {
        device_selectors(&class.field("spec"));
        configurations(&class.field("spec"));
    },
    generation: &["spec"],
    returns_deleted: true,
    ..Declared::PLAIN
};

pub(crate) static CLAIM: Declared = Declared {
    default: |claim| default_requests(claim.at("spec")),
    gated: &[
        ("DRAConsumableCapacity", "spec.devices.requests.*.exactly.capacity"),
        ("DRAConsumableCapacity", "spec.devices.requests.*.firstAvailable.*.capacity"),
        ("DRAConsumableCapacity", "spec.devices.constraints.*.distinctAttribute"),
    ],
    prepare: edits::status_alone,
    validate: validate_claim,
    returns_deleted: true,
    columns: &[NAME, column("State", state), AGE],
    ..Declared::PLAIN
};

pub(crate) static CLAIM_TEMPLATE: Declared = Declared {
    default: |template| default_requests(template.at("spec").at("spec")),
    validate: |template, write| {
        checks::labels(&template.below("spec.metadata.labels"));
        checks::annotations(&template.below("spec.metadata.annotations"));
        claim_spec(&template.below("spec.spec"));
        write.old.inspect(|old| template.keeps(old, &["spec"]));
    },
    returns_deleted: true,
    ..Declared::PLAIN
};

pub(crate) static SLICE: Declared = Declared {
    gated: &[
        ("DRADeviceTaints", "spec.devices.*.taints"),
        ("DRAPartitionableDevices", "spec.sharedCounters"),
        ("DRAPartitionableDevices", "spec.perDeviceNodeSelection"),
        ("DRAPartitionableDevices", "spec.devices.*.consumesCounters"),
    ],
    validate: validate_slice,
    generation: &["spec"],
    returns_deleted: true,
    selected: |slice, field| {
        matches!(field, "spec.nodeName" | "spec.driver").then(|| cells::plain(edits::below(slice, field)))
    },
    columns: &[
        NAME,
        column("Node", |slice| cells::text(&slice["spec"]["nodeName"])),
        column("Driver", |slice| cells::text(&slice["spec"]["driver"])),
        column("Pool", |slice| cells::text(&slice["spec"]["pool"]["name"])),
        AGE,
    ],
    ..Declared::PLAIN
};

fn default_requests(spec: &mut Value) {
    for path in ["devices.requests.*.exactly", "devices.requests.*.firstAvailable.*"] {
        edits::visit(spec, path, &mut |request| {
            if request.or_set("allocationMode", "ExactCount") == "ExactCount" {
                request.or_set("count", 1);
            }
            edits::visit(request, "tolerations.*", &mut |toleration| _ = toleration.or_set("operator", "Equal"));
        });
    }
}

fn validate_claim(claim: &At, write: Write) {
    claim_spec(&claim.field("spec"));
    let Some(old) = write.old else { return };
    claim.keeps(old, &["spec"]);
    let status = claim.field("status");
    match status.set("allocation") {
        None => status.field("reservedFor").unwanted("needs an allocation"),
        Some(_) if old["status"]["allocation"].is_null() => {}
        Some(allocation) => allocation.immutable(&old["status"]["allocation"]),
    }
}

fn claim_spec(spec: &At) {
    let devices = spec.field("devices");
    if !["requests", "constraints"].iter().all(|list| devices.field(list).at_most_items(MAX_ITEMS)) {
        return;
    }
    let mut known = BTreeSet::new();
    for request in named(&devices, "requests") {
        let name = request.value["name"].text();
        known.insert((name, None));
        request.set("exactly").inspect(wanted_devices);
        for alternative in named(&request, "firstAvailable") {
            known.insert((name, alternative.value["name"].as_str()));
            wanted_devices(&alternative);
        }
        match ["exactly", "firstAvailable"].map(|way| request[way].is_null()) {
            [true, true] => request.required("needs exactly or firstAvailable"),
            _ => request.exactly_one(&["exactly", "firstAvailable"]),
        }
    }
    for name in devices.each("constraints").chain(devices.each("config")).flat_map(|entry| entry.each("requests")) {
        let mut parts = name.value.text().splitn(2, '/');
        let is_known = known.contains(&(parts.next().unwrap_or_default(), parts.next()));
        name.check(is_known, "must be a request of this claim, or request/alternative");
    }
    devices.each("constraints").for_each(|constraint| _ = constraint.field("matchAttribute").require());
    configurations(&devices);
}

/// The items of a list in which each has a name of its own.
fn named<'a>(parent: &At<'a>, list: &str) -> Vec<At<'a>> {
    let mut names = BTreeSet::new();
    let check = |item: &At<'a>| {
        item.field("name").conforms(formats::dns_label);
        item.field("name").unique(&mut names);
    };
    parent.each(list).inspect(check).collect()
}

fn wanted_devices(request: &At) {
    request.field("deviceClassName").needs(formats::dns_subdomain);
    device_selectors(request);
    let count = request.field("count");
    match request["allocationMode"].text() {
        "All" => count.check(count.is_null(), "may not be set when allocationMode is All"),
        "ExactCount" => count.within(POSITIVE),
        _ => request.field("allocationMode").one_of(&["All", "ExactCount"]),
    }
}

fn device_selectors(parent: &At) {
    parent.field("selectors").at_most_items(MAX_ITEMS);
    for cel in parent.each("selectors").map(|selector| selector.field("cel")).filter(At::require) {
        cel.field("expression").check(cel["expression"] != "", "must be an expression");
        cel.field("expression").at_most_bytes(10 << 10);
    }
}

fn configurations(parent: &At) {
    parent.field("config").at_most_items(MAX_ITEMS);
    for opaque in parent.each("config").map(|entry| entry.field("opaque")).filter(At::require) {
        driver_name(&opaque.field("driver"));
        opaque.field("parameters").require();
    }
}

fn validate_slice(slice: &At, write: Write) {
    let (spec, pool) = (slice.field("spec"), slice.below("spec.pool"));
    driver_name(&spec.field("driver"));
    pool.field("name").needs(|name| name.split('/').try_for_each(formats::dns_subdomain));
    pool.field("generation").within(NOT_NEGATIVE);
    pool.field("resourceSliceCount").within(POSITIVE);
    let places = ["nodeName", "nodeSelector", "allNodes"];
    if places.iter().all(|name| spec[name].is_null()) {
        spec.required("needs nodeName, nodeSelector or allNodes");
    } else {
        spec.exactly_one(&places);
    }
    spec.set("nodeName").inspect(|name| name.conforms(formats::dns_subdomain));
    spec.set("nodeSelector").inspect(node_selector);
    spec.field("devices").at_most_items(128);
    named(&spec, "devices");
    if let Some(old) = write.old {
        spec.keeps(&old["spec"], &["driver", "nodeName"]);
        pool.keeps(&old["spec"]["pool"], &["name"]);
    }
}

fn state(claim: &Value) -> Value {
    let is_allocated = !claim["status"]["allocation"].is_null();
    let is_reserved = is_allocated && !claim["status"]["reservedFor"].is_null();
    let states = [(claim.is_deleting(), "deleted"), (is_allocated, "allocated"), (is_reserved, "reserved")];
    cells::joined(states.iter().filter(|(holds, _)| *holds).map(|(_, state)| state), "pending")
}
