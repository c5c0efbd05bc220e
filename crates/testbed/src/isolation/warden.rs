//! The root process that stays on the real machine, to remove what a test made however the test ends.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::cgroups::Cgroups;
use super::{SCRATCH, STAGE, own_executable};
use crate::tools::require_tool;

/// A cgroup namespace is rooted where its maker is, so process 1 joins the cgroups, named before `--`, first.
const JOIN_CGROUPS: &str = r#"while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs"; shift; done; shift; exec "$@""#;

pub(super) fn run(limit: Duration) -> i32 {
    let unshare = require_tool("unshare", "util-linux");
    require_tool("ip", "iproute2");
    let scratch = tempfile::Builder::new()
        .prefix("minke-test-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in("/var/tmp")
        .expect("make a scratch directory in /var/tmp");
    let cgroups = Cgroups::create(scratch.path().file_name().expect("the scratch directory has a name"));

    let mut machine = Command::new(&unshare)
        .args(["--pid", "--fork", "--kill-child", "sh", "-ec", JOIN_CGROUPS, "sh"])
        .args(cgroups.dirs())
        .arg("--")
        .arg(&unshare)
        .args(["--mount", "--propagation=private", "--net", "--uts", "--ipc", "--cgroup"])
        .arg(own_executable())
        .args(env::args_os().skip(1))
        .env(STAGE, "init")
        .env(SCRATCH, scratch.path())
        .stdin(Stdio::null())
        .spawn()
        .expect("run unshare");

    let ended = pidfd_open(Pid::from_child(&machine), PidfdFlags::empty()).expect("watch unshare");
    let lifeline = io::stdin();
    let mut events = [PollFd::new(&ended, PollFlags::IN), PollFd::new(&lifeline, PollFlags::IN)];
    let timeout = Timespec::try_from(limit).expect("a sane time limit");
    let timed_out = rustix::io::retry_on_intr(|| poll(&mut events, Some(&timeout))) == Ok(0);

    // That takes process 1 with it, and then the kernel ends everything else inside.
    let _ = machine.kill();
    let status = machine.wait().expect("wait for unshare");
    drop(cgroups);
    scratch.close().expect("remove the scratch directory");
    assert!(!timed_out, "the test was killed at its time limit of {limit:?}; MINKE_TEST_SLOWDOWN multiplies that");
    status.code().unwrap_or(1)
}
