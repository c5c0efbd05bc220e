//! Talks to the spawner and to keepers without blocking.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use minke_keeper::protocol::{self, Reply, Request};
use minke_keeper::{Channel, Received, Spawner};
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use crate::readiness::watch;

/// For an answer that takes a keeper milliseconds, unless the machine or a filesystem is stuck.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(100);
/// How long a keeper that was told to quit has, before it is killed.
const QUIT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Keepers(AsyncFd<Spawner>);

pub(crate) struct Keeper {
    directory: PathBuf,
    pidfd: AsyncFd<OwnedFd>,
    pid: i32,
    reaper_pid: Option<i32>,
}

/// One request's replies.
pub(crate) struct Call(AsyncFd<Channel>);

impl Keepers {
    pub(crate) fn new(spawner: Spawner) -> std::io::Result<Self> {
        watch(spawner, Interest::WRITABLE).map(Self)
    }

    /// Returns the keeper and its network namespace.
    pub(crate) async fn spawn(&self, sandbox: &protocol::Sandbox) -> Result<(Keeper, OwnedFd)> {
        let asking = self.0.async_io(Interest::WRITABLE, |spawner| spawner.spawn(sandbox));
        let channel = timeout(ANSWER_TIMEOUT, asking).await?.context("asking the spawner for a keeper")?;
        rustix::io::ioctl_fionbio(&channel, true)?;
        let Received { message, fds } = Call::on(channel)?.answer().await?;
        let (Reply::Ready { keeper_pid: pid, reaper_pid }, Ok([pidfd, network])) = (message, <[_; 2]>::try_from(fds))
        else {
            bail!("the keeper's first answer made no sense");
        };
        let pidfd = watch(pidfd, Interest::READABLE)?;
        Ok((Keeper { directory: sandbox.directory.clone(), pidfd, pid, reaper_pid }, network))
    }
}

impl Keeper {
    pub(crate) fn pid(&self) -> i32 {
        self.pid
    }

    /// `kind` is `net`, `ipc` or `uts`.
    pub(crate) fn namespace(&self, kind: &str) -> PathBuf {
        Path::new("/proc").join(self.pid.to_string()).join("ns").join(kind)
    }

    pub(crate) fn shared_pid_namespace(&self) -> Option<PathBuf> {
        self.reaper_pid.map(|pid| format!("/proc/{pid}/ns/pid").into())
    }

    /// The keeper takes requests in the order of these calls.
    pub(crate) fn call(&self, request: &Request) -> Result<Call> {
        let channel = minke_keeper::connect(&self.directory).context("reaching the pod's keeper")?;
        channel.send(request, &[])?;
        Call::on(channel)
    }

    pub(crate) async fn exited(&self) {
        // This fails only while the async runtime shuts down, when nobody is waiting.
        let _ = self.pidfd.readable().await;
    }

    /// Returns once the keeper has exited.
    pub(crate) async fn quit(&self) -> Result<()> {
        if self.call(&Request::Quit).is_ok() && timeout(QUIT_TIMEOUT, self.exited()).await.is_ok() {
            return Ok(());
        }
        // If it is dead already, the wait below says so.
        let _ = rustix::process::pidfd_send_signal(self.pidfd.get_ref(), Signal::KILL);
        timeout(QUIT_TIMEOUT, self.exited()).await.context("the pod's keeper does not exit")
    }
}

impl Call {
    fn on(channel: Channel) -> Result<Self> {
        Ok(Self(watch(channel, Interest::READABLE)?))
    }

    /// Waits for as long as it takes. `None` means that the keeper is gone.
    pub(crate) async fn next(&self) -> Option<Received<Reply>> {
        self.0.async_io(Interest::READABLE, Channel::receive).await.ok().flatten()
    }

    /// The reply that is due at once. A refusal is an error.
    pub(crate) async fn answer(&self) -> Result<Received<Reply>> {
        let received = timeout(ANSWER_TIMEOUT, self.next()).await.context("the pod's keeper does not answer")?;
        match received.context("the pod's keeper has died")? {
            Received { message: Reply::Failed(cause), .. } => Err(anyhow!(cause)),
            received => Ok(received),
        }
    }
}
