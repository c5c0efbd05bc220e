//! Puts the parts of a cluster's node together, and runs them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use minke_cgroups::Hierarchies;
use minke_cluster::{Client, Member};
use minke_cri::Runtime;
use minke_logs::Logs;
use minke_node::{Node, Severity};
use minke_plugins::Registry;
use minke_port::{Backend, Ports, Reviewer};
use minke_shutdown::{Logind, Plan, Steward};
use minke_throttle::Rate;
use minke_upkeep::Upkeep;
use minke_usage::{Tallies, Usage};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::adapters::{ApiReviewer, UsageReports};
use super::cgroups::{bound_pods, choose_driver};
use super::configs::Configs;
use super::remote::patiently;
use super::shutdown::Stoppable;
use super::{VERSION, devices};
use crate::daemon;

/// How long the port's clients wait for the node to learn of its pods, which it would otherwise deny having.
const ROLL_CALL: Duration = Duration::from_secs(1);
/// How much longer those wait who ask for a pod that it does not have yet.
const LATE_ROLL_CALL: Duration = Duration::from_secs(9);

/// What a node is made of.
pub(crate) struct Assembly<'a> {
    pub configs: Configs<'a>,
    pub runtime: Arc<dyn Runtime>,
    pub client: Option<Client>,
    pub why: minke_why::Server,
    pub logind: Option<Logind>,
}

impl Assembly<'_> {
    /// It returns if the node cannot start, or once it has stopped its pods by the plan that `down` gives.
    pub(crate) async fn run(self, on_started: impl FnOnce(), down: impl Future<Output = Plan>) -> Result<()> {
        let Self { mut configs, runtime, client, why, logind } = self;
        let (settings, tallies) = (configs.settings, Arc::new(Tallies::default()));
        let runtime = tallies.metered(runtime);
        let abilities = patiently(|| runtime.status()).await.context("asking the container runtime how it is")?;

        configs.cgroup_driver = choose_driver(settings, &*runtime).await?;
        let usage_config = configs.usage(Hierarchies::discover()?)?;
        bound_pods(&configs, &usage_config.pods_cgroup)?;
        let (counter, membership) = (tallies.clone(), configs.cluster());
        if let Some(checkpoint) = &membership.checkpoint {
            minke_node::take_over_from_kubelet(&settings.root_dir, checkpoint)
                .context("taking over from the kubelet")?;
        }
        let member = Arc::new(Member::new(membership, client.clone(), move |took| counter.pod_started(took)));
        let devices = devices::open(configs.devices(), &member);
        let config = minke_node::Config { devices: Some(devices.clone()), ..configs.node(&abilities) };
        minke_node::spread_pods(&config);
        let node = Arc::new(Node::start(config, runtime.clone(), member.objects(), member.sink())?);
        patiently(|| node.survey()).await.context("listing the container runtime's pods")?;
        why.answer_for(node.clone());
        let usage = Arc::new(Usage::new(usage_config, node.clone(), runtime.clone(), tallies));

        let (logs, pulse, recorder) = (Logs::new(), member.clone(), member.clone());
        // The port limits its reviews itself, and no stranger may use up the calls that pods need.
        let reviewer = client.map(|client| Arc::new(ApiReviewer(client.aside(Rate::UNLIMITED))) as Arc<dyn Reviewer>);
        let (roll_is_over, pods_are_known) = watch::channel(false);
        let backend = Backend {
            pods: node.clone(),
            pods_are_known,
            runtime: runtime.clone(),
            logs: logs.clone(),
            reviewer,
            reports: Arc::new(UsageReports { usage: usage.clone(), certificates: configs.renewed_certificates() }),
            sync_loop: Box::new(move || pulse.check_pulse()),
        };
        let mut tasks = JoinSet::new();
        tasks.spawn(devices::serve(devices.clone(), &settings.root_dir, node.clone(), roll_is_over.subscribe()));
        let (ports, roll) = (Ports::bind(configs.ports(), backend)?, member.clone());
        tasks.spawn(async move {
            let _ = timeout(ROLL_CALL, roll.all_pods_are_known()).await;
            let stragglers = async {
                let _ = timeout(LATE_ROLL_CALL, roll.all_pods_are_known()).await;
                roll_is_over.send_replace(true);
            };
            tokio::join!(ports.serve(), stragglers);
        });
        let (herald, sockets) = (member.clone(), settings.root_dir.join(minke_plugins::DIRECTORY));
        let plugins = Registry::new(move |why| herald.record(Severity::Warning, "FailedPluginRegistration", why))
            .with(minke_csi::PLUGIN_KIND, node.csi_drivers())
            .with("DevicePlugin", devices.clone().handler());
        tasks.spawn(async move { plugins.run(&sockets).await });
        if let Some(rotation) = configs.rotation() {
            tasks.spawn(logs.rotate(rotation, runtime.clone()));
        }
        let upkeep = Upkeep::start(configs.upkeep()?, usage, move |warning| {
            recorder.record(Severity::Warning, warning.reason, warning.message);
        });

        let stoppable = Stoppable { node: &node, member: &member };
        let steward = match configs.shutdown().zip(logind) {
            Some((plan, logind)) => Some(Steward::start(plan, logind, &stoppable).await),
            None => None,
        };
        let shutdowns = async {
            if let Some(steward) = steward {
                steward.run().await;
            }
        };

        let (name, address) = (&configs.name, configs.addresses.0);
        tracing::info!("{VERSION} is the node {name} at {address}, with the runtime {}", runtime.name());
        if settings.cgroups.enforce_allocatable {
            member.record(
                Severity::Normal,
                "NodeAllocatableEnforced",
                "Updated Node Allocatable limit across pods".into(),
            );
        }
        let watched = member.clone();
        daemon::vouch_by(move || watched.check_pulse());
        on_started();
        let tidy = async {
            member.all_pods_are_known().await;
            upkeep.all_pods_are_known();
            if configs.stands_for_kubelet() {
                node.keep_sizes_for_kubelet().await;
            }
        };
        let memory = daemon::give_memory_back(|| node.departure());
        let life = async { tokio::join!(member.run(&node, &*runtime, upkeep.pressure()), tidy, shutdowns, memory) };
        // In this order, so that a node that is started only to stop its pods admits no new one.
        tokio::select! {
            biased;
            () = async { stoppable.go_down(down.await).await } => {}
            _ = life => {}
        }
        Ok(())
    }
}
