//! A container's own fields, and what init containers, sidecars and apps may each have.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::{environment, handlers, resources, security};
use crate::field_path::At;
use crate::resources::is_sidecar;
use minke_model::formats::{path, unbroken};

pub(super) fn container(container: &Container, spec: &PodSpec, at: &At) {
    at.text("image", container.image.as_deref().unwrap_or_default(), unbroken);
    at.choice("imagePullPolicy", &container.image_pull_policy, &["Always", "IfNotPresent", "Never"]);
    at.optional_text("workingDir", &container.working_dir, path);
    at.optional_text("terminationMessagePath", &container.termination_message_path, path);
    at.choice("terminationMessagePolicy", &container.termination_message_policy, &["File", "FallbackToLogsOnError"]);
    let has_rules = container.restart_policy_rules.iter().flatten().next().is_some();
    at.gated("restartPolicyRules", has_rules, "ContainerRestartRules");
    let mut resized = BTreeSet::new();
    for (policy, at) in at.each("resizePolicy", &container.resize_policy) {
        at.choice("resourceName", &policy.resource_name, &["cpu", "memory"]);
        at.unique("resourceName", &policy.resource_name, &mut resized);
        at.choice("restartPolicy", &policy.restart_policy, &["NotRequired", "RestartContainer"]);
        let contradicts =
            policy.restart_policy == "RestartContainer" && spec.restart_policy.as_deref() == Some("Never");
        at.field("restartPolicy").require(!contradicts, "must be NotRequired when the pod's restartPolicy is Never");
    }
    environment::environment(container, at);
    handlers::probes(container, at);
    handlers::hooks(container, spec, at);
    if let Some((requirements, at)) = at.set("resources", &container.resources) {
        resources::requirements(requirements, &at);
    }
    if let Some((context, at)) = at.set("securityContext", &container.security_context) {
        security::container(context, spec, &at);
    }
}

/// Only a sidecar has a restart policy of its own, and an init container that is not one has no probes or hooks.
pub(super) fn restart_rules(spec: &PodSpec, at: &At) {
    for (app, at) in at.each_of("containers", &spec.containers) {
        let cause = "is not supported here: set the pod's restartPolicy, or move a sidecar to initContainers";
        at.field("restartPolicy").require(app.restart_policy.is_none(), cause);
    }
    for (init, at) in at.each("initContainers", &spec.init_containers).filter(|(init, _)| !is_sidecar(init)) {
        if let Some((policy, at)) = at.set("restartPolicy", &init.restart_policy) {
            at.error(format_args!("{policy:?} is not supported: it can only be Always, which makes a sidecar"));
            continue;
        }
        for (name, is_set) in [
            ("lifecycle", init.lifecycle.is_some()),
            ("livenessProbe", init.liveness_probe.is_some()),
            ("readinessProbe", init.readiness_probe.is_some()),
            ("startupProbe", init.startup_probe.is_some()),
        ] {
            at.field(name)
                .require(!is_set, "is for apps and sidecars; an init container needs `restartPolicy: Always`");
        }
    }
}
