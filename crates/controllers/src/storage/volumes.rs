//! The next step for a volume. It does no I/O.

use minke_model::Json;
use serde_json::{Value, json};

use super::{BOUND_BY_CONTROLLER, PROVISIONED_BY, annotation, matching};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Rest,
    SetPhase(&'static str),
    Edit(Value),
}

pub(super) const RELEASED: &str = "Released";

pub(super) fn is_released(volume: &Value) -> bool {
    matches!(volume["status"]["phase"].text(), RELEASED | "Failed")
}

/// `claim` is the one with the name in its `claimRef`, or null.
pub(super) fn next_step(volume: &Value, claim: &Value) -> Step {
    let phase = |phase| if volume["status"]["phase"] == phase { Step::Rest } else { Step::SetPhase(phase) };
    let release = || if is_released(volume) { Step::Rest } else { Step::SetPhase(RELEASED) };
    let is_disposable =
        !annotation(volume, PROVISIONED_BY).is_empty() && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
    match (volume["spec"]["claimRef"]["uid"].text(), claim["spec"]["volumeName"].text()) {
        ("", _) => phase("Available"),
        (uid, _) if uid != claim.uid() => release(),
        (_, "") if matching::shortcoming(volume, claim).is_some() => Step::Rest,
        (_, name) if ["", volume.name()].contains(&name) => phase("Bound"),
        // The claim has taken another volume.
        _ if is_disposable => release(),
        _ if annotation(volume, BOUND_BY_CONTROLLER).is_empty() => {
            Step::Edit(json!({"spec": {"claimRef": {"uid": null}}}))
        }
        _ => Step::Edit(json!({"metadata": {"annotations": {BOUND_BY_CONTROLLER: null}}, "spec": {"claimRef": null}})),
    }
}
