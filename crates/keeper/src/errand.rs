//! An errand: a short-lived fork, for a step that needs other namespaces or rights than its parent is to have.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Channel;
use crate::child::Child;
use crate::sys::{self, Fork, Forked};

/// Returns what `work` did, with its descriptors, once the fork has been reaped.
pub(crate) fn run<T: Serialize + DeserializeOwned>(
    work: impl FnOnce() -> Result<(T, Vec<OwnedFd>)>,
) -> Result<(T, Vec<OwnedFd>)> {
    let (ours, theirs) = Channel::pair()?;
    let child = match sys::fork(Fork::default())? {
        Forked::Parent(pid) => Child::adopt(pid)?,
        Forked::Child(process) => process.run(|| answer(&theirs, work())),
    };
    drop(theirs);
    let outcome = outcome(&ours);
    child.wait();
    outcome
}

pub(crate) fn answer<T: Serialize>(asker: &Channel, outcome: Result<(T, Vec<OwnedFd>)>) {
    let (message, fds) = match outcome {
        Ok((value, fds)) => (Ok(value), fds),
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    // If this fails, the asker sees the channel close.
    let _ = asker.send(&message, &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>());
}

pub(crate) fn outcome<T: DeserializeOwned>(channel: &Channel) -> Result<(T, Vec<OwnedFd>)> {
    let answer = channel.receive::<Result<T, String>>()?.context("a helping process was killed")?;
    Ok((answer.message.map_err(|cause| anyhow!(cause))?, answer.fds))
}
