//! Events for a runtime that has none: the end of each container and sandbox that ran at the subscription, or that
//! this client has started since.
//!
//! Each is followed by its `process`. Only those that cannot be, as in a virtual machine, are looked for in a listing.

mod follow;
mod process;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use minke_cri::{ContainerEventResponse, ContainerState, Error, ErrorKind, Events, PodSandboxState, Result};
use minke_grpc::Connection;
use tokio::sync::broadcast;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};

use self::follow::{Follower, Outcome};
use super::channel::Channel;
use crate::calls::{LIST_CONTAINERS, LIST_POD_SANDBOX, One};
use crate::wire::to_error;

const RELIST_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Container(String),
    Sandbox(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Not started, or lost from the runtime's sight.
    Pending,
    Running,
    Ended,
}

impl Phase {
    fn of_container(state: ContainerState) -> Self {
        match state {
            ContainerState::Created | ContainerState::Unknown => Self::Pending,
            ContainerState::Running => Self::Running,
            ContainerState::Exited => Self::Ended,
        }
    }

    fn of_sandbox(state: PodSandboxState) -> Self {
        if state == PodSandboxState::Ready { Self::Running } else { Self::Ended }
    }
}

/// All that has not ended.
pub(super) async fn list_live(channel: &Channel) -> Result<HashMap<Subject, Phase>> {
    let sandboxes = channel.call(LIST_POD_SANDBOX, One::default()).await?.items.into_iter();
    let containers = channel.call(LIST_CONTAINERS, One::default()).await?.items.into_iter();
    let sandboxes = sandboxes.map(|row| (Phase::of_sandbox(row.state()), Subject::Sandbox(row.id)));
    let containers = containers.map(|row| (Phase::of_container(row.state()), Subject::Container(row.id)));
    let live = sandboxes.chain(containers).filter(|(phase, _)| *phase != Phase::Ended);
    Ok(live.map(|(phase, subject)| (subject, phase)).collect())
}

pub(super) struct Exits {
    channel: Channel,
    /// The subscription ends with it, since the runtime that comes back may see things differently.
    connection: Connection,
    starts: broadcast::Receiver<Subject>,
    /// Tasks, since one that is not polled while it is in line for the connection would hold up every other call.
    followed: JoinSet<Result<Outcome>>,
    unwatched: HashMap<Subject, Follower>,
    next_relist: Instant,
}

impl Exits {
    pub(super) fn new(
        channel: Channel,
        connection: Connection,
        starts: broadcast::Receiver<Subject>,
        live: impl Iterator<Item = Subject>,
    ) -> Self {
        let followed = live.map(|subject| Follower::new(channel.clone(), subject).run()).collect();
        Self { channel, connection, starts, followed, unwatched: HashMap::new(), next_relist: Instant::now() }
    }

    pub(super) fn into_events(self) -> Events {
        let next = |exits: Option<Self>| async move {
            let mut exits = exits?;
            let event = exits.next().await;
            let rest = event.is_ok().then_some(exits);
            Some((event, rest))
        };
        stream::unfold(Some(self), next).boxed()
    }

    async fn next(&mut self) -> Result<ContainerEventResponse> {
        loop {
            tokio::select! {
                error = self.connection.closed() => return Err(to_error(error)),
                start = self.starts.recv() => {
                    let subject = start.map_err(|_| Error::new(ErrorKind::Unavailable, "events were lost"))?;
                    self.unwatched.remove(&subject);
                    self.followed.spawn(Follower::new(self.channel.clone(), subject).run());
                }
                Some(outcome) = self.followed.join_next() => match outcome.map_err(cut_short)?? {
                    Outcome::Ended(event) => return Ok(*event),
                    Outcome::Unwatchable(follower) => drop(self.unwatched.insert(follower.subject.clone(), *follower)),
                },
                () = sleep_until(self.next_relist), if !self.unwatched.is_empty() => self.relist().await?,
            }
        }
    }

    async fn relist(&mut self) -> Result<()> {
        let live = list_live(&self.channel).await?;
        let changed = self.unwatched.extract_if(|subject, follower| live.get(subject) != Some(&follower.phase));
        for (_, follower) in changed {
            self.followed.spawn(follower.run());
        }
        self.next_relist = Instant::now() + RELIST_PERIOD;
        Ok(())
    }
}

fn cut_short(error: JoinError) -> Error {
    Error::new(ErrorKind::Failed, format!("the watch on a process was cut short: {error}"))
}
