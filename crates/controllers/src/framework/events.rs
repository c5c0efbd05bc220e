//! Events. Recording one never waits, and one that cannot be written is lost.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use minke_client::{Client, Error};
use minke_model::Json;
use minke_model::event::Occurrence;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Key, Resource, Write, found, together};

const LONGEST_QUEUE: usize = 1024;
/// They are written together, and after the writes that a pod's start is waiting for.
const GATHERING: Duration = Duration::from_millis(100);
/// How many runs of events are remembered, so that a repeat raises a count and makes no new object.
const REMEMBERED: usize = 512;
const MOST_SIMILAR: usize = 9;
/// A longer one ends a run.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(10);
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

/// The events of one object that have one reason, and that have followed each other closely.
struct Run {
    likeness: u64,
    last: Timestamp,
    series: Vec<Series>,
}

/// The latest runs, newest first.
#[derive(Default)]
struct Memory {
    runs: VecDeque<Run>,
    hasher: RandomState,
}

impl Memory {
    /// Finds the Event object that it belongs to. All that come after the first few different ones share one.
    fn file(&mut self, Recorded { subject, event, time }: &mut Recorded) -> Series {
        let likeness = self.hasher.hash_one((subject["uid"].text(), event.reason));
        let known = self.runs.iter().position(|run| run.likeness == likeness).and_then(|index| self.runs.remove(index));
        let known = known.filter(|run| time.duration_since(run.last) < LONGEST_PAUSE);
        let mut run = Run { likeness, last: *time, series: known.map(|run| run.series).unwrap_or_default() };
        let likeness = self.hasher.hash_one((likeness, &event.message));
        let same = run.series.iter().position(|series| series.likeness == likeness);
        let index = same.unwrap_or(run.series.len()).min(MOST_SIMILAR);
        if index == run.series.len() {
            run.series.reserve_exact(1);
            run.series.push(Series { likeness, first: *time, count: 0 });
        }
        if index == MOST_SIMILAR {
            event.message.insert_str(0, "(combined from similar events): ");
        }
        run.series[index].count = run.series[index].count.saturating_add(1);
        let series = run.series[index];
        self.runs.truncate(REMEMBERED - 1);
        self.runs.push_front(run);
        series
    }
}

impl Sender {
    pub(crate) async fn run(mut self) {
        let mut memory = Memory::default();
        while let Some(first) = self.queue.recv().await {
            tokio::time::sleep(GATHERING).await;
            let mut batch: Vec<(Box<Recorded>, Series)> = Vec::new();
            let rest = std::iter::from_fn(|| self.queue.try_recv().ok()).take(LONGEST_QUEUE);
            for mut recorded in std::iter::once(first).chain(rest) {
                let series = memory.file(&mut recorded);
                if series.count > 1 {
                    batch.retain(|(_, earlier)| earlier.likeness != series.likeness);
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
    let name = &minke_model::event::name(subject["name"].text(), series.first);
    let Event { is_warning, source, reason, ref message } = *event;
    let (count, first) = (series.count.into(), series.first);
    let occurrence = Occurrence { name, subject, source, is_warning, reason, message, count, first, last: *time };
    if count > 1
        && found(client.merge(&events.path(&Key::new(namespace, name)), &occurrence.to_patch()).await)?.is_some()
    {
        return Ok(());
    }
    client.post(&events.collection(namespace), &occurrence.to_json()).await.map(drop)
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

#[test]
fn similar_events_beyond_the_first_few_share_one_object() {
    let mut memory = Memory::default();
    let mut file = |second: i64, message: &str| {
        let (event, time) =
            (Event::normal("test", "Made", message), minke_model::time::after(Timestamp::UNIX_EPOCH, second));
        let mut recorded = Recorded { subject: json!({"uid": "u"}), event, time };
        let series = memory.file(&mut recorded);
        (series.first.as_second(), series.count, recorded.event.message)
    };
    (0..20).for_each(|second| _ = file(second, &second.to_string()));
    assert_eq!(file(20, "new"), (9, 12, "(combined from similar events): new".into()));
    assert_eq!(file(21, "3"), (3, 2, "3".into()));
    assert_eq!(file(9000, "later"), (9000, 1, "later".into()));
}
