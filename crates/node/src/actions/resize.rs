//! Changes the limits of a running pod. The pod's own are raised before any container's, and lowered after all.

use minke_cgroups::Limits;
use minke_cri::ContainerStatsFilter;
use minke_lifecycle::RunId;

use crate::context::PodContext;
use crate::pod::PodExt;
use crate::resources::{container_resources, pod_cgroup_limits};

pub(super) async fn container(context: &PodContext, run: RunId) -> Result<(), String> {
    let node = &*context.node;
    let container = context.pod.container(&run.container)?;
    let resources = container_resources(&node.config, node.cgroups.v2(), &context.pod, &container);
    check_memory(context, &run, resources.memory_limit_in_bytes).await?;
    make_room(context).await?;
    // The call keeps the lock to its end, so one that was abandoned cannot undo a later one.
    let (turn, runtime) = (context.limits.clone().lock_owned().await, context.runtime());
    let updated = node.change(async move {
        let _turn = turn;
        runtime.update_container_resources(&run.id, &resources).await
    });
    updated.await.map_err(|error| format!("cannot resize container {}: {error}", container.name))
}

/// On cgroup v2 the kernel would meet a limit below what is in use by killing the container.
async fn check_memory(context: &PodContext, run: &RunId, limit: i64) -> Result<(), String> {
    let filter = ContainerStatsFilter { id: run.id.to_string(), ..Default::default() };
    let stats = context.node.ask(context.node.runtime.list_container_stats(&filter)).await.unwrap_or_default();
    match stats.into_iter().find_map(|stats| stats.memory?.working_set_bytes) {
        Some(used) if limit > 0 && used.value > limit.unsigned_abs() => Err(format!(
            "cannot decrease memory limits: attempting to set container {:?} memory limit ({limit}) below current usage ({})",
            run.container, used.value
        )),
        _ => Ok(()),
    }
}

/// Raises the pod's limits to what its containers will need. It does nothing to a pod that has not been resized.
pub(super) async fn make_room(context: &PodContext) -> Result<(), String> {
    set_pod_limits(context, |present, wanted| {
        let larger = |a: Option<i64>, b: Option<i64>| Some(a?.max(b?));
        let (cpu_quota, memory) = (larger(present.cpu_quota, wanted.cpu_quota), larger(present.memory, wanted.memory));
        Limits { cpu_quota, memory, ..present.clone() }
    })
    .await
}

pub(super) async fn pod(context: &PodContext) -> Result<(), String> {
    set_pod_limits(context, |_, wanted| wanted).await
}

async fn set_pod_limits(context: &PodContext, choose: impl FnOnce(&Limits, Limits) -> Limits) -> Result<(), String> {
    let Some(cgroup) = context.cgroup.clone() else { return Ok(()) };
    let mut present = context.limits.clone().lock_owned().await;
    let chosen = choose(&present, pod_cgroup_limits(&context.node.config, &context.pod));
    if chosen == *present {
        return Ok(());
    }
    let driver = context.node.config.cgroup_driver;
    let apply = move || driver.apply(&cgroup, &chosen).map(|()| *present = chosen).map_err(std::io::Error::other);
    let applied = context.blocking(apply);
    applied.await.map_err(|error| format!("cannot change the pod's own limits: {error}"))
}
