//! Real cgroups, of whichever version the machine has.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod devices;
mod limits;
mod teardown;
mod tree;
mod usage;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use minke_cgroups::{Cgroup, Hierarchies, Version};

fn version() -> Version {
    Hierarchies::discover().unwrap().version()
}

fn named(path: &str) -> Cgroup {
    Hierarchies::discover().unwrap().cgroup(path).unwrap()
}

fn created(path: &str) -> Cgroup {
    let cgroup = named(path);
    cgroup.create().unwrap();
    cgroup
}

/// The control file `name`, in the first hierarchy that has it.
fn find(cgroup: &Cgroup, name: &str) -> Option<PathBuf> {
    cgroup.directories().map(|(_, directory)| directory.join(name)).find(|path| path.exists())
}

fn read(cgroup: &Cgroup, name: &str) -> String {
    fs::read_to_string(find(cgroup, name).unwrap()).unwrap().trim().to_owned()
}

/// Starts a shell script, and returns once it is in `cgroup`.
fn start(cgroup: &Cgroup, script: &str) -> Child {
    let script = format!("for directory; do echo 0 >$directory/cgroup.procs || exit; done; echo entered; {script}");
    let directories = cgroup.directories().map(|(_, directory)| directory);
    let mut child =
        Command::new("sh").args(["-c", &script, "sh"]).args(directories).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "entered\n");
    child
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: minke_cgroups::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}
