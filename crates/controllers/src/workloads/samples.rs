//! Pods in a few words, for the tests of decisions.

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::{Value, json};

use super::availability::note_readiness;
use super::pod::{FAILURES, INDEX, Pod, TRACKING};
use crate::framework::Object;

pub(super) fn at(second: i64) -> Timestamp {
    time::after(Timestamp::UNIX_EPOCH, second)
}

/// As in `a ready=10 revision=new, b failed tracked`. One that is only named is pending on the node `n`.
pub(super) fn pods(text: &str) -> Vec<Pod> {
    text.split(',').filter(|each| !each.is_empty()).map(|each| versions(&[(0, each)])).collect()
}

/// The last of a pod's versions, each of which was heard of at its second.
pub(super) fn versions(all: &[(i64, &str)]) -> Pod {
    let mut last = None;
    for (second, text) in all {
        let new = Object::whole(&pod(text));
        note_readiness(last.as_deref(), &new, at(*second));
        last = Some(new);
    }
    Pod::all(Vec::from_iter(last)).remove(0)
}

fn pod(text: &str) -> Value {
    let mut words = text.split_whitespace();
    let name = words.next();
    let mut pod = json!({
        "metadata": {"name": name, "uid": name}, "spec": {"nodeName": "n"},
        "status": {"conditions": [], "containerStatuses": [{"name": "main"}]},
    });
    for word in words {
        let (word, text) = word.split_once('=').unwrap_or((word, "0"));
        let number = || text.parse::<i64>().unwrap();
        match word {
            "running" => pod["status"]["phase"] = "Running".into(),
            "ready" => {
                pod["status"]["phase"] = "Running".into();
                let since = time::write(at(number()));
                pod["status"]["conditions"]
                    .push(json!({"type": "Ready", "status": "True", "lastTransitionTime": since}));
            }
            "succeeded" | "failed" => {
                pod["status"]["phase"] = if word == "failed" { "Failed" } else { "Succeeded" }.into();
                pod["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"] = time::write(at(number()));
            }
            "exit" => pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] = number().into(),
            "restarts" => pod["status"]["containerStatuses"][0]["restartCount"] = number().into(),
            "reason" => pod["status"]["reason"] = text.into(),
            "disrupted" => pod["status"]["conditions"].push(json!({"type": "DisruptionTarget", "status": "True"})),
            "node" => pod["spec"]["nodeName"] = text.into(),
            "created" => pod["metadata"]["creationTimestamp"] = time::write(at(number())),
            "deleting" => pod["metadata"]["deletionTimestamp"] = time::write(at(0)),
            "tracked" => pod["metadata"]["finalizers"] = json!([TRACKING]),
            "revision" => pod["metadata"]["labels"]["controller-revision-hash"] = text.into(),
            "cost" => pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"] = text.into(),
            "index" => pod["metadata"]["annotations"][INDEX] = text.into(),
            "failures" => pod["metadata"]["annotations"][FAILURES] = text.into(),
            _ => panic!("{word}"),
        }
    }
    pod
}

pub(super) fn names(pods: &[&Pod]) -> String {
    Vec::from_iter(pods.iter().map(|pod| pod.name())).join(" ")
}

/// `base`, with these fields of its `spec` and `status` set.
pub(super) fn with(mut base: Value, spec: &Value, status: &Value) -> Value {
    for (part, fields) in [("spec", spec), ("status", status)] {
        fields.entries().for_each(|(name, value)| base.at(part).put(name, value.clone()));
    }
    base
}
