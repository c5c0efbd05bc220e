//! Finds the processes of the test's own `minke`, by their line of descent.

use std::fs;

use rustix::process::{Pid, getpid};

use super::pods::entries;

/// A line of `/proc/PID/status`, if the process exists.
pub(super) fn status(pid: Pid, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

pub(super) fn is_alive(pid: Pid) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

pub(super) fn children(parent: Pid) -> Vec<Pid> {
    let all = entries("/proc").into_iter().filter_map(|name| Pid::from_raw(name.parse().ok()?));
    all.filter(|pid| status(*pid, "PPid") == Some(parent.as_raw_pid().to_string())).collect()
}

#[track_caller]
fn only_child(parent: Pid, name: &str) -> Pid {
    let mut found = children(parent);
    found.retain(|pid| status(*pid, "Name").as_deref() == Some(name));
    assert_eq!(found.len(), 1, "the children of {parent:?} that are called {name}");
    found[0]
}

/// The one `minke` that the test is running, while the test has no other child.
#[track_caller]
pub(super) fn the_run() -> Pid {
    let [run] = children(getpid())[..] else { panic!("the test has not exactly one child") };
    run
}

/// The keeper of the one pod of [`the_run`].
#[track_caller]
pub(super) fn the_keeper() -> Pid {
    only_child(only_child(the_run(), "minke-spawner"), "minke-keeper")
}
