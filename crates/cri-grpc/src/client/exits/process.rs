//! The first process of a container that another program runs.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde_json::Value;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// From a verbose status.
pub(super) fn pid_in(info: &BTreeMap<String, String>) -> Option<i32> {
    let info: Value = serde_json::from_str(info.get("info")?).ok()?;
    info.get("pid")?.as_i64()?.try_into().ok().filter(|pid| *pid > 0)
}

pub(super) struct Process(AsyncFd<OwnedFd>);

impl Process {
    /// The number may have been given to another process since, or be from another PID namespace. Runtimes name a
    /// container's cgroup by its id, which tells. If the number changes hands after the pidfd is open, the pidfd
    /// fires at once, and that only leads to a question.
    pub(super) fn find(pid: i32, container_id: &str) -> Option<Self> {
        let pidfd = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
        std::fs::read_to_string(format!("/proc/{pid}/cgroup")).ok().filter(|cgroups| cgroups.contains(container_id))?;
        minke_readiness::watch(pidfd, Interest::READABLE).ok().map(Self)
    }

    pub(super) async fn exit(self) {
        // It fails only while tokio shuts down.
        let _ = self.0.readable().await;
    }
}
