//! A sandbox with its surroundings: the pod's directories, cgroup and hosts file.

use std::fs::{self, Permissions};
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use minke_cgroups::Cgroup;
use minke_cri::{PodSandboxConfig, PodSandboxStatus};
use minke_lifecycle::{FoundSandbox, Outcome};
use minke_systemd::Driver;
use minke_throttle::{Queue, Rate};
use minke_volumes::remove_tree;

use super::{Live, Report, recheck, strays};
use crate::context::PodContext;
use crate::network::hosts;
use crate::pod::{PodExt, given};
use crate::requests::sandbox::sandbox_config;
use crate::resources::pod_cgroup_limits;
use crate::volumes::external;
use crate::{devices, logs, objects, user_namespaces};

const STARTS_PER_CPU: usize = 2;
/// A start that takes longer is waiting for something other than a CPU, such as a network plugin's server.
const LONGEST_TURN: Duration = Duration::from_millis(500);

pub(crate) struct Sandbox {
    pub id: Arc<str>,
    pub config: PodSandboxConfig,
    /// The node's, on the host's network.
    pub ips: Vec<String>,
}

/// Starts that crowd the CPUs all end late. A few at a time, the first pods are up at once, and the last is no later.
pub(crate) fn start_queue() -> Queue {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    Queue::new(cpus * STARTS_PER_CPU, Rate::UNLIMITED, LONGEST_TURN)
}

pub(super) async fn start(context: &PodContext, attempt: u32) -> Result<Report, String> {
    let handler = context.unless_ending(runtime_handler(context)).await?;
    Box::pin(devices::allocate(context, attempt == 0)).await?;
    let started =
        context.node.sandbox_starts.in_turn_unless(context.ending.cancelled(), run(context, attempt, handler));
    started.await.unwrap_or_else(|| Err("the pod is being stopped".into()))
}

async fn run(context: &PodContext, attempt: u32, handler: String) -> Result<Report, String> {
    let config = sandbox_config(context, attempt, user_namespaces::for_new_sandbox(context, &handler).await?)?;
    context.paths.create().map_err(|error| error.to_string())?;
    // Otherwise systemd would make it for the runtime, as a slice that stops when a shutdown begins.
    let is_slice = context.node.config.cgroup_driver == Driver::Systemd;
    if is_slice {
        make_cgroup(context).await.map_err(|error| error.to_string())?;
    }
    let (runtime, undoer, request) = (context.runtime(), context.runtime(), config.clone());
    let run = context.node.make(async move { runtime.run_pod_sandbox(&request, &handler).await }, |id| async move {
        undoer.remove_pod_sandbox(&id).await
    });
    // The limits are needed only by the time that a container starts.
    let (id, limited) = tokio::join!(run, async { if is_slice { Ok(()) } else { make_cgroup(context).await } });
    if id.is_err() {
        // If this fails, so does the next try, which then comes here again.
        let _ = strays::remove_sandboxes(context, attempt).await;
    }
    let id: Arc<str> = id.map_err(|error| error.to_string())?.into();
    let furnished = async { limited.map_err(|error| error.to_string()).and(write_hosts(context, &id).await) };
    match furnished.await {
        Ok(ips) => {
            let outcome =
                Outcome::SandboxStarted { id: id.clone(), ips: ips.iter().filter_map(|ip| ip.parse().ok()).collect() };
            Ok(Report { sandbox: Some(Arc::new(Sandbox { id, config, ips })), ..outcome.into() })
        }
        Err(error) => match remove(context, id).await {
            Ok(()) => Err(error),
            Err(also) => Err(format!("{error}; and cannot remove the sandbox: {also}")),
        },
    }
}

/// Takes over a sandbox that works. One in which nothing was made yet may lack its surroundings.
pub(super) async fn adopt(context: &PodContext, found: &FoundSandbox, is_in_use: bool) -> Result<Sandbox, String> {
    let ips = match is_in_use {
        true if context.pod.on_host_network() => texts(&context.node.config.addresses()),
        true => texts(&found.ips),
        false => {
            context.paths.create().and(make_cgroup(context).await).map_err(|error| error.to_string())?;
            write_hosts(context, &found.id).await?
        }
    };
    let users = user_namespaces::of_running_sandbox(context).await?;
    Ok(Sandbox { id: found.id.clone(), config: sandbox_config(context, found.attempt, users)?, ips })
}

