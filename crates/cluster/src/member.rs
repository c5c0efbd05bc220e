//! Puts the tasks of this crate together around a node.

use std::sync::Arc;
use std::time::Duration;

use minke_cri::Runtime;
use minke_node::{LocalObjects, Node, Objects, Pods, Pressure, Severity, Sink};
use minke_throttle::Rate;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::checkpoint::{Checkpoint, KeptPods};
use crate::health::{Health, Monitor};
use crate::membership::{NodeObject, Publisher, initial_placement, keep_csi_node, keep_lease, register};
use crate::mirrors::Mirrors;
use crate::objects::ApiObjects;
use crate::reports::Reports;
use crate::{Client, Config, api, pods, static_pods};

/// The longest that the API's pods wait for a folder of static pods that cannot be read.
const FILES_FIRST: Duration = Duration::from_secs(1);
/// By then every pod has asked for the objects that it uses.
const TIME_TO_CLAIM_COPIES: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// A node's tie to its cluster. Without a client, it has only static pods.
pub struct Member {
    config: Config,
    client: Option<Client>,
    checkpoint: Checkpoint,
    reports: Arc<Reports>,
    mirrors: Mirrors,
    files_are_read: watch::Sender<bool>,
    api_is_read: watch::Sender<bool>,
    pulse: watch::Sender<Instant>,
    /// Whether the Node's status says that it is shutting down.
    shows_shutdown: watch::Sender<bool>,
}

impl Member {
    /// Call it within a tokio runtime. `on_started` is told how long each new pod took to be Running.
    pub fn new(config: Config, client: Option<Client>, on_started: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        let checkpoint = match (&config.checkpoint, &client) {
            (Some(path), Some(_)) => Checkpoint::open(path),
            (Some(path), None) => Checkpoint::open_if_mounted(path),
            (None, _) => Checkpoint::default(),
        };
        let kept = KeptPods::new(checkpoint.clone());
        let reports = Arc::new(Reports::new(&config, client.as_ref(), kept, Box::new(on_started)));
        Self {
            files_are_read: watch::Sender::new(config.static_pods.is_none()),
            api_is_read: watch::Sender::new(client.is_none()),
            pulse: watch::Sender::new(Instant::now()),
            shows_shutdown: watch::Sender::new(false),
            mirrors: Mirrors::new(reports.clone()),
            config,
            client,
            checkpoint,
            reports,
        }
    }

    /// To start the node with.
    pub fn objects(&self) -> Arc<dyn Objects> {
        match &self.client {
            Some(client) => Arc::new(ApiObjects::new(client.clone(), &self.checkpoint)),
            None => Arc::new(LocalObjects::default()),
        }
    }

    /// To start the node with.
    pub fn sink(&self) -> Arc<dyn Sink> {
        self.reports.clone()
    }

    /// Logs it, and records it as an event of the Node.
    pub fn record(&self, severity: Severity, reason: &str, message: String) {
        self.reports.about_the_node(severity, reason, message);
    }

    /// Fails if the task that feeds the node, or the node itself, has been stuck for a long time.
    pub fn check_pulse(&self) -> Result<(), String> {
        let silence = self.pulse.borrow().elapsed();
        let is_stuck = silence > self.config.status_update_period.saturating_add(LONGEST_SILENCE);
        if is_stuck { Err(format!("the node has done nothing for {silence:.0?}")) } else { Ok(()) }
    }

    /// Waits until the node has been given every pod that it should have.
    pub async fn all_pods_are_known(&self) {
        for source in [&self.files_are_read, &self.api_is_read] {
            let _ = source.subscribe().wait_for(|is_read| *is_read).await;
        }
    }

    /// Waits until the API, if there is one, knows that the node is shutting down, and how its pods have ended.
    pub async fn shutdown_is_reported(&self, node: &Node) {
        if self.client.is_some() {
            let ended = node.list().into_iter().filter(|view| api::is_final(Some(&view.status)));
            let uids: Vec<_> = ended.filter_map(|view| view.pod.metadata.uid.clone()).collect();
            self.reports.statuses.finals_are_stored(&uids).await;
            let _ = self.shows_shutdown.subscribe().wait_for(|is_shown| *is_shown).await;
            self.reports.flush_events().await;
        }
    }

    /// Feeds the node, which has made its survey, and speaks for it. It never returns.
    pub async fn run(&self, node: &Node, runtime: &dyn Runtime, pressure: watch::Receiver<Pressure>) {
        let (config, _in_use) = (&self.config, self.checkpoint.in_use());
        self.record(Severity::Normal, "Starting", "Starting kubelet.".into());
        node.set_placement(initial_placement(config));
        let pod_cidrs = watch::Sender::new(config.pod_cidrs.clone());
        let mut monitor = Monitor::new(config, runtime, node, pod_cidrs.subscribe());
        // Before any pod, which may have to wait for the network.
        monitor.check().await;
        let health = monitor.health.subscribe();
        let files = async {
            let Some(folder) = &config.static_pods else { return };
            static_pods::follow(folder, &config.name, (node, &self.reports, &self.mirrors), &self.files_are_read).await;
        };
        let cluster = async {
            let Some(client) = &self.client else { return };
            // Static pods have the first claim on the node.
            let _ =
                tokio::time::timeout(FILES_FIRST, self.files_are_read.subscribe().wait_for(|is_read| *is_read)).await;
            self.belong(client, node, (health, pressure), &pod_cidrs).await;
        };
        let orphans = async {
            self.all_pods_are_known().await;
            node.remove_orphans().await;
        };
        let copies = async {
            self.all_pods_are_known().await;
            tokio::time::sleep(TIME_TO_CLAIM_COPIES).await;
            self.checkpoint.discard_unclaimed("");
        };
        tokio::join!(monitor.run(&self.pulse), files, cluster, orphans, copies);
    }

    async fn belong(
        &self,
        client: &Client,
        node: &Node,
        (health, pressure): (watch::Receiver<Health>, watch::Receiver<Pressure>),
        pod_cidrs: &watch::Sender<Vec<String>>,
    ) {
        // However busy its pods keep the node, it must be heard from.
        let (config, heartbeat) = (&self.config, client.aside(Rate::UNLIMITED));
        let object = NodeObject::new(config, heartbeat.clone());
        let presence = async {
            let publisher = Publisher::new(config, &self.reports, health, pressure, node);
            register(config, &heartbeat, &object, || publisher.first()).await;
            let status = publisher.run(heartbeat.clone(), &object, &self.shows_shutdown);
            let drivers = keep_csi_node(&heartbeat, &object, &self.reports, node.csi_drivers().subscribe());
            tokio::join!(status, keep_lease(config, heartbeat.clone(), &object), Box::pin(drivers));
        };
        let source = pods::Source::new(node, &object, &self.reports, &self.mirrors);
        let mirrors = async {
            self.all_pods_are_known().await;
            self.mirrors.keep(client, &object).await;
        };
        let pods = source.follow(client.clone(), &config.name, &self.api_is_read);
        tokio::join!(object.follow(&self.reports, pod_cidrs), presence, pods, mirrors);
    }
}
