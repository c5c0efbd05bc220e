//! An event is deleted an hour after it last happened.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use jiff::Timestamp;
use minke_model::time;
use serde_json::Value;

use crate::framework::{Cluster, Controller, Key, Next, Outcome, Queue, together};

const LIFE: Duration = Duration::from_secs(3600);
/// Those that expire within this of each other go together, and share a flush of the disk.
const GATHERING: Duration = Duration::from_secs(60);

struct Events {
    cluster: Arc<Cluster>,
    queue: Queue,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Events { cluster, queue: Queue::new("delete old events") });
    this.cluster.events.on_change(&this, |this, change| {
        if change.old.is_none() {
            this.queue.add_after(&Key::all(), LIFE);
        }
    });
    this.queue.add(&Key::all());
    this.queue.work(&*this, &[&this.cluster.events]).await;
}

#[async_trait]
impl Controller for Events {
    async fn sync(&self, _: &Key) -> Outcome {
        let (cache, now) = (&self.cluster.events, Timestamp::now());
        let (all, mut deletions, mut waits) = (cache.all(), Vec::new(), Vec::new());
        for event in all.iter().filter(|event| !event.is_deleting()) {
            match life_left(&event.value(), now) {
                Duration::ZERO => deletions.push(cache.delete(event, Value::Null).boxed()),
                left => waits.push(left.max(GATHERING)),
            }
        }
        together(deletions).await?;
        Ok(waits.into_iter().min().map_or(Next::Rest, Next::After))
    }
}

/// A time that is yet to come is from a wrong clock, and does not count.
fn life_left(event: &Value, now: Timestamp) -> Duration {
    let times =
        [&event["metadata"]["creationTimestamp"], &event["lastTimestamp"], &event["series"]["lastObservedTime"]];
    let last = times.into_iter().filter_map(time::read).filter(|time| *time <= now).max();
    last.map_or(LIFE, |last| LIFE.saturating_sub(now.duration_since(last).unsigned_abs()))
}

#[test]
fn an_event_lives_from_its_last_believable_time() {
    let at = |minutes: i64| time::after(Timestamp::UNIX_EPOCH, minutes * 60);
    let left = |created, last| {
        let metadata = serde_json::json!({"creationTimestamp": time::write(at(created))});
        let event = serde_json::json!({"metadata": metadata, "lastTimestamp": time::write(at(last))});
        life_left(&event, at(100)).as_secs() / 60
    };
    assert_eq!([left(0, 0), left(0, 90), left(90, 0), left(0, 500), left(500, 500)], [0, 50, 50, 0, 60]);
}
