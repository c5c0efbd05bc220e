use minke_store::Durability::{Disk, Memory};
use minke_store::{Store, WriteError, backup};
use minke_testbed::{isolated, shell};
use serde_json::json;

use crate::{data, files, key, set};

#[test]
fn a_full_disk_fails_the_write_and_nothing_else() {
    isolated(|| {
        shell("mkdir /tmp/disk; mount -t tmpfs -o size=2m tmpfs /tmp/disk");
        let fill = || shell("cat /dev/zero >>/tmp/disk/filler 2>/dev/null || true");
        let directory = "/tmp/disk/store".as_ref();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let store = Store::open(directory).unwrap();
            let old = set(&store, key("a"), "old", Disk).await.version;
            let lease = set(&store, key("lease"), 0, Memory).await.version;
            let mut watch = store.watch("things", lease).unwrap();
            fill();

            let (large, renewed) = tokio::join!(
                store.put(key("a"), Some(old), json!({"data": "x".repeat(500_000)}), Disk),
                store.put(key("lease"), Some(lease), json!({"data": 1}), Memory),
            );
            assert!(matches!(large, Err(WriteError::Disk(cause)) if cause.contains("full")));
            assert!(store.failure().is_some());
            assert_eq!(watch.next().await.unwrap().version, renewed.unwrap().version);
            assert!(watch.try_next().unwrap().is_none());
            assert_eq!(data(&store, "a"), "old");
            let before = files(directory);
            assert!(backup(directory, &directory.join("backup")).is_err());
            assert!(files(directory).keys().eq(before.keys()));

            drop(store);
            fill();
            let store = Store::open(directory).unwrap();
            assert_eq!(data(&store, "a"), "old");
            shell("rm /tmp/disk/filler");
            set(&store, key("a"), "new", Disk).await;
            drop(store);
            assert_eq!(data(&Store::open(directory).unwrap(), "a"), "new");
        });
    });
}
