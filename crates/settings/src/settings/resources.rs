//! How the machine is shared between pods and all else.

use std::time::Duration;

use minke_schema::Quantity;

use crate::review::refusal;
use crate::values::Values;

/// The pods' cgroups.
#[derive(Clone, Debug)]
pub struct Cgroups {
    /// The parent of `kubepods`. It starts with `/`.
    pub root: String,
    /// Whether the driver is systemd, unless the runtime says otherwise.
    pub wants_systemd: bool,
    pub per_qos: bool,
    /// Whether all pods together are limited to the node's allocatable.
    pub enforce_allocatable: bool,
    /// `None` is no limit.
    pub pod_pids_limit: Option<u64>,
    pub cpu_quota: bool,
    pub cpu_quota_period: Duration,
    /// `None` leaves it to the cgroup version: true on v1, false on v2.
    pub single_process_oom_kill: Option<bool>,
}

/// What is kept back from pods.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reserved {
    pub cpu: Quantity,
    pub memory: Quantity,
    pub ephemeral_storage: Quantity,
    pub pids: Quantity,
}

impl Cgroups {
    pub(super) fn read(values: &mut Values) -> Self {
        let root = values.text("cgroupRoot").unwrap_or_default();
        values.require(!root.split('/').any(|part| part == ".."), "cgroupRoot", "must not have '..' in it");
        let cpu_quota_period = values.signed_duration("cpuCFSQuotaPeriod").unwrap_or_default();
        let is_possible = (Duration::from_millis(1)..=Duration::from_secs(1)).contains(&cpu_quota_period);
        values.require(is_possible, "cpuCFSQuotaPeriod", "must be from 1ms to 1s");
        Self {
            root: format!("/{}", root.trim_matches('/')),
            wants_systemd: values.text("cgroupDriver").is_some_and(|driver| driver == "systemd"),
            per_qos: values.is_on("cgroupsPerQOS"),
            enforce_allocatable: enforces_allocatable(values),
            pod_pids_limit: values.positive("podPidsLimit"),
            cpu_quota: values.is_on("cpuCFSQuota"),
            cpu_quota_period,
            single_process_oom_kill: values.get("singleProcessOOMKill").as_bool(),
        }
    }
}

impl Reserved {
    pub(super) fn read(values: &mut Values) -> Self {
        let both = ["systemReserved", "kubeReserved"].map(|name| values.map(name, reservation));
        let sum = |resource| both.iter().filter_map(|each| each.get(resource)).fold(Quantity::ZERO, |a, b| a + *b);
        Self { cpu: sum("cpu"), memory: sum("memory"), ephemeral_storage: sum("ephemeral-storage"), pids: sum("pid") }
    }
}

fn reservation(resource: &str, text: &str) -> Result<Quantity, String> {
    if !["cpu", "memory", "ephemeral-storage", "pid"].contains(&resource) {
        return Err("only cpu, memory, ephemeral-storage and pid can be reserved".into());
    }
    amount(text)
}

pub(super) fn amount(text: &str) -> Result<Quantity, String> {
    let quantity: Quantity = text.parse().map_err(|error| format!("{text:?} is not valid: {error}"))?;
    if quantity < Quantity::ZERO { Err("must not be negative".into()) } else { Ok(quantity) }
}

fn enforces_allocatable(values: &mut Values) -> bool {
    let name = "enforceNodeAllocatable";
    let levels = values.list(name, |level| match level.strip_suffix("-compressible").unwrap_or(level) {
        "system-reserved" | "kube-reserved" => Err(refusal("minke limits only the pods' cgroups")),
        _ if ["pods", "none"].contains(&level) => Ok(level == "pods"),
        _ => Err(format!("must be pods or none, not {level:?}")),
    });
    let enforces = levels.contains(&true);
    values.require(!(enforces && levels.contains(&false)), name, "none must stand alone");
    let is_possible = !enforces || values.is_on("cgroupsPerQOS");
    values.require(is_possible, "cgroupsPerQOS", "can be false only if enforceNodeAllocatable is empty or none");
    enforces
}
