//! A container's own fields, and what init containers and ephemeral ones may not have.

use std::collections::BTreeSet;

use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use super::checks::Checks;
use super::{environment, handlers, resources, security};
use crate::resources::is_sidecar;

const WATCHES: [&str; 4] = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

pub(super) fn container(container: &At, spec: &Value) {
    container.field("image").require();
    container.field("imagePullPolicy").may_be_one_of(&["Always", "IfNotPresent", "Never"]);
    container.field("terminationMessagePolicy").may_be_one_of(&["File", "FallbackToLogsOnError"]);
    resize_policy(container, spec);
    environment::environment(container);
    handlers::probes(container);
    handlers::hooks(container, spec);
    resources::requirements(&container.field("resources"), false);
    container.set("securityContext").inspect(|context| security::container(context, spec));
}

fn resize_policy(container: &At, spec: &Value) {
    let (list, mut resized) = (container.field("resizePolicy"), BTreeSet::new());
    for policy in container.each("resizePolicy") {
        policy.field("resourceName").reported_at(&policy).unique(&mut resized);
        for (name, allowed) in
            [("resourceName", ["cpu", "memory"]), ("restartPolicy", ["NotRequired", "RestartContainer"])]
        {
            policy.field(name).reported_at(&list).needs_one_of(&allowed);
        }
        if spec["restartPolicy"] == "Never" && policy["restartPolicy"] != "NotRequired" {
            let field = policy.field("restartPolicy").reported_at(&list);
            field.wrong("must be NotRequired when the pod's restartPolicy is Never");
        }
    }
}

pub(super) fn init(container: &At) {
    if !is_sidecar(container) {
        for name in WATCHES {
            container.field(name).unwanted("is for apps and sidecars; an init container needs `restartPolicy: Always`");
        }
    }
}

/// `targets` are the names of the pod's other containers.
pub(super) fn ephemeral(container: &At, targets: &BTreeSet<&str>) {
    let cause = "cannot be set on an ephemeral container";
    WATCHES
        .iter()
        .chain(&["ports", "resizePolicy", "restartPolicy"])
        .for_each(|name| container.field(name).unwanted(cause));
    if container["resources"].entries().next().is_some() {
        container.field("resources").unwanted(cause);
    }
    for mount in container.each("volumeMounts") {
        mount.field("subPath").unwanted(cause);
        mount.field("subPathExpr").unwanted(cause);
    }
    if let Some(target) = container.set("targetContainerName").filter(|target| !targets.contains(target.text())) {
        target.raise(FaultKind::NotFound, target.quoted());
    }
}
