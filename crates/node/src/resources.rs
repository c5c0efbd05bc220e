//! Requests and limits, as the kernel is told of them.

use k8s_openapi::api::core::v1::{Container, Pod, ResourceRequirements};
use minke_cgroups::Limits;
use minke_cri::{HugepageLimit, LinuxContainerResources};
use minke_schema::{QosClass, Quantity, Resources, pod_limits, pod_requests};

use crate::Config;
use crate::cgroups::V2;
use crate::pod::{PodExt, is_sidecar};

const MIN_CPU_QUOTA_MICROS: i64 = 1000;
const GUARANTEED_OOM_SCORE: i64 = -997;
const BEST_EFFORT_OOM_SCORE: i64 = 1000;

/// A limit of the container, or else of the pod as a whole. Zero is no limit.
pub(crate) fn limit(pod: &Pod, container: Option<&ResourceRequirements>, resource: &str) -> Option<Quantity> {
    own_limit(container, resource).or_else(|| own_limit(pod.spec().resources.as_ref(), resource))
}

fn own_limit(resources: Option<&ResourceRequirements>, resource: &str) -> Option<Quantity> {
    Resources::limits(resources).get(resource).filter(|limit| !limit.is_zero())
}

/// The limit on the whole pod, which it has only if no container goes without one.
pub(crate) fn pod_limit(pod: &Pod, resource: &str) -> Option<Quantity> {
    let bounded = pod.containers().all(|container| limit(pod, container.resources.as_ref(), resource).is_some());
    pod_limits(pod.spec()).get(resource).filter(|_| bounded)
}

pub(crate) fn pod_cgroup_limits(config: &Config, pod: &Pod) -> Limits {
    let (quota, period) = bandwidth(config, pod_limit(pod, "cpu")).unzip();
    Limits {
        cpu_shares: Some(cpu_shares(pod_requests(pod.spec()).get("cpu")).unsigned_abs()),
        cpu_quota: quota,
        cpu_period: period.map(i64::unsigned_abs),
        memory: pod_limit(pod, "memory").map(Quantity::value),
        pids: config.pod_pid_limit.map(i64::from),
        hugepages: config.huge_pages.limits(|name| pod_limits(pod.spec()).get(name)),
        ..Limits::default()
    }
    .weighed_in_proportion()
}

/// For a runtime that sizes a virtual machine. Others go by the pod's cgroup.
pub(crate) fn sandbox_resources(
    config: &Config,
    limits: &Resources,
    requests: Option<&Resources>,
) -> LinuxContainerResources {
    let (cpu_quota, cpu_period) = bandwidth(config, limits.get("cpu")).unwrap_or_default();
    LinuxContainerResources {
        cpu_quota,
        cpu_period,
        cpu_shares: cpu_shares(requests.unwrap_or(limits).get("cpu")),
        memory_limit_in_bytes: limits.get("memory").map_or(0, Quantity::value),
        ..Default::default()
    }
}

pub(crate) fn container_resources(
    config: &Config,
    v2: Option<V2>,
    pod: &Pod,
    container: &Container,
) -> LinuxContainerResources {
    let resources = container.resources.as_ref();
    let cpu_limit = limit(pod, resources, "cpu");
    let memory = limit(pod, resources, "memory").map_or(0, Quantity::value);
    // The API holds only apps to the pod's own limit, and cgroup v1 refuses a quota above its parent's.
    let usable = cpu_limit.into_iter().chain(limit(pod, None, "cpu")).min();
    let (cpu_quota, cpu_period) = bandwidth(config, usable).unwrap_or_default();
    // Without this the kernel kills one process, and leaves the container half alive.
    let kill_together = (config.oom_kills_container && v2.is_some()).then(|| ("memory.oom.group".into(), "1".into()));
    // A container with no limit on its memory gets no swap either.
    let no_swap = v2.filter(|v2| v2.can_limit_swap).map(|_| ("memory.swap.max".into(), "0".into()));
    let huge_pages = config.huge_pages.limits(|name| limit(pod, resources, name)).into_iter();
    LinuxContainerResources {
        cpu_period,
        cpu_quota,
        cpu_shares: cpu_shares(Resources::requests(resources).get("cpu").or(cpu_limit)),
        memory_limit_in_bytes: memory,
        memory_swap_limit_in_bytes: memory,
        oom_score_adj: oom_score(config, pod, container),
        hugepage_limits: huge_pages.map(|(page_size, limit)| HugepageLimit { page_size, limit }).collect(),
        unified: kill_together.into_iter().chain(no_swap).collect(),
        ..Default::default()
    }
}

