//! Whether a pod may run here: by its fields, by the node's labels and conditions, and by what other pods hold.

mod ledger;
mod placement;
mod preemption;
pub(crate) mod sysctls;
#[cfg(test)]
mod tests;
mod unsupported;

use k8s_openapi::api::core::v1::{Container, Pod};
use minke_lifecycle::Ending;

use crate::layout::is_file_name;
use crate::pod::PodExt;
use crate::{Config, Pressure, is_critical};
pub(crate) use ledger::Ledger;
pub use placement::Placement;
pub use unsupported::{Finding, Treatment, findings, unsupported};

/// The kubelet's reason for rejecting a pod whose devices it cannot allocate.
pub(crate) const NO_DEVICES: &str = "UnexpectedAdmissionError";
/// The reason for rejecting, or warning of, a field that this node cannot honour.
pub const UNSUPPORTED_FIELD: &str = "UnsupportedField";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub reason: String,
    pub detail: String,
}

impl From<Rejection> for Ending {
    fn from(Rejection { reason, detail }: Rejection) -> Self {
        Self::Reject { reason, message: format!("Pod was rejected: {detail}") }
    }
}

pub(crate) fn reject<T>(reason: impl Into<String>, detail: impl Into<String>) -> Result<T, Rejection> {
    Err(Rejection { reason: reason.into(), detail: detail.into() })
}

/// Returns the fields that will have no effect.
pub(crate) fn check_fields(config: &Config, pod: &Pod) -> Result<Vec<Finding>, Rejection> {
    if pod.spec().os.as_ref().is_some_and(|os| os.name != "linux") {
        return reject("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS");
    }
    if pod.metadata.labels.as_ref().and_then(|labels| labels.get("kubernetes.io/os")).is_some_and(|os| os != "linux") {
        let detail = "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label";
        return reject("PodOSSelectorNodeLabelDoesNotMatch", detail);
    }
    let is_strict = pod.security().supplemental_groups_policy.as_deref() == Some("Strict");
    if is_strict && !config.runtime_features.strict_supplemental_groups {
        let detail = "SupplementalGroupsPolicy=Strict is not supported in this node";
        return reject("SupplementalGroupsPolicyNotSupported", detail);
    }
    let (refused, warnings): (Vec<_>, _) =
        findings(pod, config.surroundings).into_iter().partition(|each| each.treatment == Treatment::Refuse);
    match refused.first() {
        Some(first) if first.cause == unsupported::NO_APP_ARMOR => {
            reject("AppArmor", format!("Cannot enforce AppArmor: {}", first.cause))
        }
        Some(_) => reject(UNSUPPORTED_FIELD, listed(&refused)),
        None => match sysctls::check(pod, &config.allowed_unsafe_sysctls) {
            Ok(()) => Ok(warnings),
            Err(detail) => reject("SysctlForbidden", detail),
        },
    }
}

/// An ephemeral container that asks for too much does not start. Its pod is not to blame.
pub(crate) fn check_ephemeral(pod: &Pod, container: &Container) -> Result<(), String> {
    if !is_file_name(&container.name) {
        return Err(format!("{:?} cannot be part of a file name", container.name));
    }
    let index = pod.spec().ephemeral_containers.iter().flatten().position(|each| each.name == container.name);
    let mut findings = unsupported::of_ephemeral(container, index.unwrap_or(0));
    findings.retain(|finding| finding.treatment == Treatment::Refuse);
    if findings.is_empty() { Ok(()) } else { Err(listed(&findings)) }
}

fn listed(findings: &[Finding]) -> String {
    findings.iter().map(Finding::to_string).collect::<Vec<_>>().join("; ")
}

pub(crate) fn check_pressure(pressure: Pressure, pod: &Pod) -> Result<(), Rejection> {
    let disk = pressure.disk || pressure.disk_fault.is_some();
    let all = [(pressure.memory, "MemoryPressure"), (disk, "DiskPressure"), (pressure.pids, "PIDPressure")];
    let conditions: Vec<_> = all.into_iter().filter_map(|(holds, name)| holds.then_some(name)).collect();
    if conditions.is_empty() || is_critical(pod) || conditions == ["MemoryPressure"] && placement::bears_low_memory(pod)
    {
        return Ok(());
    }
    reject("Evicted", format!("The node had condition: [{}]. ", conditions.join(" ")))
}
