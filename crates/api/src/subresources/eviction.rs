//! A delete that a pod's disruption budget may refuse.

use minke_model::{Json, LabelSelector, Status, time};
use serde_json::{Value, json};

use super::created;
use crate::Result;
use crate::call::Call;
use crate::objects::{check_preconditions, delete_one, rewrite};
use crate::request::{DeleteOptions, WriteOptions};

const BUDGETS: &str = "poddisruptionbudgets.policy";
/// Evictions that a budget's controller has yet to see.
const MAX_DISRUPTED_PODS: usize = 2000;

pub(super) async fn evict(call: &Call<'_>, mut eviction: Value, write: &WriteOptions) -> Result<Value> {
    let mut options = DeleteOptions::of(eviction.or_set("deleteOptions", json!({})).take())?;
    options.write.is_dry_run |= write.is_dry_run;
    let (is_dry_run, stored) = (options.write.is_dry_run, call.stored()?);
    let pod = stored.value();
    check_preconditions(&call.kind, &pod, &options.preconditions)?;
    if pod["status"]["phase"] == "Running" && !pod.is_deleting() {
        spend_budget(call, &pod, is_dry_run).await?;
    }

    // From here on it must be this pod, though not in this version.
    options.preconditions = json!({"uid": pod.uid()});
    let condition = json!({
        "type": "DisruptionTarget", "lastProbeTime": null, "status": "True", "reason": "EvictionByEvictionAPI", "message": "Eviction API: evicting",
    });
    let mark = |now: &mut Value| {
        check_preconditions(&call.kind, now, &options.preconditions)?;
        now.set_condition(condition.clone());
        Ok(())
    };
    rewrite(call.server, &stored.key, is_dry_run, &mark).await?;
    delete_one(call, pod.name(), &options).await?;
    Ok(created())
}

async fn spend_budget(call: &Call<'_>, pod: &Value, is_dry_run: bool) -> Result<()> {
    let mut budgets = call.server.store().list(BUDGETS, pod.namespace());
    budgets.retain(|budget| {
        let selector = budget.value().at("spec").remove("selector");
        !selector.is_null() && LabelSelector::of(&selector).matches(&pod["metadata"]["labels"])
    });
    let budget = match &budgets[..] {
        [] => return Ok(()),
        [budget] => budget,
        _ => {
            return Err(Status::new(
                500,
                "",
                "This pod has more than one PodDisruptionBudget, so it cannot be evicted.",
            ));
        }
    };
    if pod.condition("Ready")["status"] != "True" && lets_unready_pods_go(&budget.value()) {
        return Ok(());
    }
    rewrite(call.server, &budget.key, is_dry_run, &|budget| spend(budget, pod.name())).await.map(drop)
}

fn lets_unready_pods_go(budget: &Value) -> bool {
    let [healthy, desired] = ["currentHealthy", "desiredHealthy"].map(|name| budget["status"][name].as_i64());
    budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow" || healthy >= desired && desired > Some(0)
}

fn spend(budget: &mut Value, pod: &str) -> Result<()> {
    let (name, status) = (budget.name(), &budget["status"]);
    let refusal = |cause: String| {
        let message = "Cannot evict pod as it would violate the pod's disruption budget.";
        let causes =
            json!([{"reason": "DisruptionBudget", "message": format!("The disruption budget {name} {cause}")}]);
        Status::new(429, "TooManyRequests", message).with("causes", causes)
    };
    let allowed = status["disruptionsAllowed"].as_i64().unwrap_or(0);
    if status["observedGeneration"].as_i64() < budget["metadata"]["generation"].as_i64() {
        return Err(refusal("is still being processed by the server.".into()).with("retryAfterSeconds", 10.into()));
    }
    if allowed <= 0 {
        let (desired, healthy) = (&status["desiredHealthy"], &status["currentHealthy"]);
        return Err(refusal(format!("needs {desired} healthy pods and has {healthy} currently")));
    }
    if status["disruptedPods"].entries().count() > MAX_DISRUPTED_PODS {
        return Err(Status::forbidden(BUDGETS, name, "too many evictions are not yet confirmed by its controller"));
    }
    let status = budget.at("status");
    status.put("disruptionsAllowed", (allowed - 1).into());
    status.at("disruptedPods").put(pod, time::now());
    Ok(())
}
