use std::collections::BTreeMap;
use std::ops::ControlFlow;

use futures_util::FutureExt;
use minke_store::Durability::{Disk, Memory};
use minke_store::{Derived, Key, Store};

use crate::{fresh, key, set};

fn paged(store: &Store, namespace: &str, at: u64) -> Vec<(Key, u64)> {
    let mut all: Vec<(Key, u64)> = Vec::new();
    loop {
        let (before, after) = (all.len(), all.last().map(|(key, _)| key.clone()));
        let listed = store.scan("things", namespace, Some(at), after.as_ref(), |object| {
            all.push((object.key.clone(), object.version));
            if all.len() == before + 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert_eq!(listed, Ok(at));
        if all.len() == before {
            return all;
        }
    }
}

#[tokio::test]
async fn pages_show_any_recent_version_as_it_was_and_a_watch_has_every_change_since() {
    let (_directory, store) = fresh();
    let mut random = fastrand::Rng::with_seed(1);
    let mut model = BTreeMap::new();
    let mut past = vec![(store.version(), model.clone())];
    for _ in 0..150 {
        let key = Key::new("things", ["a", "a-b", "b"][random.usize(..3)], &random.u8(..4).to_string());
        match model.remove(&key) {
            Some(version) if random.u8(..3) == 0 => drop(store.delete(key, version).await.unwrap()),
            _ => drop(model.insert(key.clone(), set(&store, key, 0, Memory).await.version)),
        }
        past.push((store.version(), model.clone()));
        set(&store, Key::new("others", "a", "0"), 0, Memory).await;
    }
    for (version, mut then) in past {
        for namespace in ["", "a", "a-b", "b", "c"] {
            let wanted = then.clone().into_iter().filter(|(key, _)| namespace.is_empty() || key.namespace == namespace);
            assert_eq!(paged(&store, namespace, version), wanted.collect::<Vec<_>>());
        }
        let mut watch = store.watch("things", version).unwrap();
        while let Some(event) = watch.try_next().unwrap() {
            let replaced = match &event.new {
                Some(new) => then.insert(new.key.clone(), event.version),
                None => then.remove(&event.old.as_ref().unwrap().key),
            };
            assert_eq!(replaced, event.old.as_ref().map(|old| old.version));
        }
        assert_eq!(then, model);
    }
}

#[tokio::test]
async fn a_watch_wakes_for_its_resource_and_its_version_never_passes_an_event() {
    let (_directory, store) = fresh();
    let mut watch = store.watch("things", store.version()).unwrap();
    let other = set(&store, Key::new("others", "", "a"), 0, Disk).await;
    assert!(watch.next().now_or_never().is_none());
    assert_eq!(watch.version(), other.version);

    let (event, first) = tokio::join!(watch.next(), set(&store, key("a"), 0, Disk));
    assert_eq!(event.unwrap().version, first.version);
    set(&store, key("a"), 1, Disk).await;
    assert_eq!(watch.version(), first.version);
}

#[tokio::test]
async fn a_watcher_that_does_not_read_is_told_that_it_fell_behind() {
    let (_directory, store) = fresh();
    let start = store.version();
    let mut watch = store.watch("things", start).unwrap();
    for _ in 0..70 {
        set(&store, key("a"), "x".repeat(1 << 20), Memory).await;
    }
    assert_eq!(watch.version(), start);
    assert!(watch.next().await.is_err());
    assert!(store.scan("things", "", Some(start), None, |_| ControlFlow::Continue(())).is_err());
}

#[tokio::test]
async fn a_derived_value_is_made_again_only_when_its_resources_change() {
    let (_directory, store) = fresh();
    let derived = Derived::default();
    let get = |value| *derived.get(&store, &["roles", "things"], || value);
    assert_eq!(get(1), 1);
    set(&store, Key::new("others", "", "a"), 0, Disk).await;
    assert_eq!(get(2), 1);
    let version = set(&store, key("a"), 0, Disk).await.version;
    assert_eq!([get(3), get(4)], [3, 3]);
    store.delete(key("a"), version).await.unwrap();
    assert_eq!(get(5), 5);
}
