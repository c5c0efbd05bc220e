//! Deployments.

use minke_model::{At, Json, Write};
use serde_json::Value;

use super::columns::{CONTAINERS, IMAGES, READY_OF_WANTED, counted};
use super::{check_counts, check_share, columns, not_negative, number, old, replicas};
use crate::checks::Checks;
use crate::declared::{AGE, Declared, NAME, column};

pub(crate) static DEPLOYMENT: Declared = Declared {
    default,
    gated: &[("DeploymentReplicaSetTerminatingReplicas", "status.terminatingReplicas")],
    template: Some("spec.template"),
    prepare: |deployment, write| {
        if write.subresource == "status" {
            deployment.at("metadata").put("labels", old(write)["metadata"]["labels"].clone());
        }
    },
    validate,
    // Its annotations are copied to its ReplicaSets.
    generation: &["spec", "metadata.annotations"],
    columns: &[
        NAME,
        READY_OF_WANTED,
        column("Up-to-date", |deployment| counted(deployment, "updatedReplicas")),
        column("Available", |deployment| counted(deployment, "availableReplicas")),
        AGE,
        CONTAINERS,
        IMAGES,
        columns::SELECTOR,
    ],
    ..Declared::PLAIN
};

fn default(deployment: &mut Value) {
    replicas::default(deployment);
    let spec = deployment.at("spec");
    spec.or_set("revisionHistoryLimit", 10);
    spec.or_set("progressDeadlineSeconds", 600);
    let strategy = spec.at("strategy");
    if strategy.or_set("type", "RollingUpdate") == "RollingUpdate" {
        ["maxUnavailable", "maxSurge"].iter().for_each(|name| _ = strategy.at("rollingUpdate").or_set(name, "25%"));
    }
}

fn validate(deployment: &At, write: Write) {
    if write.subresource == "status" {
        return check_counts(deployment, old(write), &["updatedReplicas", "readyReplicas", "availableReplicas"]);
    }
    let spec = deployment.field("spec");
    not_negative(&spec, &["revisionHistoryLimit", "progressDeadlineSeconds"]);
    let deadline = spec.field("progressDeadlineSeconds");
    deadline.check(number(&deadline) > number(&spec["minReadySeconds"]), "must be greater than minReadySeconds");
    let strategy = spec.field("strategy");
    let rolling = strategy.field("rollingUpdate");
    match strategy["type"].text() {
        "Recreate" => rolling.unwanted("may not be specified when strategy `type` is 'Recreate'"),
        "RollingUpdate" => {
            let unavailable = rolling.field("maxUnavailable");
            let shares = [check_share(&unavailable, false), check_share(&rolling.field("maxSurge"), true)];
            unavailable.check(shares != [0, 0], "may not be 0 when maxSurge is 0");
        }
        _ => strategy.field("type").reported_at(&strategy).one_of(&["Recreate", "RollingUpdate"]),
    }
    replicas::validate(deployment, write);
}