fn cpu_shares(request: Option<Quantity>) -> i64 {
    shares_for(request.map_or(0, Quantity::milli_value))
}

pub(crate) fn shares_for(milli_cpu: i64) -> i64 {
    (milli_cpu.saturating_mul(1024) / 1000).clamp(2, 1 << 18)
}

/// The quota and the period, in microseconds.
fn bandwidth(config: &Config, limit: Option<Quantity>) -> Option<(i64, i64)> {
    let period = i64::try_from(config.cpu_period?.as_micros()).ok()?;
    Some(((limit?.milli_value().saturating_mul(period) / 1000).max(MIN_CPU_QUOTA_MICROS), period))
}

/// A burstable container is the safer the more it requests, but always ranks between the other two classes.
fn oom_score(config: &Config, pod: &Pod, container: &Container) -> i64 {
    match QosClass::of(pod.spec()) {
        _ if pod.spec().priority_class_name.as_deref() == Some("system-node-critical") => return GUARANTEED_OOM_SCORE,
        QosClass::Guaranteed => return GUARANTEED_OOM_SCORE,
        QosClass::BestEffort => return BEST_EFFORT_OOM_SCORE,
        QosClass::Burstable => {}
    }
    let requested = |resources: &Option<ResourceRequirements>| {
        i128::from(Resources::requests(resources.as_ref()).get("memory").map_or(0, Quantity::value))
    };
    let mut request = requested(&container.resources);
    let is_init = pod.spec().containers.iter().all(|app| app.name != container.name);
    if is_init && is_sidecar(container) {
        // A sidecar must not be killed before the apps that need it.
        request = request.max(pod.spec().containers.iter().map(|app| requested(&app.resources)).min().unwrap_or(0));
    }
    let claimed: i128 = pod.lasting_containers().map(|container| requested(&container.resources)).sum();
    request += (requested(&pod.spec().resources) - claimed).max(0) / pod.containers().count().max(1) as i128;
    let machine = i128::from(config.capacity.memory_bytes) + i128::from(config.reserved_memory_bytes);
    let thousandths = i64::try_from(1000 * request / machine.max(1)).unwrap_or(1000);
    (1000 - thousandths).clamp(1000 + GUARANTEED_OOM_SCORE, BEST_EFFORT_OOM_SCORE - 1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pod::example;

    /// Shares, quota and memory of the pod; then those and the OOM score of its first container.
    #[track_caller]
    fn check(spec: Value, of_pod: (u64, Option<i64>, Option<i64>), of_first: (i64, i64, i64, i64)) {
        let (config, pod) = (Config::example(), example(spec));
        let whole = pod_cgroup_limits(&config, &pod);
        assert_eq!((whole.cpu_shares.unwrap(), whole.cpu_quota, whole.memory), of_pod);
        let first = container_resources(&config, None, &pod, pod.containers().next().unwrap());
        assert_eq!((first.cpu_shares, first.cpu_quota, first.memory_limit_in_bytes, first.oom_score_adj), of_first);
        assert_eq!(first.memory_swap_limit_in_bytes, first.memory_limit_in_bytes);
    }

    fn sized(name: &str, cpu: &str, memory: &str) -> Value {
        let amounts = json!({"cpu": cpu, "memory": memory});
        json!({"name": name, "resources": {"requests": amounts, "limits": amounts}})
    }

    #[test]
    fn each_class_gets_its_limits_and_its_rank() {
        const GI: i64 = 1 << 30;
        check(json!({}), (2, None, None), (2, 0, 0, 1000));
        check(
            json!({"containers": [sized("a", "500m", "1Gi")]}),
            (512, Some(50_000), Some(GI)),
            (512, 50_000, GI, -997),
        );
        check(json!({"containers": [sized("a", "1m", "1Gi"), {"name": "b"}]}), (2, None, None), (2, 1000, GI, 750));
        check(json!({"containers": [{"name": "b"}, sized("a", "1", "1Gi")]}), (1024, None, None), (2, 0, 0, 999));
    }

    #[test]
    fn a_sidecar_adds_to_the_pod_and_outlives_its_apps() {
        let mut sidecar = sized("side", "1", "1Mi");
        sidecar["restartPolicy"] = "Always".into();
        let app = json!({"name": "app", "resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "3Gi"}}});
        let spec = json!({"initContainers": [sidecar], "containers": [app]});
        check(spec, (1024, None, Some((3 << 30) + (1 << 20))), (1024, 100_000, 1 << 20, 500));
    }

    #[test]
    fn a_pod_level_limit_bounds_containers_that_have_none() {
        let spec = json!({"resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}}});
        check(spec, (2, None, Some(2 << 30)), (2, 0, 2 << 30, 750));
    }
}
