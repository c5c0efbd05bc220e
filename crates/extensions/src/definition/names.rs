//! A definition's names: their form, and its right to them.

use std::collections::BTreeSet;
use std::sync::Arc;

use minke_kinds::{Checks, dns_1035_label};
use minke_model::{At, Json, Kind};
use serde_json::{Value, json};

use super::is_established;
use crate::schema;

const APPROVAL: &str = "api-approved.kubernetes.io";

pub(super) fn check(names: &At) {
    ["plural", "singular"].iter().for_each(|field| names.field(field).may_be(dns_1035_label));
    ["kind", "listKind"].iter().for_each(|field| names.field(field).may_be(|it| dns_1035_label(&it.to_lowercase())));
    names.each("shortNames").chain(names.each("categories")).for_each(|name| name.conforms(dns_1035_label));
    let list_kind = names.field("listKind");
    list_kind.check(list_kind.is_blank() || *list_kind != names["kind"], "must differ from the kind");
}

#[derive(PartialEq)]
enum Approval {
    Missing,
    Malformed,
    Declined,
    Given,
}

/// None unless the group is one of Kubernetes' own.
fn approval(definition: &Value) -> Option<Approval> {
    let group = format!(".{}", definition["spec"]["group"].text());
    let has_host =
        |text: &str| text.split_once("://").is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with('/'));
    [".k8s.io", ".kubernetes.io"].iter().any(|domain| group.ends_with(domain)).then(|| {
        match definition["metadata"]["annotations"][APPROVAL].text() {
            "" => Approval::Missing,
            text if text.starts_with("unapproved") => Approval::Declined,
            text if schema::is_uri(text) && has_host(text) => Approval::Given,
            _ => Approval::Malformed,
        }
    })
}

pub(super) fn check_approval(definition: &At, old: Option<&Value>) {
    let annotations = definition.field("metadata").field("annotations");
    let annotation = annotations.entry(APPROVAL, &annotations.value[APPROVAL]);
    let requirement = "a protected group needs the URL of its approval, or a reason that starts with \"unapproved\"";
    match approval(definition) {
        same if same == old.and_then(approval) => {}
        Some(Approval::Missing) => annotation.required(requirement),
        Some(Approval::Malformed) => annotation.invalid(requirement),
        _ => {}
    }
}

/// Gives a definition those of its names that are free, and sets its conditions. Once it has had all of them, it is
/// established for good. `others` is what is served now, but for this definition's own kinds.
pub fn accept_names(definition: &mut Value, others: &[Arc<Kind>]) {
    let neighbours = || others.iter().filter(|kind| definition["spec"]["group"] == *kind.group);
    let resources = neighbours().flat_map(|kind| [&kind.plural, &kind.singular].into_iter().chain(&kind.short_names));
    let resources: BTreeSet<_> = resources.map(String::as_str).collect();
    let kinds: BTreeSet<_> = neighbours().flat_map(|kind| [kind.kind.as_str(), &kind.list_kind]).collect();

    let (wanted, held) = (&definition["spec"]["names"], &definition["status"]["acceptedNames"]);
    let (mut accepted, mut conflict) = (json!({}), None);
    for (field, taken, reason) in [
        ("plural", &resources, "PluralConflict"),
        ("singular", &resources, "SingularConflict"),
        ("shortNames", &resources, "ShortNamesConflict"),
        ("kind", &kinds, "KindConflict"),
        ("listKind", &kinds, "ListKindConflict"),
    ] {
        let clash = wanted[field].as_str().into_iter().chain(wanted[field].texts()).find(|name| taken.contains(name));
        accepted.put(field, if clash.is_some() { held } else { wanted }[field].clone());
        conflict = clash.map(|name| (reason, format!("{name:?} is already in use"))).or(conflict);
    }
    accepted.put("categories", wanted["categories"].clone());
    ["plural", "kind"].iter().for_each(|field| _ = accepted.or_set(field, ""));
    definition.at("status").put("acceptedNames", accepted);

    if let Some(approval) = approval(definition) {
        let (is_given, reason) = match approval {
            Approval::Given => (true, "ApprovedAnnotation"),
            Approval::Declined => (false, "UnapprovedAnnotation"),
            Approval::Malformed => (false, "InvalidAnnotation"),
            Approval::Missing => (false, "MissingAnnotation"),
        };
        let message = format!("{APPROVAL} is {}", definition["metadata"]["annotations"][APPROVAL]);
        set_condition(definition, "KubernetesAPIApprovalPolicyConformant", is_given, reason, &message);
    }
    match &conflict {
        Some((reason, message)) => set_condition(definition, "NamesAccepted", false, reason, message),
        None => set_condition(definition, "NamesAccepted", true, "NoConflicts", "no conflicts found"),
    }
    if conflict.is_none() {
        set_condition(definition, "Established", true, "InitialNamesAccepted", "the initial names have been accepted");
    } else if !is_established(definition) {
        set_condition(definition, "Established", false, "NotAccepted", "not all names are accepted");
    }
}

fn set_condition(definition: &mut Value, kind: &str, holds: bool, reason: &str, message: &str) {
    let status = if holds { "True" } else { "False" };
    definition.set_condition(json!({"type": kind, "status": status, "reason": reason, "message": message}));
}
