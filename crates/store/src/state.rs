//! The objects and their history, in memory. Each resource has a history of its own, so that a busy one does not push
//! out a quiet one's.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::{Event, Gone, Key, Object, WriteError};

/// Of the events that have reached an age, how many bytes are kept, over all resources.
const RETENTION: [(Duration, usize); 3] =
    [(Duration::ZERO, 64 << 20), (Duration::from_secs(60), 1 << 20), (Duration::from_secs(300), 0)];
/// What an event is reckoned to hold beside the text that it replaced. This bounds their number too.
const EVENT_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) struct Shared(Arc<RwLock<State>>);

impl Shared {
    pub(crate) fn new(state: State) -> Self {
        Self(Arc::new(RwLock::new(state)))
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct State {
    pub(crate) version: u64,
    /// Of the last commit.
    pub(crate) failure: Option<WriteError>,
    /// The version when the store was opened. No history is older.
    opened: u64,
    shelves: BTreeMap<String, Shelf>,
    history_bytes: usize,
}

/// One resource.
#[derive(Default)]
struct Shelf {
    objects: BTreeSet<ByKey>,
    history: VecDeque<(Instant, Arc<Event>)>,
    history_bytes: usize,
    /// The version of the last event that has left the history.
    forgotten: u64,
    /// The version of the last event.
    changed: watch::Sender<u64>,
}

impl State {
    pub(crate) fn new(version: u64, objects: Vec<Object>) -> Self {
        let mut state = Self { version, failure: None, opened: version, shelves: BTreeMap::new(), history_bytes: 0 };
        for object in objects {
            state.shelf(&object.key.resource).objects.insert(ByKey(Arc::new(object)));
        }
        state
    }

    fn shelf(&mut self, resource: &str) -> &mut Shelf {
        self.shelves.entry(resource.into()).or_default()
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.shelves.get(&key.resource)?.objects.get(key).map(|found| &found.0)
    }

    /// The version of a resource's last change, or 0 if it has had none since the store was opened.
    pub(crate) fn changed(&self, resource: &str) -> u64 {
        self.shelves.get(resource).map_or(0, |shelf| *shelf.changed.borrow())
    }

    pub(crate) fn subscribe(&mut self, resource: &str) -> watch::Receiver<u64> {
        self.shelf(resource).changed.subscribe()
    }

    /// Every event of a resource after a version, oldest first.
    pub(crate) fn since<'a>(
        &'a self,
        resource: &str,
        version: u64,
    ) -> Result<impl Iterator<Item = &'a Arc<Event>> + use<'a>, Gone> {
        let shelf = self.shelves.get(resource);
        let oldest = shelf.map_or(0, |shelf| shelf.forgotten).max(self.opened);
        if version < oldest {
            return Err(Gone { oldest });
        }
        Ok(shelf.into_iter().flat_map(move |Shelf { history, .. }| {
            history.range(history.partition_point(|(_, event)| event.version <= version)..).map(|(_, event)| event)
        }))
    }

    /// The objects as they were at a version, in order.
    pub(crate) fn list(
        &self,
        resource: &str,
        namespace: &str,
        at: u64,
        after: Option<&Key>,
    ) -> Result<Vec<Arc<Object>>, Gone> {
        let is_in_namespace = |key: &Key| namespace.is_empty() || key.namespace == namespace;
        let is_after =
            |key: &Key| after.is_none_or(|after| (&key.namespace, &key.name) > (&after.namespace, &after.name));
        let mut start = Key::new(resource, namespace, "");
        if let Some(after) = after {
            start = start.max(Key::new(resource, &after.namespace, &after.name));
        }

        let replaced = self.since(resource, at)?.filter_map(|event| event.old.as_ref());
        let current = self.shelves.get(resource).into_iter().flat_map(|shelf| shelf.objects.range::<Key, _>(&start..));
        let mut objects: Vec<_> = (current.map(|found| &found.0).take_while(|object| is_in_namespace(&object.key)))
            .filter(|object| object.version <= at && is_after(&object.key))
            .cloned()
            .collect();
        let unchanged = objects.len();
        objects.extend(
            replaced.filter(|old| old.version <= at && is_in_namespace(&old.key) && is_after(&old.key)).cloned(),
        );
        if objects.len() > unchanged {
            objects.sort_by(|one, other| one.key.cmp(&other.key));
        }
        Ok(objects)
    }

    pub(crate) fn publish(&mut self, event: Arc<Event>, now: Instant) {
        let Some(key) = event.key() else { return };
        self.version = event.version;
        self.history_bytes += weight(&event);
        let shelf = self.shelf(&key.resource);
        match &event.new {
            Some(new) => shelf.objects.replace(ByKey(new.clone())),
            None => shelf.objects.take(key),
        };
        shelf.history_bytes += weight(&event);
        shelf.changed.send_replace(event.version);
        shelf.history.push_back((now, event));
    }

    pub(crate) fn has_history(&self) -> bool {
        self.history_bytes > 0
    }

    /// Keeps the history under its greatest size.
    pub(crate) fn trim(&mut self, now: Instant) {
        self.forget(now, RETENTION[0]);
    }

    /// Lets the history shrink with age.
    pub(crate) fn sweep(&mut self, now: Instant) {
        for rule in RETENTION {
            self.forget(now, rule);
        }
        for shelf in self.shelves.values_mut() {
            shelf.history.shrink_to(2 * shelf.history.len());
        }
    }

    /// Drops events of an age, from the resource that has most, until the history fits.
    fn forget(&mut self, now: Instant, (age, bytes): (Duration, usize)) {
        let is_due = |shelf: &&mut Shelf| shelf.history.front().is_some_and(|(time, _)| now - *time >= age);
        while self.history_bytes > bytes
            && let Some(shelf) = self.shelves.values_mut().filter(is_due).max_by_key(|shelf| shelf.history_bytes)
            && let Some((_, event)) = shelf.history.pop_front()
        {
            shelf.forgotten = event.version;
            shelf.history_bytes -= weight(&event);
            self.history_bytes -= weight(&event);
        }
    }
}

/// An event's new object costs nothing: it is either current, or the old object of a later event.
fn weight(event: &Event) -> usize {
    EVENT_BYTES + event.old.as_ref().map_or(0, |old| old.json.len())
}

/// An object that is ordered and found by its key, so that the key is held once.
struct ByKey(Arc<Object>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rewrites a resource's one object so many times.
    fn churn(state: &mut State, resource: &str, times: usize, bytes: usize, now: Instant) {
        for _ in 0..times {
            let (key, version) = (Key::new(resource, "", "a"), state.version + 1);
            let old = state.get(&key).cloned();
            let new = Some(Arc::new(Object::new(key, version, vec![0; bytes], 1, false)));
            state.publish(Arc::new(Event { version, old, new }), now);
            state.trim(now);
        }
    }

    fn kept(state: &State, resource: &str, after: u64) -> Result<usize, Gone> {
        state.since(resource, after).map(Iterator::count)
    }

    #[test]
    fn a_burst_is_kept_whole_and_a_flood_costs_only_its_own_resource() {
        let (mut state, now) = (State::new(1, Vec::new()), Instant::now());
        churn(&mut state, "quiet", 3, 100, now);
        churn(&mut state, "busy", 10_000, 5000, now);
        assert_eq!(kept(&state, "busy", 1), Ok(10_000));

        churn(&mut state, "busy", 100, 1 << 20, now);
        let oldest = kept(&state, "busy", 1).unwrap_err().oldest;
        assert_eq!(kept(&state, "busy", oldest), Ok(63));
        assert_eq!(kept(&state, "quiet", 1), Ok(3));
    }

    #[test]
    fn history_shrinks_with_age_and_a_watcher_that_saw_it_all_can_still_resume() {
        let (mut state, now) = (State::new(1, Vec::new()), Instant::now());
        churn(&mut state, "quiet", 3, 100, now);
        churn(&mut state, "busy", 1000, 5000, now);
        state.sweep(now + Duration::from_secs(59));
        assert_eq!(kept(&state, "busy", 1), Ok(1000));

        state.sweep(now + Duration::from_secs(60));
        assert!((1 << 19..=1 << 20).contains(&state.history_bytes));
        assert_eq!(kept(&state, "quiet", 1), Ok(3));

        state.sweep(now + Duration::from_secs(300));
        assert!(!state.has_history());
        assert_eq!([kept(&state, "quiet", 3), kept(&state, "quiet", 4)], [Err(Gone { oldest: 4 }), Ok(0)]);
    }
}
