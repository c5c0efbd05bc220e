//! The next step for a claim. It does no I/O.

use minke_model::Json;
use minke_model::classes::{STORAGE, is_provisioned_locally};
use serde_json::{Value, json};

use super::matching::{self, NO_PROVISIONER, amount, capacity, requested};
use super::{BIND_COMPLETED, BOUND_BY_CONTROLLER, LOCAL_PROVISIONER, SELECTED_NODE, annotation, has_been_bound};

/// By these a provisioner knows the claims that it is to serve.
const PROVISIONER_MARKS: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];

/// What a decision looks at.
pub(super) struct Stock<'a> {
    /// The volume that the claim names. If it names none, those that are free or that name it.
    pub volumes: &'a [&'a Value],
    pub classes: &'a [Value],
    /// Whether the built-in provisioner runs.
    pub has_folders: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Rest,
    /// There is nothing to do but say why: a reason, and a message.
    Wait(&'static str, String),
    Warn(&'static str, String),
    /// A volume, and a patch of it.
    EditVolume(Value, Value),
    Edit(Value),
    SetStatus(Value),
    Lose(&'static str, &'static str),
    /// By the built-in provisioner, in this class.
    Provision(Value),
}

pub(super) fn next_step(claim: &Value, stock: &Stock) -> Step {
    let name = claim["spec"]["volumeName"].text();
    let volume = stock.volumes.iter().find(|volume| volume.name() == name);
    let is_free = |volume: &Value| volume["spec"]["claimRef"].is_null();
    let was_bound = has_been_bound(claim);
    let lose = |reason, why| if claim["status"]["phase"] == "Lost" { Step::Rest } else { Step::Lose(reason, why) };
    match volume {
        Some(volume) if matching::is_reserved_for(volume, claim) => bind(claim, volume, stock),
        Some(volume) if was_bound && is_free(volume) => bind(claim, volume, stock),
        Some(_) if was_bound => lose("ClaimMisbound", "Its volume has been given to another claim"),
        None if was_bound => lose("ClaimLost", "Its PersistentVolume no longer exists"),
        _ if claim.is_deleting() => Step::Rest,
        Some(volume) if is_free(volume) => match matching::mismatch(volume, claim) {
            Some(why) => Step::Warn("VolumeMismatch", format!("Cannot bind to requested volume {name:?}: {why}")),
            None => bind(claim, volume, stock),
        },
        Some(_) => Step::Warn("FailedBinding", format!("volume {name:?} already bound to a different claim.")),
        None if name.is_empty() => find_volume(claim, stock),
        None => Step::Wait("FailedBinding", format!("waiting for the volume {name:?} to be created")),
    }
}

fn find_volume(claim: &Value, stock: &Stock) -> Step {
    let class = stock.classes.iter().find(|class| STORAGE.named_by(claim) == Some(class.name()));
    // The scheduler then makes the choice, by reserving a volume or by naming a node.
    let is_delayed = class.is_some_and(matching::waits_for_a_pod);
    let volumes = || stock.volumes.iter().copied();
    let free = || matching::best(volumes().filter(|_| !is_delayed), claim);
    if let Some(volume) = matching::reserved(volumes(), claim).or_else(free) {
        return bind(claim, volume, stock);
    }
    if let (None, Some(default)) = (STORAGE.named_by(claim), STORAGE.default_among(stock.classes)) {
        return Step::Edit(json!({"spec": {"storageClassName": default.name()}}));
    }
    match (class, STORAGE.named_by(claim).unwrap_or_default()) {
        (Some(_), _) if is_delayed && annotation(claim, SELECTED_NODE).is_empty() => {
            Step::Wait("WaitForFirstConsumer", "waiting for first consumer to be created before binding".into())
        }
        (Some(class), _) => provision(claim, class, stock),
        (None, "") => {
            let message = "no persistent volumes available for this claim and no storage class is set";
            Step::Wait("FailedBinding", message.into())
        }
        (None, name) => Step::Warn("ProvisioningFailed", format!("storageclass.storage.k8s.io {name:?} not found")),
    }
}

fn provision(claim: &Value, class: &Value, stock: &Stock) -> Step {
    let failed = |why: &str| Step::Warn("ProvisioningFailed", why.into());
    match class["provisioner"].text() {
        LOCAL_PROVISIONER if stock.has_folders => Step::Provision(class.clone()),
        LOCAL_PROVISIONER => failed("only `minke up` provisions local folders"),
        NO_PROVISIONER => failed("no volume suits this claim, and its class has no provisioner"),
        name if name.starts_with("kubernetes.io/") => failed(&format!("no volume plugin matched name: {name}")),
        name if annotation(claim, PROVISIONER_MARKS[0]) != name => {
            Step::Edit(json!({"metadata": {"annotations": provisioner_marks(name)}}))
        }
        name => {
            let message =
                format!("Waiting for a volume to be created by the external provisioner '{name}', or by hand");
            Step::Wait("ExternalProvisioning", message)
        }
    }
}

fn provisioner_marks(provisioner: &str) -> Value {
    PROVISIONER_MARKS.into_iter().map(|mark| (mark, provisioner)).collect()
}

fn bind(claim: &Value, volume: &Value, stock: &Stock) -> Step {
    let is_local = stock.has_folders && is_provisioned_locally(volume);
    if volume["spec"]["claimRef"]["uid"] != claim.uid() {
        return Step::EditVolume(volume.clone(), matching::reservation(volume, claim));
    }
    if !has_been_bound(claim) {
        let mut marks = json!({});
        if claim["spec"]["volumeName"] != volume.name() {
            marks = if is_local { provisioner_marks(LOCAL_PROVISIONER) } else { marks };
            marks.put(BOUND_BY_CONTROLLER, "yes".into());
        }
        marks.put(BIND_COMPLETED, "yes".into());
        return Step::Edit(json!({"metadata": {"annotations": marks}, "spec": {"volumeName": volume.name()}}));
    }
    let (status, spec) = (&claim["status"], &volume["spec"]);
    match () {
        // That is the volume's own next step.
        () if volume["status"]["phase"] != "Bound" => Step::Rest,
        () if status["phase"] != "Bound" => Step::SetStatus(json!({
            "phase": "Bound", "accessModes": spec["accessModes"], "capacity": spec["capacity"],
            "currentVolumeAttributesClassName": spec["volumeAttributesClassName"],
        })),
        () if status["accessModes"] != spec["accessModes"] => {
            Step::SetStatus(json!({"accessModes": spec["accessModes"]}))
        }
        () if requested(claim) <= amount(&status["capacity"]) => Step::Rest,
        () if !is_local => Step::Wait("ExternalExpanding", "waiting for an external controller to expand it".into()),
        // A folder has no size, so only the figures change.
        () if capacity(volume) < requested(claim) => {
            let size = &claim["spec"]["resources"]["requests"]["storage"];
            Step::EditVolume(volume.clone(), json!({"spec": {"capacity": {"storage": size}}}))
        }
        () => Step::SetStatus(json!({"capacity": spec["capacity"]})),
    }
}
