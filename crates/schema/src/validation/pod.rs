//! A pod or a template: the rules for its own fields, and the way in to the rest.

use std::collections::BTreeSet;

use minke_model::formats::{dns_label, dns_subdomain, qualified_name};
use minke_model::{At, Json};

use super::checks::{Checks, unpadded};
use super::{annotations, container, labels, mounts, network, resources, scheduling, security, volumes, windows};

/// All but its common metadata.
pub fn pod(pod: &At, is_new: bool) {
    let at = pod.field("spec");
    pod_annotations(pod);
    // A name that is too long is refused anyway, and would be copied for each volume.
    spec(&at, if pod.name().len() <= 253 { pod.name() } else { "" });
    containers(&at).for_each(|container| container.field("image").may_be(unpadded));
    if is_new {
        at.field("ephemeralContainers").unwanted("can only be added to a pod that already runs");
        if !at["schedulingGates"].is_null() {
            at.field("nodeName").unwanted("cannot be set until the schedulingGates have been removed");
        }
        annotations::match_fields(&pod["metadata"]["annotations"], &at);
    }
}

/// The annotations that have a meaning on a pod.
pub fn pod_annotations(pod: &At) {
    annotations::check(&pod.field("metadata").field("annotations"), &pod["spec"]);
}

pub fn template(template: &At) {
    let [own_labels, own_annotations] =
        ["labels", "annotations"].map(|name| template.field("metadata").field(name).reported_at(&template.field(name)));
    let at = template.field("spec");
    labels::labels(&own_labels);
    labels::annotations(&own_annotations);
    annotations::check(&own_annotations, &at);
    annotations::match_fields(&own_annotations, &at);
    spec(&at, "");
    at.field("ephemeralContainers").unwanted("cannot be in a template");
}

/// `name` is empty in a template.
fn spec(spec: &At, name: &str) {
    spec.field("restartPolicy").may_be_one_of(&["Always", "OnFailure", "Never"]);
    spec.field("activeDeadlineSeconds").within(1..=i32::MAX.into());
    for field in ["serviceAccountName", "runtimeClassName", "nodeName"] {
        spec.set(field).inspect(|name| name.conforms(dns_subdomain));
    }
    spec.each("readinessGates").for_each(|gate| gate.field("conditionType").conforms(qualified_name));

    let volumes = volumes::volumes(spec, name);
    if spec["containers"].items().is_empty() {
        spec.field("containers").required("needs at least one container");
    }
    let mut names = BTreeSet::new();
    // Of two with one name, upstream blames the init container, and a reader the later one.
    let order = if spec.is_exact() { ["initContainers", "containers"] } else { ["containers", "initContainers"] };
    order.iter().flat_map(|list| spec.each(list)).for_each(|each| each.field("name").unique(&mut names));
    let targets = names.clone();
    for each in spec.each("ephemeralContainers") {
        each.field("name").unique(&mut names);
        container::ephemeral(&each, &targets);
    }
    spec.each("initContainers").for_each(|each| container::init(&each));
    for each in containers(spec) {
        each.field("name").needs(dns_label);
        container::container(&each, spec);
        mounts::mounts(&each, &volumes);
    }
    network::network(spec);
    resources::pod(spec);
    security::pod(spec);
    windows::system(spec);
    scheduling::scheduling(spec);
}

/// The init containers, the apps, then the ephemeral containers.
pub fn containers<'a>(spec: &At<'a>) -> impl Iterator<Item = At<'a>> + use<'a> {
    spec.each("initContainers").chain(spec.each("containers")).chain(spec.each("ephemeralContainers"))
}
