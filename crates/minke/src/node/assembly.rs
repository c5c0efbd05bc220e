//! Puts the parts of a cluster's node together, and runs them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use minke_cgroups::{Cgroup, Hierarchies};
use minke_cluster::{Client, Member};
use minke_cri::{CgroupDriver, ErrorKind, Runtime};
use minke_logs::Logs;
use minke_node::{Node, Severity};
use minke_port::{Backend, Ports, Reviewer};
use minke_settings::Settings;
use minke_shutdown::{Logind, Steward};
use minke_throttle::Rate;
use minke_upkeep::Upkeep;
use minke_usage::{Pids, Tallies, Usage};
use tokio::task::JoinSet;

use super::adapters::{ApiReviewer, UsageReports};
use super::configs::Configs;
use super::shutdown::Stoppable;
use super::{VERSION, host};
use crate::{daemon, why};

/// A runtime that is not there is tried again after this, doubling up to the second.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// It returns only if the node cannot start.
pub(super) async fn run(settings: &Settings, client: Option<Client>) -> Result<()> {
    let why = why::Server::start();
    let name = host::name(settings);
    let addresses = host::addresses(settings, &name).await?;
    let configs = Configs::new(settings, name.clone(), addresses)?;
    let tallies = Arc::new(Tallies::default());
    let runtime = tallies.metered(connect(settings).await?);
    let abilities = patiently(|| runtime.status()).await.context("asking the container runtime how it is")?;

    let usage_config = configs.usage(Hierarchies::discover()?)?;
    bound_pods(settings, &configs, &usage_config.pods_cgroup)?;
    let counter = tallies.clone();
    let member = Arc::new(Member::new(configs.cluster(), client.clone(), move |took| counter.pod_started(took)));
    let node = Arc::new(Node::start(configs.node(&abilities), runtime.clone(), member.objects(), member.sink())?);
    patiently(|| node.survey()).await.context("listing the container runtime's pods")?;
    why.answer_for(node.clone());
    let usage = Arc::new(Usage::new(usage_config, node.clone(), runtime.clone(), tallies));

    let (logs, pulse, recorder) = (Logs::new(), member.clone(), member.clone());
    // The port limits its reviews itself, and no stranger may use up the calls that pods need.
    let reviewer = client.map(|client| Arc::new(ApiReviewer(client.aside(Rate::UNLIMITED))) as Arc<dyn Reviewer>);
    let backend = Backend {
        pods: node.clone(),
        runtime: runtime.clone(),
        logs: logs.clone(),
        reviewer,
        reports: Arc::new(UsageReports(usage.clone())),
        sync_loop: Box::new(move || pulse.check_pulse()),
    };
    let mut tasks = JoinSet::new();
    tasks.spawn(Ports::bind(configs.ports(), backend)?.serve());
    if let Some(rotation) = configs.rotation() {
        tasks.spawn(logs.rotate(rotation, runtime.clone()));
    }
    let upkeep = Upkeep::start(configs.upkeep()?, usage, move |warning| {
        recorder.record(Severity::Warning, warning.reason, warning.message);
    });

    let stoppable = Stoppable { node: &node, member: &member };
    let steward = match configs.shutdown() {
        Some(plan) => Some(Steward::start(plan, Logind::of_this_machine(), &stoppable).await),
        None => None,
    };
    let shutdowns = async {
        if let Some(steward) = steward {
            steward.run().await;
        }
    };

    tracing::info!("{VERSION} is the node {name} at {}, with the runtime {}", addresses.0, runtime.name());
    if settings.cgroups.enforce_allocatable {
        member.record(Severity::Normal, "NodeAllocatableEnforced", "Updated Node Allocatable limit across pods".into());
    }
    daemon::notify_ready();
    let tidy = async {
        member.all_pods_are_known().await;
        upkeep.all_pods_are_known();
    };
    tokio::join!(
        member.run(&node, &*runtime, upkeep.pressure()),
        tidy,
        shutdowns,
        daemon::give_memory_back(|| node.departure())
    );
    Ok(())
}

async fn connect(settings: &Settings) -> Result<Arc<dyn Runtime>> {
    let given = &settings.runtime;
    let (socket, image_socket) = (given.socket.to_string_lossy(), given.image_socket.to_string_lossy());
    let connected = patiently(|| minke_cri_grpc::Client::connect(&socket, &image_socket)).await;
    let runtime = connected.with_context(|| format!("connecting to the container runtime at {socket}"))?;
    // Making a sandbox takes in the network's set-up, so the node's own limit is the one that should strike.
    let runtime = runtime.with_call_limit(given.request_timeout.saturating_mul(2));
    ensure!(
        runtime.cgroup_driver().await != Ok(CgroupDriver::Systemd),
        "the container runtime uses the systemd cgroup driver, and minke has only cgroupfs: set the runtime to that",
    );
    Ok(Arc::new(runtime))
}

/// Waits for a runtime that is not there. At boot, the two start side by side.
async fn patiently<T, Call: Future<Output = minke_cri::Result<T>>>(call: impl Fn() -> Call) -> minke_cri::Result<T> {
    let mut wait = FIRST_RETRY;
    loop {
        match call().await {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                if wait < LONGEST_RETRY && wait * 2 >= LONGEST_RETRY {
                    tracing::warn!("waiting for the container runtime (containerRuntimeEndpoint): {error}");
                }
                tokio::time::sleep(wait).await;
                wait = LONGEST_RETRY.min(wait * 2);
            }
            result => return result,
        }
    }
}

fn bound_pods(settings: &Settings, configs: &Configs, cgroup: &Cgroup) -> Result<()> {
    let is_enforced = settings.cgroups.enforce_allocatable;
    let bounds = if is_enforced { configs.unreserved } else { configs.capacity };
    let reserved = if is_enforced { settings.reserved.pids.value() } else { 0 };
    let pids = Pids::read().filter(|_| reserved > 0).and_then(|pids| i64::try_from(pids.limit).ok());
    let pids = pids.map(|limit| limit.saturating_sub(reserved).max(1));
    minke_node::bound_all_pods(cgroup, bounds.milli_cpu, Some(bounds.memory_bytes), pids)
        .context("setting the limits of all pods together")
}
