//! The little that an update may change in a pod.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::pod::{MIRROR, is_mirror};
use minke_model::{At, Json};
use minke_schema::defaults::APPARMOR_ANNOTATION;
use minke_schema::validation::REQUIRED;
use serde_json::Value;

use crate::amounts::is_same;
use crate::checks::Checks;

pub(super) fn annotations(pod: &At, old: &Value) {
    let (new, old) = (pod.field("metadata").field("annotations"), &old["metadata"]["annotations"]);
    let keys = new.entries().chain(old.entries()).map(|(key, _)| key);
    for key in keys.filter(|key| (*key == MIRROR || key.starts_with(APPARMOR_ANNOTATION)) && new[key] != old[key]) {
        new.entry(key, &Value::Null).forbidden("may not be added, changed or removed");
    }
}

pub(super) fn spec(spec: &At, old: &Value) {
    if spec.value == old || !has_same_containers(spec, old) || !keeps_deadline(spec, old) {
        return;
    }
    tolerations(spec, old);
    let gates: BTreeSet<_> = old["schedulingGates"].items().iter().map(|gate| gate["name"].text()).collect();
    for name in spec.each("schedulingGates").map(|gate| gate.field("name")).filter(|name| !gates.contains(name.text()))
    {
        name.forbidden("a gate can only be removed");
    }
    let is_gated = !gates.is_empty();
    if is_gated {
        placement(spec, old);
    }
    let (new, old) = (fixed_part(spec, is_gated), fixed_part(old, is_gated));
    let names = new.entries().chain(old.entries()).map(|(name, _)| name);
    let changed: BTreeSet<_> = names.filter(|name| !is_same(&new[name], &old[name])).collect();
    if !changed.is_empty() {
        spec.forbidden(format_args!(
            "pod updates may not change fields other than the containers' images, a shorter activeDeadlineSeconds, \
             added tolerations and removed schedulingGates; this one changes {}",
            Vec::from_iter(changed).join(", ")
        ));
    }
}

fn fixed_part(spec: &Value, is_gated: bool) -> Value {
    let mut spec = spec.clone();
    for list in ["containers", "initContainers"] {
        spec.items_mut(list).iter_mut().for_each(|container| _ = container.remove("image"));
    }
    ["activeDeadlineSeconds", "schedulingGates", "tolerations"].iter().for_each(|name| _ = spec.remove(name));
    if is_gated {
        free_placement(&mut spec);
    }
    spec
}

/// Takes out what says which nodes a pod may have. A gated pod and a suspended Job may change it.
pub(crate) fn free_placement(spec: &mut Value) {
    spec.remove("nodeSelector");
    let affinity = spec.or_set("affinity", serde_json::Map::new());
    affinity.remove("nodeAffinity");
}

fn has_same_containers(spec: &At, old: &Value) -> bool {
    let changed =
        ["containers", "initContainers"].into_iter().find(|list| spec[list].items().len() != old[list].items().len());
    changed.inspect(|list| spec.field(list).forbidden("pod updates may not add or remove containers")).is_none()
}

/// Whether the rest is worth checking, which upstream takes a raised deadline to settle.
fn keeps_deadline(spec: &At, old: &Value) -> bool {
    let deadline = spec.field("activeDeadlineSeconds");
    let (new, old) = (deadline.as_i64(), old["activeDeadlineSeconds"].as_i64());
    let is_raised = new.zip(old).is_some_and(|(new, old)| new > old);
    deadline.check(!is_raised && (new.is_some() || old.is_none()), "can only be set or lowered");
    !is_raised && new.is_none_or(|seconds| (0..=i32::MAX.into()).contains(&seconds))
}

fn tolerations(spec: &At, old: &Value) {
    fn identities(spec: &Value) -> BTreeSet<[&str; 4]> {
        let all = spec["tolerations"].items().iter();
        all.map(|toleration| ["key", "operator", "value", "effect"].map(|name| toleration[name].text())).collect()
    }
    if !identities(old).is_subset(&identities(spec)) {
        spec.field("tolerations").forbidden("those that exist can only have their tolerationSeconds changed");
    }
}

/// While a pod is gated, the set of nodes that it may have can be narrowed.
fn placement(spec: &At, old: &Value) {
    let selector = spec.field("nodeSelector");
    if old["nodeSelector"].entries().any(|(key, value)| selector[key] != *value) {
        selector.wrong("can only be added to");
    }
    let terms = spec.field("affinity").field("nodeAffinity").field(REQUIRED).field("nodeSelectorTerms");
    let old_terms = old["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].items();
    if !old_terms.is_empty() && terms.items().len() != old_terms.len() {
        return terms.wrong("no term can be added or removed");
    }
    for (index, (term, old)) in terms.items().iter().zip(old_terms).enumerate() {
        let is_kept =
            ["matchExpressions", "matchFields"].iter().all(|list| term[list].items().starts_with(old[list].items()));
        // An empty term matches no node, so anything added to it would widen it.
        if !is_kept || old.entries().next().is_none() && term != old {
            terms.entry(index, term).wrong("can only be added to");
        }
    }
}

pub(super) fn ephemeral_containers(pod: &At, old: &Value) {
    if is_mirror(pod) {
        return pod.entry("", &Value::Null).forbidden("static pods do not support ephemeral containers");
    }
    let list = pod.field("spec").field("ephemeralContainers");
    let by_name: BTreeMap<_, _> = list.items().iter().map(|container| (container["name"].text(), container)).collect();
    for container in old["spec"]["ephemeralContainers"].items() {
        if by_name.get(container["name"].text()) != Some(&container) {
            list.forbidden(format_args!("the ephemeral container {} may not be changed or removed", container["name"]));
        }
    }
}
