//! Sends events, in the gaps between pods' starts and stops, and the calls that those wait for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use minke_model::Json;
use minke_model::event::Occurrence;
use minke_node::{Event, Severity};
use serde_json::json;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::correlator::{Correlator, Series};
use super::lingering::Lingering;
use crate::api::{self, Backoff, Client, Error};

/// Events about one object keep to one lane, and so stay in order.
const LANES: usize = 8;
/// In one lane. Beyond this, new events are dropped.
const MAX_QUEUED: usize = 512;
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const LULL: Duration = Duration::from_millis(20);
/// The longest that an event gives way. A warning never does.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// After this an event that could not be sent is given up.
const SHELF_LIFE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Such as `spec.containers{web}`.
    pub field: Option<String>,
}

impl Subject {
    /// `kubectl describe` looks for a node's events under its name in place of its uid.
    pub(super) fn node(name: &str) -> Self {
        Self { kind: "Node", namespace: String::new(), name: name.into(), uid: name.into(), field: None }
    }

    pub(super) fn pod(pod: &Pod, container: Option<&str>) -> Self {
        let field = container.zip(pod.spec.as_ref()).map(|(name, spec)| {
            let is_init = spec.init_containers.iter().flatten().any(|each| each.name == name);
            let is_app = spec.containers.iter().any(|each| each.name == name);
            let list = if is_init {
                "initContainers"
            } else if is_app {
                "containers"
            } else {
                "ephemeralContainers"
            };
            format!("spec.{list}{{{name}}}")
        });
        let [namespace, name, uid] =
            [&pod.metadata.namespace, &pod.metadata.name, &pod.metadata.uid].map(|it| it.clone().unwrap_or_default());
        Self { kind: "Pod", namespace, name, uid, field }
    }
}

enum Item {
    Event(Box<Queued>),
    /// The object with this uid has had its last event.
    Gone(String),
    /// Dropped once all before it have been sent.
    Mark(oneshot::Sender<()>),
}

struct Queued {
    subject: Subject,
    event: Event,
    time: Timestamp,
    since: Instant,
}

pub(super) struct Events {
    lanes: [Lane; LANES],
}