fn texts(addresses: &[IpAddr]) -> Vec<String> {
    addresses.iter().map(IpAddr::to_string).collect()
}

pub(super) fn addresses(status: PodSandboxStatus) -> Vec<String> {
    let network = status.network.unwrap_or_default();
    let all = [network.ip].into_iter().chain(network.additional_ips.into_iter().map(|more| more.ip));
    all.filter(|ip| !ip.is_empty()).collect()
}

async fn runtime_handler(context: &PodContext) -> Result<String, String> {
    let Some(class) = given(&context.pod.spec().runtime_class_name) else { return Ok(String::new()) };
    let handler = objects::ask(context.node.objects.runtime_handler(class)).await;
    let handler = handler.map_err(|error| format!("cannot read RuntimeClass {class:?}: {error}"))?;
    handler.ok_or_else(|| format!("RuntimeClass {class:?} not found"))
}

async fn make_cgroup(context: &PodContext) -> io::Result<()> {
    let Some(cgroup) = context.cgroup.clone() else { return Ok(()) };
    let mut limits = context.limits.clone().lock_owned().await;
    *limits = pod_cgroup_limits(&context.node.config, &context.pod);
    let driver = context.node.config.cgroup_driver;
    context.blocking(move || driver.create(&cgroup, &limits).map_err(io::Error::other)).await
}

/// Returns the pod's addresses.
async fn write_hosts(context: &PodContext, id: &str) -> Result<Vec<String>, String> {
    let (config, pod) = (&context.node.config, &context.pod);
    let (ips, text) = if pod.on_host_network() {
        let of_host = match fs::read("/etc/hosts") {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| format!("cannot read /etc/hosts: {error}"))?,
        };
        (texts(&config.addresses()), hosts::host_network_hosts(pod, &String::from_utf8_lossy(&of_host)))
    } else {
        let status =
            context.node.ask(context.node.runtime.pod_sandbox_status(id)).await.map_err(|error| error.to_string())?;
        let ips = addresses(status);
        let text = hosts::own_network_hosts(pod, &config.cluster_domain, &ips);
        (ips, text)
    };
    let path = context.paths.hosts();
    fs::write(&path, text)
        .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(ips)
}

pub(super) async fn stop(context: &PodContext, id: Arc<str>, live: Live) -> Report {
    let runtime = context.runtime();
    let is_last = context.ending.is_cancelled() && live.sandbox.as_ref().is_none_or(|current| current.id == id);
    let stopped = context.node.change(async move { runtime.stop_pod_sandbox(&id).await }).await;
    if stopped.is_ok()
        && let Some(cgroup) = context.cgroup.clone()
    {
        // A finished pod should hold no cgroup. If this fails, the pod's removal tries again and reports it.
        let _ = context.blocking(move || minke_systemd::remove(&cgroup).map_err(io::Error::other)).await;
    }
    if stopped.is_ok() && is_last {
        // Nor any ids. If this fails, they go with the pod's directory.
        let _ = user_namespaces::release(context).await;
    }
    Report { ends: recheck(context.node.clone(), live).await, ..stopped.into() }
}

pub(super) async fn remove(context: &PodContext, id: Arc<str>) -> minke_cri::Result<()> {
    let runtime = context.runtime();
    context.node.change(async move { runtime.remove_pod_sandbox(&id).await }).await
}

fn remove_cgroup(cgroup: &Cgroup) -> minke_systemd::Result<()> {
    minke_systemd::remove(cgroup).or_else(|_| {
        cgroup.kill()?;
        minke_systemd::remove(cgroup)
    })
}

pub(super) async fn remove_surroundings(context: &PodContext) -> io::Result<()> {
    // Not only a call of this process can have left one: the last may have died with one under way.
    strays::remove_sandboxes(context, 0).await.map_err(io::Error::other)?;
    // The lifecycle knows nothing of what an earlier process mounted for a pod that never got further.
    external::release(context).await.map_err(io::Error::other)?;
    context.blocking.wait().await;
    let own = context.clone();
    context
        .blocking(move || {
            own.cgroup.iter().try_for_each(remove_cgroup).map_err(io::Error::other)?;
            remove_tree(&own.paths.root).and_then(|()| logs::remove_all(&own))
        })
        .await
}
