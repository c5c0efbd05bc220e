//! Asks the runtime how it is, and tells it the node's range of pod addresses.

use std::time::Duration;

use minke_cri::{Error, ErrorKind, Image, Runtime, RuntimeCondition, StatusResponse};
use minke_node::Node;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::Config;

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
/// A runtime that is only being restarted does not make the node NotReady.
const PATIENCE: Duration = Duration::from_secs(30);
/// While something is wrong it is asked again after this, doubling up to the second.
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Health {
    pub runtime_trouble: Option<String>,
    pub network_trouble: Option<String>,
    /// As in `containerd://2.1.0`.
    pub version: String,
    pub status: StatusResponse,
    /// The largest first.
    pub images: Vec<Image>,
}

pub(crate) struct Monitor<'a> {
    config: &'a Config,
    runtime: &'a dyn Runtime,
    node: &'a Node,
    pod_cidrs: watch::Receiver<Vec<String>>,
    /// What the runtime has been told since it last failed to answer.
    told: Option<Vec<String>>,
    answered: Instant,
    pub health: watch::Sender<Health>,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(
        config: &'a Config,
        runtime: &'a dyn Runtime,
        node: &'a Node,
        pod_cidrs: watch::Receiver<Vec<String>>,
    ) -> Self {
        let unknown =
            Health { runtime_trouble: Some("container runtime has not answered".into()), ..Health::default() };
        Self {
            config,
            runtime,
            node,
            pod_cidrs,
            told: None,
            answered: Instant::now(),
            health: watch::Sender::new(unknown),
        }
    }

    /// `pulse` gets the time of each round.
    pub(crate) async fn run(mut self, pulse: &watch::Sender<Instant>) {
        let mut retry = FIRST_RETRY;
        loop {
            let is_well = self.told.is_some() && self.health.borrow().is_well();
            let wait = if is_well { self.config.status_update_period } else { retry };
            retry = if is_well { FIRST_RETRY } else { LONGEST_RETRY.min(retry * 2) };
            tokio::select! {
                Ok(()) = self.pod_cidrs.changed() => {}
                () = sleep(wait) => {}
            }
            self.check().await;
            pulse.send_replace(Instant::now());
        }
    }

    pub(crate) async fn check(&mut self) {
        let silent = |_| Err(Error::new(ErrorKind::Unavailable, format!("no answer within {ANSWER_LIMIT:?}")));
        let health = match timeout(ANSWER_LIMIT, self.ask()).await.unwrap_or_else(silent) {
            Ok(health) => {
                self.answered = Instant::now();
                health
            }
            Err(error) => {
                self.told = None;
                if self.answered.elapsed() < PATIENCE {
                    return;
                }
                let runtime_trouble = Some(format!("container runtime is down: {error}"));
                Health { runtime_trouble, ..self.health.borrow().clone() }
            }
        };
        self.node.set_network_trouble(health.network_trouble.clone());
        self.health.send_if_modified(|known| std::mem::replace(known, health) != *known);
    }

    async fn ask(&mut self) -> minke_cri::Result<Health> {
        let mut version = self.health.borrow().version.clone();
        let ranges = self.pod_cidrs.borrow_and_update().clone();
        if self.told.as_ref() != Some(&ranges) {
            let said = self.runtime.version().await?;
            version = format!("{}://{}", said.runtime_name, said.runtime_version);
            match if ranges.is_empty() { Ok(()) } else { self.runtime.set_pod_cidr(&ranges.join(",")).await } {
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                Err(error) => tracing::warn!("the runtime refuses the pod range {}: {error}", ranges.join(",")),
                Ok(()) => {}
            }
            self.told = Some(ranges);
        }
        let status = self.runtime.status().await?;
        let mut images = self.runtime.list_images().await.unwrap_or_else(|_| self.health.borrow().images.clone());
        images.sort_by(|a, b| (b.size, &a.id).cmp(&(a.size, &b.id)));
        images.truncate(self.config.max_images);
        let trouble = |kind, noun| match status.condition(kind) {
            Some(condition) if condition.status => None,
            Some(RuntimeCondition { reason, message, .. }) => {
                Some(format!("{noun} not ready: {kind}=false reason:{reason} message:{message}"))
            }
            None => Some(format!("{noun} not ready: it reports no {kind} condition")),
        };
        Ok(Health {
            runtime_trouble: trouble(RuntimeCondition::RUNTIME_READY, "container runtime"),
            network_trouble: trouble(RuntimeCondition::NETWORK_READY, "container runtime network"),
            version,
            status,
            images,
        })
    }
}

impl Health {
    pub(crate) fn is_well(&self) -> bool {
        self.runtime_trouble.is_none() && self.network_trouble.is_none()
    }
}
