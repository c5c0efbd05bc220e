//! Follows one container or sandbox until the runtime shows its end.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use minke_cri::{
    ContainerEventResponse, ContainerEventType, ContainerFilter, ContainerState, ContainerStatus, ErrorKind,
    PodSandboxState, PodSandboxStatus, Result,
};
use tokio::time::{Instant, sleep};

use super::process::{self, Process};
use super::{Phase, Subject};
use crate::calls::{CONTAINER_STATUS, Describe, LIST_CONTAINERS, One, POD_SANDBOX_STATUS};
use crate::client::channel::Channel;

/// A runtime shows an exit once it has cleaned up after it, which takes tens of milliseconds, or more when it is
/// busy. Each pause is this and a part of the time waited so far, so the news is never much later than it had to be.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const PAUSE_DIVISOR: u32 = 6;
/// After this the relist takes over.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) enum Outcome {
    Ended(Box<ContainerEventResponse>),
    /// To be run again when a listing shows it in another phase.
    Unwatchable(Box<Follower>),
}

pub(super) struct Follower {
    channel: Channel,
    pub subject: Subject,
    /// As last seen.
    pub phase: Phase,
    /// They say whose it was, once it has been removed.
    labels: BTreeMap<String, String>,
}

enum Sight {
    Alive { pid: Option<i32> },
    Ended(Box<ContainerEventResponse>),
}

impl Follower {
    pub(super) fn new(channel: Channel, subject: Subject) -> Self {
        Self { channel, subject, phase: Phase::Pending, labels: BTreeMap::new() }
    }

    pub(super) async fn run(mut self) -> Result<Outcome> {
        // The steps are boxed, so that little is held for the container's life.
        let pid = match Box::pin(self.look(true)).await? {
            Sight::Ended(event) => return Ok(Outcome::Ended(event)),
            Sight::Alive { pid: Some(pid) } if self.phase == Phase::Running => pid,
            Sight::Alive { .. } => return Ok(Outcome::Unwatchable(self.into())),
        };
        // A process that is not found may be out of sight, but more likely it has ended already.
        if let Some(process) = Process::find(pid, self.id()) {
            process.exit().await;
        }
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            sleep(MIN_PAUSE + began.elapsed() / PAUSE_DIVISOR).await;
            if let Sight::Ended(event) = Box::pin(self.look(false)).await? {
                return Ok(Outcome::Ended(event));
            }
        }
        Ok(Outcome::Unwatchable(self.into()))
    }

    fn id(&self) -> &str {
        let (Subject::Container(id) | Subject::Sandbox(id)) = &self.subject;
        id
    }

    /// Only a verbose status has the pid.
    async fn look(&mut self, verbose: bool) -> Result<Sight> {
        let request = Describe { id: self.id().into(), verbose };
        let sight = match self.subject {
            Subject::Container(_) => self.look_at_container(request).await,
            Subject::Sandbox(_) => self.look_at_sandbox(request).await,
        };
        match sight {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(self.removed()),
            // One container that the runtime cannot describe must not end the watch on the others.
            Err(error) if error.kind != ErrorKind::Unavailable => {
                tracing::debug!("cannot get the status of {}: {error}", self.id());
                Ok(Sight::Alive { pid: None })
            }
            sight => sight,
        }
    }

    async fn look_at_container(&mut self, request: Describe) -> Result<Sight> {
        let found = self.channel.call(CONTAINER_STATUS, request).await?;
        self.phase = Phase::of_container(found.status.state());
        if self.phase == Phase::Ended {
            return Ok(self.ended(ContainerEventType::Stopped, None, vec![found.status]));
        }
        self.labels = found.status.labels;
        Ok(Sight::Alive { pid: process::pid_in(&found.info) })
    }

    async fn look_at_sandbox(&mut self, request: Describe) -> Result<Sight> {
        let found = self.channel.call(POD_SANDBOX_STATUS, request).await?;
        self.phase = Phase::of_sandbox(found.status.state());
        if self.phase == Phase::Ended {
            return Ok(self.ended(ContainerEventType::Stopped, Some(found.status), self.containers().await?));
        }
        self.labels = found.status.labels;
        Ok(Sight::Alive { pid: process::pid_in(&found.info) })
    }

    async fn containers(&self) -> Result<Vec<ContainerStatus>> {
        let filter = ContainerFilter { pod_sandbox_id: self.id().into(), ..Default::default() };
        let mut statuses = Vec::new();
        for row in self.channel.call(LIST_CONTAINERS, One::of(filter)).await?.items {
            let found = self.channel.call(CONTAINER_STATUS, Describe { id: row.id, verbose: false }).await;
            statuses.extend(found.ok().map(|found| found.status));
        }
        Ok(statuses)
    }

    fn removed(&self) -> Sight {
        let (id, labels) = (self.id().to_owned(), self.labels.clone());
        match self.subject {
            Subject::Container(_) => {
                let status =
                    ContainerStatus { id, labels, state: ContainerState::Unknown.into(), ..Default::default() };
                self.ended(ContainerEventType::Deleted, None, vec![status])
            }
            Subject::Sandbox(_) => {
                let status =
                    PodSandboxStatus { id, labels, state: PodSandboxState::NotReady.into(), ..Default::default() };
                self.ended(ContainerEventType::Deleted, Some(status), Vec::new())
            }
        }
    }

    fn ended(
        &self,
        how: ContainerEventType,
        sandbox: Option<PodSandboxStatus>,
        containers: Vec<ContainerStatus>,
    ) -> Sight {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Sight::Ended(Box::new(ContainerEventResponse {
            container_id: self.id().into(),
            container_event_type: how.into(),
            created_at: now.as_nanos().try_into().unwrap_or_default(),
            pod_sandbox_status: sandbox,
            containers_statuses: containers,
        }))
    }
}
