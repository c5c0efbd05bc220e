//! LimitRanges: defaults for containers, and bounds for containers, pods and claims.

use minke_model::{Attempt, Findings, Json, Operation};
use minke_schema::{Quantity, Resources, pod_limits, pod_requests};
use minke_store::Store;
use serde_json::Value;

use crate::Verdict;

const ANNOTATION: &str = "kubernetes.io/limit-ranger";
/// The most breaches that a refusal lists.
const MAX_BREACHES: usize = 20;

fn amounts(list: &Value) -> Resources {
    Resources::parse(serde_json::from_value(list.clone()).ok().as_ref())
}

/// The namespace's limits of one type.
fn limits_for(store: &Store, namespace: &str, kind: &str) -> Vec<Value> {
    let ranges = store.list("limitranges", namespace).into_iter().map(|range| range.value());
    ranges.flat_map(|range| range["spec"]["limits"].items().to_vec()).filter(|limit| limit["type"] == kind).collect()
}

pub(crate) fn set_defaults(store: &Store, namespace: &str, pod: &mut Value) {
    let mut notes = Vec::new();
    for limit in limits_for(store, namespace, "Container") {
        for (list, noun) in [("containers", "container"), ("initContainers", "init container")] {
            for container in pod.at("spec").items_mut(list) {
                for (side, defaults, word) in
                    [("requests", "defaultRequest", "request"), ("limits", "default", "limit")]
                {
                    let mut set = Vec::new();
                    for (name, amount) in limit[defaults].entries() {
                        if container["resources"][side][name].is_null() {
                            container.at("resources").at(side).put(name, amount.clone());
                            set.push(name);
                        }
                    }
                    if !set.is_empty() {
                        notes.push(format!("{} {word} for {noun} {}", set.join(", "), container["name"].text()));
                    }
                }
            }
        }
    }
    if !notes.is_empty() {
        let note = format!("LimitRanger plugin set: {}", notes.join("; "));
        pod.at("metadata").at("annotations").put(ANNOTATION, note.into());
    }
}

pub(crate) fn check_pod(store: &Store, namespace: &str, spec: &Value) -> Verdict {
    let mut breaches = Vec::new();
    for limit in limits_for(store, namespace, "Container") {
        for container in ["containers", "initContainers"].into_iter().flat_map(|list| spec[list].items()) {
            let [requests, limits] = ["requests", "limits"].map(|side| amounts(&container["resources"][side]));
            compare(&limit, &requests, Some(&limits), &mut breaches);
        }
    }
    let for_pods = limits_for(store, namespace, "Pod");
    if !for_pods.is_empty() {
        let mut spec = spec.clone();
        spec.remove("overhead");
        let (requests, limits) = (pod_requests(&spec), pod_limits(&spec));
        for_pods.iter().for_each(|limit| compare(limit, &requests, Some(&limits), &mut breaches));
    }
    verdict(breaches)
}

pub(crate) fn check_claim(store: &Store, namespace: &str, spec: &Value) -> Verdict {
    let (requests, mut breaches) = (amounts(&spec["resources"]["requests"]), Vec::new());
    for limit in limits_for(store, namespace, "PersistentVolumeClaim") {
        compare(&limit, &requests, None, &mut breaches);
    }
    verdict(breaches)
}

/// A claim has no `limits`, so its request is what a maximum needs.
fn compare(bounds: &Value, requests: &Resources, limits: Option<&Resources>, breaches: &mut Vec<String>) {
    if breaches.len() >= MAX_BREACHES {
        return;
    }
    let kind = bounds["type"].text();
    let sides = |name: &str| [("request", requests.get(name)), ("limit", limits.and_then(|limits| limits.get(name)))];
    for (field, word) in [("min", "minimum"), ("max", "maximum")] {
        let is_max = field == "max";
        for (name, bound) in amounts(&bounds[field]).iter() {
            let sides = sides(name);
            let (needed, amount) = sides[usize::from(is_max && limits.is_some())];
            let is_beyond = |amount: &Quantity| if is_max { *amount > bound } else { *amount < bound };
            let beyond =
                |(side, amount): (&str, Option<Quantity>)| Some(format!("{side} is {}", amount.filter(is_beyond)?));
            let breach = match amount {
                None => Some(format!("no {needed} is specified")),
                Some(_) => beyond((needed, amount)).or_else(|| sides.into_iter().find_map(beyond)),
            };
            breaches.extend(breach.map(|breach| format!("{word} {name} usage per {kind} is {bound}, but {breach}")));
        }
    }
    for (name, most) in amounts(&bounds["maxLimitRequestRatio"]).iter().filter(|_| limits.is_some()) {
        let [request, limit] = sides(name).map(|(_, amount)| amount.map_or(0.0, |amount| amount.milli_value() as f64));
        let breach = match limit / request {
            _ if request == 0.0 || limit == 0.0 => "the request or the limit is absent or 0".into(),
            ratio if limit * 1000.0 > most.milli_value() as f64 * request => format!("provided ratio is {ratio:.6}"),
            _ => continue,
        };
        breaches.push(format!("{name} max limit to request ratio per {kind} is {most}, but {breach}"));
    }
}

fn verdict(mut breaches: Vec<String>) -> Verdict {
    breaches.dedup();
    breaches.truncate(MAX_BREACHES);
    match &breaches[..] {
        [] => Ok(()),
        [one] => Err(one.clone()),
        several => Err(format!("[{}]", several.join(", "))),
    }
}

/// Only for a write that a quota could refuse, so that renewals and reports do not fill their clients' logs.
pub(crate) fn warn_of_quotas(store: &Store, attempt: &Attempt, findings: &Findings) {
    let Attempt { kind, namespace, subresource, .. } = *attempt;
    let is_new = attempt.operation == Operation::Create && subresource.is_empty();
    let may_grow = subresource == "resize" || subresource.is_empty() && kind.resource == "persistentvolumeclaims";
    if kind.is_namespaced
        && (is_new || may_grow)
        && !["events", "resourcequotas", "localsubjectaccessreviews"].contains(&&*kind.plural)
        && let Some(quota) = store.list("resourcequotas", namespace).first()
    {
        findings.warn(format_args!("the ResourceQuota {:?} is stored, but minke does not enforce it", quota.key.name));
    }
}