struct Lane {
    queue: mpsc::Sender<Item>,
    warned: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Events {
    pub(super) fn start(client: Client, lingering: &Lingering, node_name: &str) -> Self {
        let lane = |_| {
            let ((queue, queued), warned) = (mpsc::channel(MAX_QUEUED), Arc::new(Notify::new()));
            let sender = Sender { client: client.clone(), lingering: lingering.clone(), node_name: node_name.into() };
            let task = tokio::spawn(sender.run(queued, warned.clone()));
            Lane { queue, warned, _task: AbortOnDropHandle::new(task) }
        };
        Self { lanes: std::array::from_fn(lane) }
    }

    pub(super) fn record(&self, subject: Subject, mut event: Event) {
        event.message.truncate(event.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let lane = self.lane(&subject.uid);
        let is_warning = event.severity == Severity::Warning;
        let queued = Queued { subject, event, time: Timestamp::now(), since: Instant::now() };
        if lane.queue.try_send(Item::Event(Box::new(queued))).is_err() {
            tracing::debug!("an event was dropped, since {MAX_QUEUED} are waiting");
        } else if is_warning {
            lane.warned.notify_one();
        }
    }

    /// Drops the counts of an object's events, once those that wait have been sent.
    pub(super) fn forget(&self, uid: &str) {
        // With no room in the queue, they stay until newer ones push them out.
        let _ = self.lane(uid).queue.try_send(Item::Gone(uid.into()));
    }

    /// Sends those that wait without giving way any longer, and returns when they have gone.
    pub(super) async fn flush(&self) {
        let flush = async |lane: &Lane| {
            let (mark, passed) = oneshot::channel();
            let _ = lane.queue.send(Item::Mark(mark)).await;
            lane.warned.notify_one();
            let _ = passed.await;
        };
        join_all(self.lanes.iter().map(flush)).await;
    }

    fn lane(&self, uid: &str) -> &Lane {
        &self.lanes[uid.bytes().map(usize::from).sum::<usize>() % LANES]
    }
}

struct Sender {
    client: Client,
    lingering: Lingering,
    node_name: String,
}

impl Sender {
    async fn run(self, mut queue: mpsc::Receiver<Item>, warned: Arc<Notify>) {
        let mut correlator = Correlator::default();
        // How many more go at once: they were waiting at the last lull, or are ahead of a warning, or are it.
        let mut hurried = 0_usize;
        let mut is_failing = false;
        while let Some(item) = queue.recv().await {
            let is_hurried = hurried > 0;
            hurried = hurried.saturating_sub(1);
            let Queued { subject, event, time, since } = match item {
                Item::Event(queued) => *queued,
                Item::Gone(uid) => {
                    correlator.forget(&uid);
                    continue;
                }
                Item::Mark(_passed) => continue,
            };
            if is_failing && since.elapsed() > SHELF_LIFE {
                // Without a try, each of which can take long, so that the queue has room for what is new.
                continue;
            }
            if !is_hurried {
                tokio::select! {
                    biased;
                    () = warned.notified() => hurried = queue.len(),
                    () = self.lull() => hurried = queue.len(),
                    () = sleep_until(since + LONGEST_DELAY) => {}
                }
            }
            let Some(series) = correlator.take(&subject, &event, time, since.into_std()) else { continue };
            let mut backoff = Backoff::default();
            is_failing = false;
            while let Err(error) = self.send(&subject, &event, &series, time).await {
                let is_refused = matches!(error.code(), Some(400..429));
                if is_refused || since.elapsed() > SHELF_LIFE {
                    // As when its namespace is being deleted.
                    tracing::debug!("the event {} was given up: {error}", series.name);
                    is_failing = !is_refused;
                    break;
                }
                backoff.wait_after(&error).await;
            }
        }
    }

    async fn lull(&self) {
        loop {
            self.lingering.until_none().await;
            self.client.lull(LULL).await;
            if self.lingering.is_none() {
                return;
            }
        }
    }

    async fn send(&self, subject: &Subject, event: &Event, series: &Series, time: Timestamp) -> Result<(), Error> {
        let namespace = if subject.namespace.is_empty() { "default" } else { &subject.namespace };
        let Subject { kind, name, uid, field, .. } = subject;
        let occurrence = Occurrence {
            name: &series.name,
            subject: &json!({
                "apiVersion": "v1", "kind": kind, "namespace": subject.namespace, "name": name, "uid": uid, "fieldPath": field,
            }),
            source: "kubelet",
            is_warning: matches!(event.severity, minke_node::Severity::Warning),
            reason: &event.reason,
            message: &series.message,
            count: series.count.into(),
            first: series.first,
            last: time,
        };
        if series.count > 1 {
            match self
                .client
                .patch(&api::object(namespace, "events", &series.name), occurrence.to_patch().to_string())
                .await
            {
                // Events expire.
                Err(error) if error.code() == Some(404) => {}
                result => return result.map(drop),
            }
        }
        let mut body = occurrence.to_json();
        body.at("source").put("host", json!(self.node_name));
        body.put("reportingInstance", json!(self.node_name));
        self.client.post(&api::collection(namespace, "events"), &body).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::mock;

    /// How long an event waits while this many pods start, and none finishes.
    async fn delay(severity: Severity, starting: usize) -> Duration {
        let ((client, mut server), lingering, since) = (mock::open(), Lingering::default(), Instant::now());
        let events = Events::start(client, &lingering, "node");
        for lingering in vec![lingering; starting] {
            tokio::spawn(async move { lingering.join().await });
        }
        let event = Event { severity, reason: "Reason".into(), message: String::new(), container: None };
        events.record(Subject::node("node"), event);
        server.expect("POST /api/v1/namespaces/default/events").await;
        since.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn an_event_gives_way_to_starting_pods_within_a_limit_and_a_warning_does_not() {
        assert_eq!(delay(Severity::Normal, 0).await, LULL);
        assert_eq!(delay(Severity::Normal, 5).await, Duration::from_millis(500) + LULL);
        assert_eq!(delay(Severity::Normal, 100).await, LONGEST_DELAY);
        assert_eq!(delay(Severity::Warning, 100).await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flush_sends_what_waits_and_ends_with_the_answer() {
        let ((client, mut server), since) = (mock::open(), Instant::now());
        let events = Events::start(client, &Lingering::default(), "node");
        let event = Event { severity: Severity::Normal, reason: "R".into(), message: String::new(), container: None };
        events.record(Subject::node("node"), event);
        let answer = async {
            let call = server.expect("POST").await;
            tokio::time::sleep(LULL / 2).await;
            call.answer(201, &json!({}));
        };
        let flushed = async {
            events.flush().await;
            since.elapsed()
        };
        assert_eq!(tokio::join!(flushed, answer).0, LULL / 2);
    }
}
