//! Holds pods to the Pod Security Standard that their namespace's labels name.

mod checks;
mod policy;

use std::collections::BTreeMap;

use minke_model::{Attempt, Findings, Json, Status, pod};
use minke_store::Store;
use serde_json::Value;

use self::checks::violations;
use self::policy::{Level, Policy};
use crate::forbidden;

/// Of the pods that are already in a namespace, when its labels change.
const MAX_PODS_CHECKED: usize = 3000;

/// For a create or an update. `namespace` is the one that the object is in.
pub(crate) fn admit(
    store: &Store,
    attempt: &Attempt,
    object: &Value,
    namespace: &Value,
    findings: &Findings,
) -> Result<(), Status> {
    let pod = match (&*attempt.kind.resource, attempt.subresource) {
        ("namespaces", _) => return admit_namespace(store, attempt, object, findings),
        ("pods", "" | "ephemeralcontainers") if runs_something_new(object, attempt.old) => {
            let policy = Policy::enforced(namespace);
            if let Some(list) = explain(policy, object) {
                return Err(forbidden(attempt, object, format!("violates PodSecurity \"{policy}\": {list}")));
            }
            object
        }
        ("podtemplates", "") => &object["template"],
        ("cronjobs.batch", "") => &object["spec"]["jobTemplate"]["spec"]["template"],
        ("replicationcontrollers" | "jobs.batch", "") => &object["spec"]["template"],
        ("deployments.apps" | "replicasets.apps" | "statefulsets.apps" | "daemonsets.apps", "") => {
            &object["spec"]["template"]
        }
        _ => return Ok(()),
    };
    let policy = Policy::warned_of(namespace);
    if let Some(list) = explain(policy, pod) {
        findings.warn(format_args!("would violate PodSecurity \"{policy}\": {list}"));
    }
    Ok(())
}

/// A pod that was there before its namespace's label can still be labelled, or lose its finalizers.
fn runs_something_new(object: &Value, old: &Value) -> bool {
    let [new, before] = [object, old].map(|it| pod::containers(&it["spec"]).map(|container| &container["image"]));
    old.is_null() || !new.eq(before)
}

fn explain(policy: Policy, pod: &Value) -> Option<String> {
    let all: Vec<_> = violations(policy, pod).map(|(reason, details)| format!("{reason} ({details})")).collect();
    (!all.is_empty()).then(|| all.join(", "))
}

fn admit_namespace(store: &Store, attempt: &Attempt, object: &Value, findings: &Findings) -> Result<(), Status> {
    let faults = policy::faults(object);
    if !faults.is_empty() {
        return Err(Status::invalid(attempt.kind, object.name(), &faults));
    }
    let (new, old) = (Policy::enforced(object), Policy::enforced(attempt.old));
    if new.level == Level::Privileged || new.version == old.version && new.level <= old.level {
        return Ok(());
    }
    // For each set of reasons, the first pod that has it and how many do.
    let mut offenders = BTreeMap::<String, (String, usize)>::new();
    let pods = store.list("pods", object.name());
    for pod in pods.iter().take(MAX_PODS_CHECKED).map(|pod| pod.value()) {
        let reasons: Vec<_> = violations(new, &pod).map(|(reason, _)| reason).collect();
        if !reasons.is_empty() {
            offenders.entry(reasons.join(", ")).or_insert_with(|| (pod.name().into(), 0)).1 += 1;
        }
    }
    if pods.len() > MAX_PODS_CHECKED {
        findings.warn(format_args!("only {MAX_PODS_CHECKED} of the {} existing pods were checked", pods.len()));
    }
    if !offenders.is_empty() {
        let name = object.name();
        findings.warn(format_args!(
            "existing pods in namespace {name:?} violate the new PodSecurity enforce level \"{new}\""
        ));
    }
    for (reasons, (first, count)) in offenders {
        match count - 1 {
            0 => findings.warn(format_args!("{first}: {reasons}")),
            1 => findings.warn(format_args!("{first} (and 1 other pod): {reasons}")),
            others => findings.warn(format_args!("{first} (and {others} other pods): {reasons}")),
        }
    }
    Ok(())
}
