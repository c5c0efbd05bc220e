//! Events. Recording one never waits, and one that cannot be written is lost.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::{Client, Error};
use minke_model::{Json, time};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Key, Resource, Write, found, together};

const LONGEST_QUEUE: usize = 1024;
/// They are written together, and after the writes that a pod's start is waiting for.
const GATHERING: Duration = Duration::from_millis(100);
/// How many different warnings are remembered, so that a repeat raises a count and makes no new object.
const REMEMBERED: usize = 256;
const MAX_MESSAGE_CHARS: usize = 1024;

pub(crate) struct Event {
    is_warning: bool,
    source: &'static str,
    reason: &'static str,
    message: String,
}

impl Event {
    pub(crate) fn normal(source: &'static str, reason: &'static str, message: &str) -> Self {
        Self { is_warning: false, source, reason, message: message.chars().take(MAX_MESSAGE_CHARS).collect() }
    }

    pub(crate) fn warning(source: &'static str, reason: &'static str, message: &str) -> Self {
        Self { is_warning: true, ..Self::normal(source, reason, message) }
    }
}

struct Recorded {
    subject: Value,
    event: Event,
    time: Timestamp,
}

pub(crate) struct Recorder(mpsc::Sender<Box<Recorded>>);

pub(crate) struct Sender {
    client: Client,
    queue: mpsc::Receiver<Box<Recorded>>,
}

pub(super) fn open(client: Client) -> (Recorder, Sender) {
    let (recorder, queue) = mpsc::channel(LONGEST_QUEUE);
    (Recorder(recorder), Sender { client, queue })
}

impl Recorder {
    pub(crate) fn record(&self, resource: &Resource, object: &Value, event: Event) {
        let subject = json!({
            "apiVersion": resource.api_version(), "kind": resource.kind,
            "namespace": object.namespace(), "name": object.name(), "uid": object.uid(),
        });
        let _ = self.0.try_send(Box::new(Recorded { subject, event, time: Timestamp::now() }));
    }
}

/// One Event object, and how often it has happened.
#[derive(Clone, Copy)]
struct Series {
    likeness: u64,
    first: Timestamp,
    count: u32,
}

impl Sender {
    pub(crate) async fn run(mut self) {
        let (mut warnings, hasher) = (VecDeque::<Series>::new(), RandomState::new());
        while let Some(first) = self.queue.recv().await {
            tokio::time::sleep(GATHERING).await;
            let mut batch: Vec<(Box<Recorded>, Series)> = Vec::new();
            let rest = std::iter::from_fn(|| self.queue.try_recv().ok()).take(LONGEST_QUEUE);
            for recorded in std::iter::once(first).chain(rest) {
                let Recorded { subject, event, time } = &*recorded;
                let likeness = hasher.hash_one((subject["uid"].text(), event.reason, &event.message));
                let mut series = Series { likeness, first: *time, count: 1 };
                if event.is_warning {
                    let index = warnings.iter().position(|known| known.likeness == likeness);
                    if let Some(known) = index.and_then(|index| warnings.remove(index)) {
                        series = Series { count: known.count.saturating_add(1), ..known };
                        batch.retain(|(_, earlier)| earlier.likeness != likeness);
                    }
                    warnings.truncate(REMEMBERED - 1);
                    warnings.push_front(series);
                }
                batch.push((recorded, series));
            }
            let writes = batch.iter().map(|(recorded, series)| send(&self.client, recorded, *series).boxed());
            if let Err(error) = together(writes.collect::<Vec<Write>>()).await {
                // As when its namespace is being deleted.
                tracing::debug!("an event was given up: {error}");
            }
        }
    }
}

async fn send(client: &Client, Recorded { subject, event, time }: &Recorded, series: Series) -> Result<(), Error> {
    let events = Resource::namespaced("v1", "Event", "events");
    let namespace = Some(subject["namespace"].text()).filter(|name| !name.is_empty()).unwrap_or("default");
    // Names sort by time, which is the order in which kubectl lists them.
    let stem: String = subject["name"].text().chars().take(200).collect();
    let name = format!("{}.{:x}", stem.trim_end_matches(['.', '-']), series.first.as_nanosecond());
    if series.count > 1 {
        let again = json!({"count": series.count, "lastTimestamp": time::write(*time)});
        if found(client.merge(&events.path(&Key::new(namespace, &name)), &again).await)?.is_some() {
            return Ok(());
        }
    }
    let whole = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": subject,
        "type": if event.is_warning { "Warning" } else { "Normal" }, "reason": event.reason, "message": event.message,
        "count": series.count, "firstTimestamp": time::write(series.first), "lastTimestamp": time::write(*time),
        "source": {"component": event.source}, "reportingComponent": event.source,
    });
    client.post(&events.collection(namespace), &whole).await.map(drop)
}

#[tokio::test]
async fn a_repeated_warning_raises_a_count() {
    let (client, mut server) = minke_client::mock::open();
    let (recorder, sender) = open(client);
    tokio::spawn(sender.run());
    let (nodes, node) = (Resource::global("v1", "Node", "nodes"), json!({"metadata": {"name": "n", "uid": "u"}}));
    recorder.record(&nodes, &node, Event::warning("test", "Bad", "it is bad"));
    let first = server.expect("POST /api/v1/namespaces/default/events").await;
    let name = first.body.name().to_owned();
    first.answer(201, &json!({}));
    recorder.record(&nodes, &node, Event::warning("test", "Bad", "it is bad"));
    recorder.record(&nodes, &node, Event::warning("test", "Bad", "it is bad"));
    assert_eq!(server.expect(&format!("PATCH /api/v1/namespaces/default/events/{name}")).await.body["count"], 3);
}
