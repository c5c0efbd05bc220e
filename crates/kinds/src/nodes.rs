//! Nodes.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use serde_json::{Value, json};

use crate::cells::{self, NONE, UNKNOWN};
use crate::checks::{Checks, label_value_or_empty};
use crate::declared::{AGE, Declared, NAME, column};
use crate::{addresses, amounts, edits};

pub(crate) static RULES: Declared = Declared {
    default,
    gated: &[("DynamicKubeletConfig", "spec.configSource"), ("DynamicKubeletConfig", "status.config")],
    validate,
    is_created_with_status: true,
    selected: |node, field| (field == "spec.unschedulable").then(|| is_cordoned(node).to_string()),
    columns: &[
        NAME,
        column("Status", status),
        column("Roles", roles),
        AGE,
        column("Version", |node| cells::text(&node["status"]["nodeInfo"]["kubeletVersion"])),
        column("Internal-IP", |node| address(node, "InternalIP")).wide(),
        column("External-IP", |node| address(node, "ExternalIP")).wide(),
        column("OS-Image", |node| fact(node, "osImage")).wide(),
        column("Kernel-Version", |node| fact(node, "kernelVersion")).wide(),
        column("Container-Runtime", |node| fact(node, "containerRuntimeVersion")).wide(),
    ],
    ..Declared::PLAIN
};

fn default(node: &mut Value) {
    let status = node.at("status");
    if status["allocatable"].is_null() {
        status.put("allocatable", status["capacity"].clone());
    }
    for list in ["capacity", "allocatable"] {
        edits::visit(status, list, &mut minke_schema::defaults::round_resources);
    }
    // A client that knows only the older field wins where they disagree.
    let spec = node.at("spec");
    if spec["podCIDR"].is_null() {
        spec.put("podCIDR", spec["podCIDRs"][0].clone());
    } else if spec["podCIDRs"][0] != spec["podCIDR"] {
        spec.put("podCIDRs", json!([spec["podCIDR"]]));
    }
}

fn validate(node: &At, write: Write) {
    let (spec, status) = (node.field("spec"), node.field("status"));
    // Upstream reports the spec's taints under the metadata.
    taints(&node.field("metadata").holding(spec.value));
    for list in ["capacity", "allocatable"].map(|name| status.field(name)) {
        list.entries().for_each(|(name, _)| amounts::amount(name, &list.field(name)));
    }
    let ranges: Vec<_> = spec.each("podCIDRs").filter_map(|range| addresses::range(&range)).collect();
    let is_sound = addresses::is_one_of_each_family(&ranges) && spec["podCIDRs"].items().len() <= ranges.len().max(1);
    spec.field("podCIDRs").check(is_sound, "may hold one range of each IP family");

    let Some(old) = write.old else { return };
    let mut seen = BTreeSet::new();
    for address in status.each("addresses") {
        if !seen.insert((address.value["type"].text(), address.value["address"].text())) {
            address.duplicate();
        }
    }
    for name in ["podCIDRs", "providerID"] {
        if !old["spec"][name].is_null() && old["spec"][name] != spec[name] {
            spec.field(name).forbidden("may not change once it is set");
        }
    }
    spec.may_not_change(&old["spec"], &["externalID"]);
}

fn taints(parent: &At) {
    let mut seen = BTreeSet::new();
    for taint in parent.each("taints") {
        taint.field("key").conforms(formats::qualified_name);
        taint.field("value").conforms(label_value_or_empty);
        taint.field("effect").needs_one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        if !seen.insert((taint.value["key"].text(), taint.value["effect"].text())) {
            taint.duplicate();
        }
    }
}

fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

fn status(node: &Value) -> Value {
    let readiness = match node.condition("Ready") {
        Value::Null => "Unknown",
        ready if ready["status"] == "True" => "Ready",
        _ => "NotReady",
    };
    cells::joined([readiness].into_iter().chain(is_cordoned(node).then_some("SchedulingDisabled")), "")
}

fn roles(node: &Value) -> Value {
    let labels = &node["metadata"]["labels"];
    let by_key = labels.entries().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
    let roles = by_key.chain(labels["kubernetes.io/role"].as_str()).filter(|role| !role.is_empty());
    cells::joined(roles.collect::<BTreeSet<_>>(), NONE)
}

fn address(node: &Value, kind: &str) -> Value {
    let found = node["status"]["addresses"].items().iter().find(|address| address["type"] == kind);
    cells::or(&found.unwrap_or_default()["address"], NONE)
}

fn fact(node: &Value, name: &str) -> Value {
    cells::or(&node["status"]["nodeInfo"][name], UNKNOWN)
}
