use std::fs;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use futures_util::FutureExt;
use minke_cri::ContainerState;
use minke_logs::{Logs, Query, Rotation, Text};
use minke_testbed::wait_until;
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::fake_runtime::FakeRuntime;
use crate::to_end;

/// So many lines are enough to fill a file.
const FULL: u32 = 40;

struct Rig {
    runtime: Arc<FakeRuntime>,
    logs: Logs,
    root: TempDir,
}

impl Rig {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { runtime: FakeRuntime::new(root.path()), logs: Logs::new(), root }
    }

    fn rotating(self, max_files: usize) -> Self {
        let rotation = Rotation { directory: self.root.path().into(), max_size: 1024, max_files };
        tokio::spawn(self.logs.clone().rotate(rotation, self.runtime.clone()));
        self
    }

    /// Their names, with each digit of a time as `#`.
    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.runtime.log.parent().unwrap()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
            .iter()
            .map(|name| name[..1].to_owned() + &name[1..].replace(|it: char| it.is_ascii_digit(), "#"))
            .collect()
    }

    fn fill(&self, round: u32) {
        let before = self.runtime.state().reopenings;
        self.runtime.print(&numbers(round * FULL..(round + 1) * FULL));
        wait_until("a rotation", || self.runtime.state().reopenings > before);
    }

    async fn read(&self, query: Query) -> String {
        to_end(self.logs.read(&self.runtime.log, query, None).await.unwrap()).await
    }

    /// Dropping the sender is the container's exit.
    async fn follow(&self) -> (Text, oneshot::Sender<()>) {
        let (exit, exited) = oneshot::channel();
        (self.logs.read(&self.runtime.log, Query::default(), Some(exited.map(drop).boxed())).await.unwrap(), exit)
    }
}

fn numbers(range: Range<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_so_many_files_are_kept_and_all_of_them_are_read() {
    let rig = Rig::new().rotating(4);
    for round in 0..6 {
        rig.fill(round);
    }
    let kept = ["0.log", "0.log.########-######.gz", "0.log.########-######.gz", "0.log.########-######"];
    wait_until("the older files to be compressed", || rig.files() == kept);
    rig.runtime.print(&numbers(6 * FULL..6 * FULL + 1));

    assert_eq!(rig.read(Query::default()).await, numbers(3 * FULL..6 * FULL + 1));
    assert_eq!(
        rig.read(Query { tail_lines: Some(101), ..Query::default() }).await,
        numbers(6 * FULL - 100..6 * FULL + 1)
    );
    assert_eq!(rig.runtime.state().listings, 6, "the runtime is asked only about a full file");
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_quick_nor_a_stalled_follower_loses_a_line_in_a_flood() {
    let rig = Rig::new().rotating(2);
    rig.runtime.print("");
    let ((quick, quick_exit), (stalled, stalled_exit)) = (rig.follow().await, rig.follow().await);
    let quick = tokio::spawn(to_end(quick));

    let mut written = 0;
    wait_until("many rotations", || {
        (0..200).for_each(|line| rig.runtime.print(&numbers(written + line..written + line + 1)));
        written += 200;
        rig.runtime.state().reopenings >= 20
    });
    drop((quick_exit, stalled_exit));
    assert!(quick.await.unwrap() == numbers(0..written));
    assert!(to_end(stalled).await == numbers(0..written));
    wait_until("the last rotation to end", || rig.files().len() == 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_runtime_writes_to_the_old_file_after_answering_keeps_its_place() {
    let rig = Rig::new().rotating(3);
    rig.runtime.state().lingers = true;
    rig.runtime.print("");
    let (text, exit) = rig.follow().await;
    let text = tokio::spawn(to_end(text));
    rig.fill(0);

    let mut old_file = rig.runtime.state().old_file.take().unwrap();
    old_file.write_all(b"2020-01-01T00:00:00Z stdout F late\n").unwrap();
    rig.runtime.print("new");
    drop((old_file, exit));
    assert_eq!(text.await.unwrap(), numbers(0..FULL) + "late\nnew\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_reopening_puts_the_file_back_and_is_tried_again() {
    let rig = Rig::new().rotating(3);
    rig.runtime.state().refuses_to_reopen = true;
    rig.fill(0);
    wait_until("the file to be back", || rig.files() == ["0.log"]);
    assert_eq!(rig.read(Query::default()).await, numbers(0..FULL));

    rig.runtime.state().refuses_to_reopen = false;
    wait_until("a rotation", || rig.files() == ["0.log", "0.log.########-######"]);
    assert_eq!(rig.read(Query::default()).await, numbers(0..FULL));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_filled_before_the_container_was_called_running_is_rotated() {
    let rig = Rig::new().rotating(3);
    rig.runtime.state().container = ContainerState::Created;
    rig.runtime.print(&numbers(0..FULL));
    wait_until("the runtime to be asked", || rig.runtime.state().listings > 0);
    assert_eq!(rig.files(), ["0.log"]);

    rig.runtime.state().container = ContainerState::Running;
    wait_until("a rotation", || rig.files().len() == 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_that_a_crash_cut_short_is_finished_and_a_deleted_log_begins_again() {
    let rig = Rig::new();
    rig.runtime.print("before");
    fs::rename(&rig.runtime.log, rig.runtime.log.with_added_extension("20200101-000000")).unwrap();
    let rig = rig.rotating(3);
    wait_until("a new file", || rig.runtime.log.exists());
    rig.runtime.print("after");
    assert_eq!(rig.read(Query::default()).await, "before\nafter\n");

    fs::remove_file(&rig.runtime.log).unwrap();
    wait_until("another new file", || rig.runtime.log.exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_directory_that_is_made_again_is_watched_again() {
    let rig = Rig::new().rotating(3);
    rig.fill(0);
    rig.read(Query::default()).await;

    // The runtime's open file keeps the old directory alive, so that itself reports nothing.
    rig.runtime.state().container = ContainerState::Exited;
    fs::remove_dir_all(rig.root.path().join("space_pod_uid")).unwrap();
    fs::create_dir_all(rig.runtime.log.parent().unwrap()).unwrap();
    rig.runtime.state().container = ContainerState::Running;
    fs::write(&rig.runtime.log, "x".repeat(2000)).unwrap();
    wait_until("a rotation", || rig.files().len() == 2);
}
