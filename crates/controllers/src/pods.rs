//! What several controllers ask of a pod, or do to one.

use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
pub(crate) use minke_model::pod::{is_finished, is_shutdown};
use serde_json::{Value, json};

use crate::framework::conditions::Condition;
use crate::framework::{Cache, Object, found};

/// Empty if it is not bound.
pub(crate) fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].text()
}

/// The reference to the owner that manages it.
pub(crate) fn controller_of(object: &Value) -> Option<&Value> {
    object["metadata"]["ownerReferences"].items().iter().find(|owner| owner["controller"] == true)
}

/// Those that run for as long as the pod does: its sidecars and its apps.
pub(crate) fn lasting_containers(pod: &Value) -> impl Iterator<Item = &Value> {
    let sidecars = pod["spec"]["initContainers"].items().iter().filter(|each| each["restartPolicy"] == "Always");
    pod["spec"]["containers"].items().iter().chain(sidecars)
}

/// A pod's conditions also say which generation of it they are about.
pub(crate) fn condition(pod: &Value, condition: Condition) -> Value {
    let mut entry = condition.of(pod, Timestamp::now());
    entry.put("observedGeneration", pod["metadata"]["generation"].clone());
    entry
}

/// The condition by which a pod's owner learns that its end is no fault of its own.
pub(crate) fn disruption(pod: &Value, reason: &str, message: &str) -> Value {
    condition(pod, Condition { kind: "DisruptionTarget", status: "True", reason, message })
}

/// Says why, and then deletes it gracefully.
pub(crate) async fn disrupt(pods: &Cache, object: &Object, reason: &str, message: &str) -> Result<(), Error> {
    let pod = object.value();
    found(pods.patch_status(&pod, json!({"conditions": [disruption(&pod, reason, message)]})).await)?;
    pods.delete(object, Value::Null).await
}

/// A number of pods, or a percentage of `whole` rounded up.
pub(crate) fn share(amount: &Value, whole: i64) -> i64 {
    hundredths(amount, whole).saturating_add(99) / 100
}

pub(crate) fn share_rounded_down(amount: &Value, whole: i64) -> i64 {
    hundredths(amount, whole) / 100
}

fn hundredths(amount: &Value, whole: i64) -> i64 {
    let percentage = || amount.text().strip_suffix('%')?.parse::<i64>().ok();
    amount.as_i64().map_or_else(|| percentage().unwrap_or(0).saturating_mul(whole), |count| count.saturating_mul(100))
}
