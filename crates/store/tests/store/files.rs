use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use minke_store::Durability::Disk;
use minke_store::{OpenError, Store, backup, restore};
use rusqlite::Connection;
use tempfile::{TempDir, tempdir};

use crate::{crash_copy, data, files, fresh, key, set};

fn sample() -> TempDir {
    let directory = tempdir().unwrap();
    run_sql(directory.path(), include_str!("format-1.sql"));
    directory
}

fn run_sql(directory: &Path, sql: &str) {
    Connection::open(directory.join("store.db")).unwrap().execute_batch(sql).unwrap();
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn refusal(directory: &Path) -> String {
    let before = files(directory);
    let error = Store::open(directory).err().unwrap();
    assert!(files(directory) == before, "the files changed: {error}");
    error.to_string()
}

#[tokio::test]
async fn format_1_is_still_read_and_written() {
    let directory = sample();
    let store = Store::open(directory.path()).unwrap();
    assert_eq!([data(&store, "a"), data(&store, "lease")], ["kept", "renewed"]);
    assert_eq!(["a", "lease"].map(|name| store.get(&key(name)).unwrap().version), [5, 100_002]);
    assert_eq!(set(&store, key("a"), 1, Disk).await.version, 100_003);
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let directory = sample();
    let newer = Connection::open(directory.path().join("store.db")).unwrap();
    newer.execute_batch("PRAGMA user_version = 2; DROP TABLE objects").unwrap();
    let killed = crash_copy(directory.path());
    drop(newer);
    for directory in [directory, killed] {
        assert!(refusal(directory.path()).contains("has format 2, and this minke reads format 1"));
    }
}

#[test]
fn a_damaged_store_is_refused_and_left_alone() {
    let harms: [fn(&mut Vec<u8>); 6] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(8192),
        |bytes| bytes.fill(b'x'),
        |bytes| bytes[4096..].fill(0),
        |bytes| bytes[8191] ^= 1,
        |bytes| bytes[3 * 4096 - 4] ^= 1,
    ];
    for harm in harms {
        let directory = sample();
        edit(&directory.path().join("store.db"), harm);
        let message = refusal(directory.path());
        assert!(message.contains("store.db is damaged"), "{message}");
    }
    for sql in
        ["PRAGMA application_id = 0", "DROP TABLE objects", "DELETE FROM versions", "UPDATE objects SET name = 'b'"]
    {
        let directory = sample();
        run_sql(directory.path(), sql);
        assert!(refusal(directory.path()).contains("is damaged"), "{sql}");
    }
}

#[tokio::test]
async fn a_log_without_its_database_is_not_taken_for_a_new_store() {
    let (directory, store) = fresh();
    set(&store, key("a"), 1, Disk).await;
    let copy = crash_copy(directory.path());
    fs::write(copy.path().join("store.db"), "").unwrap();
    assert!(refusal(copy.path()).contains("cut short"));
    fs::remove_file(copy.path().join("store.db")).unwrap();
    assert!(refusal(copy.path()).contains("missing"));
}

#[tokio::test]
async fn a_log_that_has_lost_acknowledged_writes_is_refused_until_the_loss_is_accepted() {
    let (directory, store) = fresh();
    for count in 0..10 {
        set(&store, key("a"), count, Disk).await;
    }
    let harms: [fn(&Path); 3] = [
        |log| fs::remove_file(log).unwrap(),
        |log| edit(log, |bytes| bytes[20_000] ^= 1),
        |log| edit(log, |bytes| bytes.truncate(bytes.len() - 1)),
    ];
    for harm in harms {
        let copy = crash_copy(directory.path());
        harm(&copy.path().join("store.db-wal"));
        assert!(refusal(copy.path()).contains("to 11 are missing"));
        fs::write(copy.path().join("store.db-last"), [0xff; 16]).unwrap();
        assert_ne!(data(&Store::open(copy.path()).unwrap(), "a"), 9);
    }
}

#[tokio::test]
async fn files_are_private_and_have_one_user() {
    let top = tempdir().unwrap();
    let directory = top.path().join("data/store");
    let store = Store::open(&directory).unwrap();
    set(&store, key("a"), 1, Disk).await;
    backup(&directory, &directory.join("copy")).unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = fs::read_dir(&directory).unwrap().map(|entry| mode(&entry.unwrap().path())).collect();
    assert_eq!((mode(&directory), modes), (0o700, vec![0o600; 5]));

    assert!(matches!(Store::open(&directory), Err(OpenError::InUse(_))));
    assert!(matches!(restore(&directory.join("copy"), &directory), Err(OpenError::InUse(_))));
    assert!(backup(&directory, &directory.join("store.db")).is_err());
}

#[tokio::test]
async fn a_restore_brings_objects_back_at_later_versions_whatever_became_of_the_store() {
    let (directory, store) = fresh();
    let elsewhere = tempdir().unwrap();
    let saved = elsewhere.path().join("backup");
    set(&store, key("a"), "saved", Disk).await;
    backup(directory.path(), &saved).unwrap();
    drop(store);
    let store = Store::open(directory.path()).unwrap();
    set(&store, key("a"), "later", Disk).await;
    let latest = set(&store, key("b"), "later", Disk).await.version;

    let (killed, damaged) = (crash_copy(directory.path()), crash_copy(directory.path()));
    fs::write(damaged.path().join("store.db"), "x").unwrap();
    for target in [killed.path(), damaged.path(), &elsewhere.path().join("new")] {
        restore(&saved, target).unwrap();
        let restored = Store::open(target).unwrap();
        assert_eq!((data(&restored, "a"), restored.list("things", "").len()), ("saved".into(), 1));
        assert!((latest + 1..restored.version()).contains(&restored.get(&key("a")).unwrap().version));
        assert!(restored.watch("things", latest).is_err());
    }
}

#[tokio::test]
async fn a_bad_backup_replaces_nothing_and_an_interrupted_restore_is_finished() {
    let (directory, store) = fresh();
    set(&store, key("a"), 1, Disk).await;
    let (killed, source) = (crash_copy(directory.path()), sample());
    let before = files(killed.path());
    fs::write(source.path().join("bad"), [7; 8192]).unwrap();
    assert!(matches!(restore(&source.path().join("bad"), killed.path()), Err(OpenError::Damaged { .. })));
    assert!(files(killed.path()) == before);

    fs::copy(source.path().join("store.db"), killed.path().join("restored.db")).unwrap();
    assert_eq!(data(&Store::open(killed.path()).unwrap(), "a"), "kept");
}
