//! A container, from its creation to its removal.

mod bundle;
mod create;
mod image_mounts;
mod resize;
mod run;
mod signal;
mod stop;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use minke_cgroups::Cgroup;
use minke_cri::{ContainerState, ContainerStatus};
use minke_images::Lease;
use minke_keeper::protocol::{self, Request};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use self::bundle::Bundle;
use crate::record;
use crate::sandbox::Sandbox;

pub(crate) struct Container {
    pub(crate) id: String,
    /// The sandbox holds its containers too. Removal breaks the cycle.
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) input: Input,
    bundle: Bundle,
    /// Of its root and its volumes. The keeper holds them too while the container runs, for when no runtime does.
    images: Vec<Lease>,
    /// The request that starts it, until it is used.
    unstarted: Mutex<Option<protocol::Container>>,
    stop_signal: i32,
    stop_signal_sent: AtomicBool,
    /// Its cgroup has been killed, so whatever is still in it is only waiting to die.
    is_doomed: AtomicBool,
    pid: AtomicI32,
    /// Locked while the bundle is launched from, changed or removed.
    bundle_in_use: Arc<tokio::sync::Mutex<()>>,
    status: watch::Sender<ContainerStatus>,
}

/// What an attached client can do to a container.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) is_open: bool,
    /// It ends when the first client's does.
    pub(crate) is_once: bool,
    pub(crate) is_terminal: bool,
}

/// All that a later process needs to take a container over, besides what its keeper knows.
#[derive(Serialize, Deserialize)]
struct Record {
    /// As it is before the start.
    #[serde(with = "record::message")]
    status: ContainerStatus,
    start: protocol::Container,
    stop_signal: i32,
    #[serde(default)]
    stop_signal_sent: bool,
    input: Input,
    /// The ids of the images that it mounts as volumes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mounted_images: Vec<String>,
}

impl Container {
    fn assemble(sandbox: Arc<Sandbox>, bundle: Bundle, record: Record, images: Vec<Lease>) -> Arc<Self> {
        Arc::new(Self {
            id: record.status.id.clone(),
            sandbox,
            input: record.input,
            bundle,
            images,
            unstarted: Mutex::new(Some(record.start)),
            stop_signal: record.stop_signal,
            stop_signal_sent: AtomicBool::new(record.stop_signal_sent),
            is_doomed: AtomicBool::new(false),
            pid: AtomicI32::new(0),
            bundle_in_use: Arc::default(),
            status: watch::Sender::new(record.status),
        })
    }

    pub(crate) fn status(&self) -> ContainerStatus {
        self.peek(ContainerStatus::clone)
    }

    /// Reads the status without copying it.
    pub(crate) fn peek<T>(&self, read: impl FnOnce(&ContainerStatus) -> T) -> T {
        read(&self.status.borrow())
    }

    pub(crate) fn state(&self) -> ContainerState {
        self.peek(ContainerStatus::state)
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        ensure!(self.state() == ContainerState::Running, "the container is not running");
        Ok(())
    }

    /// Of its first process, and 0 unless it runs.
    pub(crate) fn pid(&self) -> i32 {
        if self.state() == ContainerState::Running { self.pid.load(Ordering::SeqCst) } else { 0 }
    }

    pub(crate) fn cgroup(&self) -> &Cgroup {
        &self.bundle.cgroup
    }

    /// Holds all that the container has written to its root and its image's volumes.
    pub(crate) fn data_directory(&self) -> &Path {
        &self.bundle.data
    }

    pub(crate) fn spec_as_json(&self) -> Result<serde_json::Value> {
        self.bundle.read_spec_as_json()
    }

    pub(crate) async fn reopen_log(&self) -> Result<()> {
        self.ensure_running()?;
        self.sandbox.keeper.call(&Request::ReopenLog { container: self.id.clone() })?.answer().await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_is_read_whole() {
        let record: Record = record::read_sample(serde_json::json!({
            "status": "0a016312070a0361707010022005", "stop_signal": 15,
            "input": {"is_open": true, "is_once": true, "is_terminal": true},
            "start": {
                "id": "c", "bundle": "/b", "overlay": {"layers": ["/l"], "scratch": "/s"}, "log": "/0.log",
                "max_unread_log_bytes": null, "stdin": "Once", "pids_of": null, "handler": null, "keep_record": true,
            },
        }));
        assert_eq!(record.status.metadata.unwrap().attempt, 2);
    }
}
