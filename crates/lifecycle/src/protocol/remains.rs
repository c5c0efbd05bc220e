//! What is left of a pod when the node starts.

use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerUser, PodStatus};
use k8s_openapi::jiff::Timestamp;

use crate::{Exit, Image, Marks, RunId};

/// The lists are the runtime's, in any order.
#[derive(Clone, Debug, Default)]
pub struct Remains {
    pub sandboxes: Vec<FoundSandbox>,
    pub runs: Vec<FoundRun>,
    /// The last that the node derived, if that may be newer than the one in the pod's object.
    pub status: Option<PodStatus>,
    pub marks: Marks,
}

#[derive(Clone, Debug)]
pub struct FoundSandbox {
    pub id: Arc<str>,
    pub attempt: u32,
    pub created_at: Timestamp,
    pub is_ready: bool,
    pub ips: Vec<IpAddr>,
}

#[derive(Clone, Debug)]
pub struct FoundRun {
    pub id: RunId,
    pub sandbox: Arc<str>,
    /// As the spec named it.
    pub image_name: Arc<str>,
    pub image: Image,
    pub user: Option<ContainerUser>,
    pub state: FoundState,
}

#[derive(Clone, Debug)]
pub enum FoundState {
    Created,
    Running { since: Timestamp },
    Exited(Exit),
}

impl Remains {
    /// The only one that anything can still run in.
    pub fn newest_sandbox(&self) -> Option<&FoundSandbox> {
        self.sandboxes.iter().max_by_key(|sandbox| (sandbox.attempt, sandbox.created_at))
    }
}
