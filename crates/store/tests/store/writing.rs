use futures_util::FutureExt;
use futures_util::future::join_all;
use minke_store::Durability::{Disk, Memory};
use minke_store::{Gone, MAX_OBJECT_BYTES, Store, WriteError};
use serde_json::json;

use crate::{crash_copy, data, files, fresh, key, set};

#[tokio::test]
async fn an_object_comes_back_with_its_version_and_its_labels() {
    let (_directory, store) = fresh();
    let mut object = json!({
        "apiVersion": "v1", "kind": "Thing", "data": {"resourceVersion": "\"\u{e9}\n"},
        "metadata": {"resourceVersion": "7", "labels": {"a": "1", "b": ""}},
    });
    let stored = store.put(key("a"), None, object.clone(), Disk).await.unwrap();
    object["metadata"]["resourceVersion"] = stored.version.to_string().into();
    assert_eq!(store.read("things", "default", "a"), Some(object));
    assert_eq!(store.version(), stored.version);
    assert_eq!(["a", "b", "c"].map(|label| stored.label(label)), [Some("1"), Some(""), None]);
}

#[tokio::test]
async fn of_writers_that_expect_the_same_version_one_wins() {
    let (_directory, store) = fresh();
    let mut expected = None;
    for _ in 0..2 {
        let all = join_all((0..600).map(|index| store.put(key("a"), expected, json!({"data": index}), Disk))).await;
        let winners: Vec<_> = all.iter().flatten().collect();
        assert_eq!(winners.len(), 1);
        assert_eq!(data(&store, "a"), winners[0].value()["data"]);
        expected = Some(winners[0].version);
    }
    let version = expected.unwrap();
    assert_eq!(store.delete(key("a"), version - 1).await, Err(WriteError::Conflict));
    assert_eq!(store.delete(key("a"), version).await, Ok(version + 1));
    assert_eq!(store.delete(key("a"), version).await, Err(WriteError::Conflict));
}

#[tokio::test]
async fn a_cancelled_write_is_still_made_whole() {
    let (directory, store) = fresh();
    let _ = store.put(key("a"), None, json!({"data": 1}), Disk).now_or_never();
    drop(store);
    assert_eq!(data(&Store::open(directory.path()).unwrap(), "a"), 1);
}

#[tokio::test]
async fn what_is_too_large_or_could_not_be_read_back_is_refused() {
    let (_directory, store) = fresh();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    for data in [json!("x".repeat(MAX_OBJECT_BYTES)), nested(120)] {
        assert_eq!(store.put(key("a"), None, json!({"data": data}), Disk).await.unwrap_err(), WriteError::TooLarge);
    }
    set(&store, key("a"), nested(119), Disk).await;
    assert_eq!(data(&store, "a"), nested(119));
}

#[tokio::test]
async fn writes_to_memory_leave_the_disk_alone_and_their_versions_never_go_back() {
    let (directory, store) = fresh();
    let durable = set(&store, key("durable"), 0, Disk).await.version;
    set(&store, key("lease"), 0, Disk).await;
    set(&store, key("lease"), 1, Memory).await;
    let before = files(directory.path());
    for renewal in 2..1000 {
        set(&store, key("lease"), renewal, Memory).await;
    }
    assert!(files(directory.path()) == before);

    let copy = crash_copy(directory.path());
    let reopened = Store::open(copy.path()).unwrap();
    let lease = reopened.get(&key("lease")).unwrap();
    assert!(lease.version > store.version());
    assert_eq!(lease.value(), json!({"data": 1, "metadata": {"resourceVersion": lease.version.to_string()}}));
    assert_eq!(reopened.get(&key("durable")).unwrap().version, durable);
    // The lease has changed since that version, and no event can say so.
    assert_eq!(reopened.watch("things", store.version()).err(), Some(Gone { oldest: reopened.version() }));

    reopened.delete(key("lease"), lease.version).await.unwrap();
    drop(reopened);
    assert!(Store::open(copy.path()).unwrap().get(&key("lease")).is_none());
}

#[tokio::test]
async fn writes_to_memory_reserve_another_block_when_one_runs_out() {
    let (directory, store) = fresh();
    let names: Vec<_> = (0..250).map(|index| index.to_string()).collect();
    while store.version() < 101_000 {
        join_all(names.iter().map(|name| set(&store, key(name), 0, Memory))).await;
    }
    let copy = crash_copy(directory.path());
    assert!(Store::open(copy.path()).unwrap().version() > store.version());
}

/// Counted in bytes of log, which the disk's time follows.
#[tokio::test]
async fn a_write_costs_a_few_pages_however_many_objects_there_are() {
    let (directory, mut store) = fresh();
    for count in [1000, 10_000] {
        let names = (store.list("things", "").len()..count).map(|index| key(&index.to_string()));
        join_all(names.map(|key| set(&store, key, "x".repeat(300), Disk))).await;
        set(&store, key("node"), "x".repeat(8000), Disk).await;
        drop(store);
        store = Store::open(directory.path()).unwrap();

        // An idle hour.
        for report in 0..12 {
            set(&store, key("node"), format!("{report:x}").repeat(8000 + report), Disk).await;
        }
        let logged = std::fs::metadata(directory.path().join("store.db-wal")).unwrap().len();
        assert!((96_000..350_000).contains(&logged), "{logged} bytes with {count} objects");
    }
}
