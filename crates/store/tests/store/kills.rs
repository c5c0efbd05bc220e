//! SIGKILL under concurrent writers. Each writer counts up in an object of its own, and prints what was acknowledged.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use minke_store::Durability::{Disk, Memory};
use minke_store::{Store, backup};
use serde_json::json;

use crate::{data, key, set};

const DIRECTORY: &str = "MINKE_TEST_KILLED_STORE";
const WRITERS: usize = 8;
/// This one writes to memory, so only its versions are promised.
const LEASE: usize = 0;

fn count(store: &Store, writer: usize) -> u64 {
    data(store, &writer.to_string())["count"].as_u64().unwrap_or(0)
}

async fn write_until_killed(store: Store) {
    let write = async |writer: usize| {
        let name = writer.to_string();
        // It is bounded in case the parent has gone.
        for count in (count(&store, writer) + 1..).take(100_000) {
            let data = json!({"count": count, "padding": "x".repeat(fastrand::usize(..20_000))});
            let version = set(&store, key(&name), data, if writer == LEASE { Memory } else { Disk }).await.version;
            println!("\nacknowledged {writer} {count} {version}");
        }
    };
    join_all((0..WRITERS).map(write)).await;
}

#[tokio::test]
async fn two_hundred_kills_lose_no_acknowledged_write_and_no_version_goes_back() {
    if let Some(directory) = std::env::var_os(DIRECTORY) {
        return write_until_killed(Store::open(directory.as_ref()).unwrap()).await;
    }
    let (directory, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut acknowledged, mut latest) = ([(0, 0); WRITERS], 0);
    for round in 0..200 {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["kills::two_hundred", "--nocapture"])
            .env(DIRECTORY, directory.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut reports = lines.filter_map(|line| {
            let numbers = line.strip_prefix("acknowledged ")?.split(' ').map(|number| number.parse().unwrap());
            <[u64; 3]>::try_from(numbers.collect::<Vec<_>>()).ok()
        });
        // Some are killed while they make or recover the store, and some after enough writes for a checkpoint.
        let wanted = [0, random.usize(1..40), random.usize(1..40), random.usize(1..400)][round % 4];
        let mut seen: Vec<_> = reports.by_ref().take(wanted).collect();
        assert_eq!(seen.len(), wanted, "the writers stopped");
        if round % 20 == 3 {
            backup(directory.path(), &elsewhere.path().join("backup")).unwrap();
        }
        std::thread::sleep(Duration::from_micros(random.u64(..5000)));
        child.kill().unwrap();
        child.wait().unwrap();
        seen.extend(reports);

        let before = latest;
        for [writer, count, version] in seen {
            let (last_count, _) = std::mem::replace(&mut acknowledged[writer as usize], (count, version));
            assert!(version > before, "round {round}: version {version} after {before}");
            assert!(writer as usize == LEASE || count > last_count, "round {round}: writer {writer} went back");
            latest = latest.max(version);
        }
        // In most rounds, the next child is the one to recover it.
        if round % 5 == 4 {
            let store = Store::open(directory.path()).unwrap();
            assert!(store.version() > latest);
            for (writer, (last_count, last_version)) in acknowledged.into_iter().enumerate() {
                assert!(store.get(&key(&writer.to_string())).map_or(0, |object| object.version) >= last_version);
                assert!(writer == LEASE || count(&store, writer) >= last_count, "round {round}: a write was lost");
            }
        }
    }
    assert!(acknowledged.iter().all(|(count, _)| *count > 0));
}
