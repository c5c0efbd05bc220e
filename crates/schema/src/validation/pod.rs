//! A defaulted pod: the rules for its own fields, and the way in to the rest.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};

use super::metadata::metadata;
use super::{container, network, resources, scheduling, security, volumes};
use crate::field_path::At;
use minke_model::formats::{dns_label, dns_subdomain, qualified_name};

pub(crate) fn pod(pod: &Pod, at: &At) {
    metadata(&pod.metadata, at);
    let Some(spec) = &pod.spec else { return at.field("spec").error("is required") };
    security::annotations(&pod.metadata, spec, &at.field("metadata.annotations"));
    let at = &at.field("spec");
    at.choice("restartPolicy", &spec.restart_policy, &["Always", "OnFailure", "Never"]);
    at.number("activeDeadlineSeconds", spec.active_deadline_seconds, 1..=i32::MAX.into());
    at.optional_text("serviceAccountName", &spec.service_account_name, dns_subdomain);
    at.optional_text("runtimeClassName", &spec.runtime_class_name, dns_subdomain);
    at.choice("os.name", spec.os.as_ref().map(|os| &os.name), &["linux", "windows"]);
    for (gate, at) in at.each("readinessGates", &spec.readiness_gates) {
        at.text("conditionType", &gate.condition_type, qualified_name);
    }
    let debugged = spec.ephemeral_containers.iter().flatten().next().is_some();
    at.field("ephemeralContainers").require(!debugged, "can only be added to a pod that already runs");

    let volumes = volumes::volumes(spec, at);
    at.field("containers").require(!spec.containers.is_empty(), "needs at least one container");
    let mut names = BTreeSet::new();
    for (each, at) in containers(spec, at) {
        at.text("name", &each.name, dns_label);
        at.unique("name", &each.name, &mut names);
        container::container(each, spec, &at);
        volumes::mounts(each, &volumes, &at);
    }
    container::restart_rules(spec, at);
    network::network(spec, at);
    resources::pod(spec, at);
    security::pod(spec, at);
    scheduling::scheduling(spec, at);
}

/// The init containers, then the apps.
pub(super) fn containers<'v, 'a>(spec: &'v PodSpec, at: &At<'a>) -> impl Iterator<Item = (&'v Container, At<'a>)> {
    at.each("initContainers", &spec.init_containers).chain(at.each_of("containers", &spec.containers))
}
