//! Which volume suits a claim.

use minke_model::classes::STORAGE;
use minke_model::{Json, LabelSelector};
use minke_schema::Quantity;
use serde_json::{Value, json};

use super::BOUND_BY_CONTROLLER;

/// What a class names if its volumes are made by hand.
pub(crate) const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

pub(super) fn amount(resources: &Value) -> Quantity {
    resources["storage"].text().parse().unwrap_or(Quantity::ZERO)
}

pub(crate) fn requested(claim: &Value) -> Quantity {
    amount(&claim["spec"]["resources"]["requests"])
}

pub(super) fn capacity(volume: &Value) -> Quantity {
    amount(&volume["spec"]["capacity"])
}

pub(crate) fn waits_for_a_pod(class: &Value) -> bool {
    class["volumeBindingMode"] == "WaitForFirstConsumer"
}

/// Whether a class's `allowedTopologies` have room for a node with these labels.
pub(crate) fn allows(class: &Value, labels: &Value) -> bool {
    let holds = |rule: &Value| rule["values"].items().contains(&labels[rule["key"].text()]);
    let is_met = |rules: &[Value]| !rules.is_empty() && rules.iter().all(holds);
    let terms = class["allowedTopologies"].items();
    terms.is_empty() || terms.iter().any(|term| is_met(term["matchLabelExpressions"].items()))
}

/// A reference with no uid is to whichever claim has that name.
pub(super) fn is_reserved_for(volume: &Value, claim: &Value) -> bool {
    let reference = &volume["spec"]["claimRef"];
    reference["name"] == claim.name()
        && reference["namespace"] == claim.namespace()
        && ["", claim.uid()].contains(&reference["uid"].text())
}

/// Why a volume cannot serve a claim, even if it is reserved for it.
pub(super) fn shortcoming(volume: &Value, claim: &Value) -> Option<&'static str> {
    let (has, wants) = (&volume["spec"], &claim["spec"]);
    let lacks_a_mode = || {
        let modes = std::collections::BTreeSet::from_iter(has["accessModes"].texts());
        wants["accessModes"].texts().any(|mode| !modes.contains(mode))
    };
    Some(match () {
        () if volume.is_deleting() => "the volume is being deleted",
        () if capacity(volume) < requested(claim) => "requested PV is too small",
        () if has["volumeAttributesClassName"].text() != wants["volumeAttributesClassName"].text() => {
            "volumeAttributesClassName does not match"
        }
        () if has["volumeMode"] != wants["volumeMode"] => "incompatible volumeMode",
        () if lacks_a_mode() => "incompatible accessMode",
        () => return None,
    })
}

/// Why a volume that is not reserved cannot.
pub(super) fn mismatch(volume: &Value, claim: &Value) -> Option<&'static str> {
    let is_of_class = STORAGE.named_by(volume).unwrap_or_default() == STORAGE.named_by(claim).unwrap_or_default();
    shortcoming(volume, claim).or((!is_of_class).then_some("storageClassName does not match"))
}

/// It need not have the claim's class or labels.
pub(crate) fn reserved<'a>(mut volumes: impl Iterator<Item = &'a Value>, claim: &Value) -> Option<&'a Value> {
    volumes.find(|volume| is_reserved_for(volume, claim) && shortcoming(volume, claim).is_none())
}

/// Of the free volumes that suit, the one with the fewest access modes, and then the smallest.
pub(crate) fn best<'a>(volumes: impl Iterator<Item = &'a Value>, claim: &Value) -> Option<&'a Value> {
    let selector = claim["spec"].get("selector").map(LabelSelector::of);
    let suits = |volume: &&Value| {
        volume["spec"]["claimRef"].is_null()
            && mismatch(volume, claim).is_none()
            && selector.as_ref().is_none_or(|selector| selector.matches(&volume["metadata"]["labels"]))
    };
    volumes.filter(suits).min_by_key(|volume| (volume["spec"]["accessModes"].items().len(), capacity(volume)))
}

pub(super) fn reference(claim: &Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.namespace(), "name": claim.name(),
        "uid": claim.uid(), "resourceVersion": claim["metadata"]["resourceVersion"],
    })
}

/// The patch that gives a volume to a claim.
pub(crate) fn reservation(volume: &Value, claim: &Value) -> Value {
    let mut patch = json!({"spec": {"claimRef": reference(claim)}});
    if !is_reserved_for(volume, claim) {
        patch.put("metadata", json!({"annotations": {BOUND_BY_CONTROLLER: "yes"}}));
    }
    patch
}
