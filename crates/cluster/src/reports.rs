//! The node's sink: statuses and events go to the API server, or without one, events go to the log.

mod correlator;
mod events;
mod lingering;
mod status_patch;
mod statuses;

use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_node::{Event, Severity, Sink, Wait};

use self::events::{Events, Subject};
use self::lingering::Lingering;
pub(crate) use self::statuses::{OnStarted, Statuses};
use crate::checkpoint::KeptPods;
use crate::{Client, Config};

const LONGEST_FLUSH: Duration = Duration::from_millis(500);

pub(crate) struct Reports {
    node_name: String,
    events: Option<Events>,
    pub statuses: Statuses,
    pub kept: KeptPods,
}

impl Reports {
    pub(crate) fn new(config: &Config, client: Option<&Client>, kept: KeptPods, on_started: OnStarted) -> Self {
        let lingering = Lingering::default();
        let events = |client: &Client| Events::start(client.aside(config.event_rate), &lingering, &config.name);
        Self {
            node_name: config.name.clone(),
            events: client.map(events),
            statuses: Statuses::new(client.cloned(), lingering, on_started),
            kept,
        }
    }

    /// For a process that is about to end. An event is not worth holding that up for long.
    pub(crate) async fn flush_events(&self) {
        if let Some(events) = &self.events {
            let _ = tokio::time::timeout(LONGEST_FLUSH, events.flush()).await;
        }
    }

    pub(crate) fn about_the_node(&self, severity: Severity, reason: &str, message: String) {
        match severity {
            Severity::Normal => tracing::info!("{message}"),
            Severity::Warning => tracing::warn!("{message}"),
        }
        let event = Event { severity, reason: reason.into(), message, container: None };
        self.events.iter().for_each(|events| events.record(Subject::node(&self.node_name), event.clone()));
    }
}

impl Sink for Reports {
    fn status(&self, pod: &Pod, status: &PodStatus) {
        self.statuses.set(pod, status);
        self.kept.note_status(pod.metadata.uid.as_deref().unwrap_or_default(), status);
    }

    fn waiting(&self, _: &Pod, _: &str, _: Option<&Wait>) {}

    fn event(&self, pod: &Pod, event: Event) {
        let subject = Subject::pod(pod, event.container.as_deref());
        let Subject { namespace, name, .. } = &subject;
        let Some(events) = &self.events else {
            return tracing::info!("pod {namespace}/{name}: {}: {}", event.reason, event.message);
        };
        // The message may hold what a probe or a hook printed, which is not for everyone who reads the node's log.
        tracing::debug!("pod {namespace}/{name}: {}", event.reason);
        events.record(subject, event);
    }

    fn log(&self, _: &Pod, _: &str, _: u32, _: &Path) {}

    fn gone(&self, pod: &Pod) {
        self.statuses.finish(pod);
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        self.kept.has_left_the_node(uid);
        self.events.iter().for_each(|events| events.forget(uid));
    }
}
