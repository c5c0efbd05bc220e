use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::FutureExt;
use minke_cri::Stream;
use minke_logs::{Logs, Query};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::{take, to_end};

/// Each record is `<second> <stream> <tag> <text>`.
fn records(short: &[&str]) -> String {
    let record = |(second, rest)| format!("2020-01-01T00:00:{second:0>2}Z {rest}\n");
    short.iter().map(|short| record(short.split_once(' ').unwrap())).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Each file is given by what its name has after `0.log`.
fn log(files: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    for (suffix, text) in files {
        let contents = if suffix.ends_with(".gz") { gzip(text) } else { text.as_bytes().into() };
        fs::write(directory.path().join(format!("0.log{suffix}")), contents).unwrap();
    }
    let path = directory.path().join("0.log");
    (directory, path)
}

async fn read(path: &Path, query: Query) -> String {
    to_end(Logs::new().read(path, query, None).await.unwrap()).await
}

fn tail(lines: usize) -> Query {
    Query { tail_lines: Some(lines as u64), ..Query::default() }
}

fn append(path: &Path, text: &str) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

#[tokio::test]
async fn each_option_selects_its_part() {
    let text = records(&["1 stdout F one", "2 stderr P t", "3 stderr F wo", "4 stdout F ", "5 stdout P end"]);
    let (_directory, path) = log(&[("", &format!("not a record\n{text}2020-01-01T00:00:06Z stdout F torn"))]);
    let (all, at) = (Query::default(), |second| format!("2020-01-01T00:00:0{second}.000000000Z"));
    for (query, expected) in [
        (all, "one\ntwo\n\nend"),
        (tail(0), ""),
        (tail(3), "two\n\nend"),
        (Query { tail_lines: Some(u64::MAX), ..all }, "one\ntwo\n\nend"),
        (Query { limit_bytes: Some(5), ..all }, "one\nt"),
        (Query { stream: Some(Stream::Stderr), ..all }, "two\n"),
        (Query { stream: Some(Stream::Stdout), ..all }, "one\n\nend"),
        (Query { since: at(2).parse().ok(), ..all }, "two\n\nend"),
        (Query { since: at(6).parse().ok(), ..all }, ""),
        (Query { timestamps: true, ..tail(3) }, &format!("{} two\n{} \n{} end", at(2), at(4), at(5))),
        (Query { timestamps: true, limit_bytes: Some(7), ..all }, "2020-01"),
    ] {
        assert_eq!(read(&path, query).await, expected, "{query:?}");
    }
}

#[tokio::test]
async fn a_tail_is_the_same_however_the_log_is_cut_into_files() {
    let short = ["1 stdout F a", "1 stdout P b", "1 stdout P c", "1 stdout F d", "1 stdout F e", "1 stdout P f"];
    for (count, lines) in [(5, &["a\n", "bcd\n", "e\n"][..]), (6, &["a\n", "bcd\n", "e\n", "f"])] {
        for (first, second) in (0..=count).flat_map(|second| (0..=second).map(move |first| (first, second))) {
            let [old, newer, current] = [0..first, first..second, second..count].map(|part| records(&short[part]));
            let (_directory, path) =
                log(&[(".20200101-000000.gz", &old), (".20200101-000001", &newer), ("", &current)]);
            for wanted in 0..=lines.len() + 1 {
                let expected = lines[lines.len().saturating_sub(wanted)..].concat();
                assert_eq!(read(&path, tail(wanted)).await, expected, "{wanted} with cuts at {first} and {second}");
            }
        }
    }
}

#[tokio::test]
async fn records_of_any_length_lie_anywhere_across_blocks() {
    // 31 bytes of a record are not text, and a block has 65,536.
    let lengths = (65_470..65_540).step_by(5).chain([0, 65_504, 65_505, 65_506, 200_000, 1]);
    let lines: Vec<_> = lengths.map(|length| "x".repeat(length) + "\n").collect();
    let text: String = lines.iter().map(|line| format!("2020-01-01T00:00:00Z stdout F {line}")).collect();
    let (_directory, path) = log(&[("", &format!("{}\n{text}", "junk ".repeat(40_000)))]);
    for wanted in 0..=lines.len() + 1 {
        let expected = lines[lines.len().saturating_sub(wanted)..].concat();
        assert!(read(&path, tail(wanted)).await == expected, "the last {wanted}");
    }
}

#[tokio::test]
async fn what_a_crash_leaves_is_read_once_and_hides_nothing() {
    let [one, two, three] = ["1 stdout F one", "2 stdout F two", "3 stdout F three"].map(|it| records(&[it]));
    let (directory, path) = log(&[
        (".20200101-000001.gz", &one),
        (".20200101-000001", &one),
        (".20200101-000002.tmp", "half an archive"),
        (".20200101-000002", &two),
        (".20200101-000003", &three),
    ]);
    fs::write(directory.path().join("0.log.20200101-000000.gz"), "damaged").unwrap();
    fs::write(directory.path().join("10.log"), &one).unwrap();
    assert_eq!(read(&path, Query::default()).await, "one\ntwo\nthree\n");

    let missing = Logs::new().read(&directory.path().join("1.log"), Query::default(), None).await;
    assert_eq!(missing.err().unwrap().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_plain_read_ends_where_the_log_did() {
    let (_directory, path) = log(&[("", &records(&["1 stdout F one"]))]);
    let text = Logs::new().read(&path, Query::default(), None).await.unwrap();
    append(&path, &records(&["2 stdout F two"]));
    assert_eq!(to_end(text).await, "one\n");
}

#[tokio::test]
async fn a_follower_gets_each_whole_record_and_ends_after_the_last() {
    let (_directory, path) =
        log(&[("", &(records(&["1 stdout F old", "1 stdout F one"]) + "2020-01-01T00:00:02Z std"))]);
    let (exit, exited) = oneshot::channel::<()>();
    let mut text = Logs::new().read(&path, tail(1), Some(exited.map(drop).boxed())).await.unwrap();
    assert_eq!(take(&mut text, 4).await, "one\n");

    let (taken, ()) = tokio::join!(take(&mut text, 4), async { append(&path, "out F two\n") });
    assert_eq!(taken, "two\n");

    fs::write(&path, records(&["3 stdout F emptied"])).unwrap();
    assert_eq!(take(&mut text, 8).await, "emptied\n");

    append(&path, &records(&["4 stdout P last"]));
    drop(exit);
    assert_eq!(to_end(text).await, "last");
}

#[tokio::test]
async fn a_follower_ends_at_its_limit() {
    let (_directory, path) = log(&[("", &records(&["1 stdout F one"]))]);
    let query = Query { limit_bytes: Some(4), ..Query::default() };
    let text = Logs::new().read(&path, query, Some(std::future::pending().boxed())).await.unwrap();
    assert_eq!(to_end(text).await, "one\n");
}

#[tokio::test]
async fn followers_share_one_watch_and_the_last_removes_it() {
    let (directory, path) = log(&[("", "")]);
    let inode = format!(" ino:{:x} ", std::os::unix::fs::MetadataExt::ino(&directory.path().metadata().unwrap()));
    let watches = || {
        let descriptors = fs::read_dir("/proc/self/fdinfo").unwrap().flatten();
        descriptors.flat_map(|it| fs::read_to_string(it.path())).filter(|info| info.contains(&inode)).count()
    };
    let (logs, mut followers) = (Logs::new(), Vec::new());
    for _ in 0..200 {
        followers.push(logs.read(&path, Query::default(), Some(std::future::pending().boxed())).await.unwrap());
    }
    followers.truncate(150);
    assert_eq!(watches(), 1);

    append(&path, &records(&["1 stdout F one"]));
    for follower in &mut followers {
        assert_eq!(take(follower, 4).await, "one\n");
    }
    drop(followers);
    assert_eq!(watches(), 0);
}
