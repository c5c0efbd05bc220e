//! Talks to the spawner and to keepers without blocking.

use std::io::ErrorKind;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use minke_keeper::protocol::{self, Reply, Request};
use minke_keeper::{Channel, Received, Spawner};
use minke_readiness::watch;
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::error::silent_keeper;

/// For an answer that takes a keeper milliseconds, unless the machine or a filesystem is stuck.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(100);
/// How long a keeper that has nothing left to keep is waited for, before it is killed.
pub(crate) const QUIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A keeper that takes longer to say that it is there counts as silent.
pub(crate) const ROLL_CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// One keeper that is stuck must not keep a new runtime from all the other pods.
pub(crate) const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Keepers {
    pub(crate) cgroup: String,
    spawner: Mutex<Arc<AsyncFd<Spawner>>>,
}

pub(crate) struct Keeper {
    directory: PathBuf,
    /// `None` if it had died before this process began.
    pidfd: Option<AsyncFd<OwnedFd>>,
    pid: i32,
    reaper_pid: Option<i32>,
    /// Whether it has yet to answer a roll call.
    is_awaited: tokio::sync::watch::Sender<bool>,
}

/// One request's replies.
pub(crate) struct Call(AsyncFd<Channel>);

impl Keepers {
    pub(crate) fn new(spawner: Spawner) -> std::io::Result<Self> {
        Ok(Self { cgroup: spawner.cgroup().into(), spawner: Arc::new(watch(spawner, Interest::WRITABLE)?).into() })
    }

    /// A spawner that has died is replaced.
    async fn ask(&self, sandbox: &protocol::Sandbox) -> std::io::Result<Channel> {
        let ask = async |spawner: &AsyncFd<Spawner>| spawner.async_io(Interest::WRITABLE, |it| it.spawn(sandbox)).await;
        let first = self.spawner.lock().await.clone();
        match ask(&first).await {
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {}
            answer => return answer,
        }
        let second = {
            let mut current = self.spawner.lock().await;
            if Arc::ptr_eq(&current, &first) {
                let another = crate::put_in_scope(first.get_ref().start_another()?).await?;
                *current = Arc::new(watch(another, Interest::WRITABLE)?);
            }
            current.clone()
        };
        ask(&second).await
    }

    /// Returns the keeper and its network namespace.
    pub(crate) async fn spawn(&self, sandbox: &protocol::Sandbox) -> Result<(Keeper, OwnedFd)> {
        let channel = timeout(ANSWER_TIMEOUT, self.ask(sandbox)).await?.context("asking the spawner for a keeper")?;
        rustix::io::ioctl_fionbio(&channel, true)?;
        let Received { message, fds } = Call::on(channel)?.answer().await?;
        let (Reply::Ready { keeper_pid: pid, reaper_pid }, Ok([pidfd, network])) = (message, <[_; 2]>::try_from(fds))
        else {
            bail!("the keeper's first answer made no sense");
        };
        let pidfd = Some(watch(pidfd, Interest::READABLE)?);
        let (directory, is_awaited) = (sandbox.directory.clone(), Default::default());
        Ok((Keeper { directory, pidfd, pid, reaper_pid, is_awaited }, network))
    }
}

impl Keeper {
    /// The keeper that an earlier process started in `directory`, alive or not.
    pub(crate) fn find(directory: &Path, reaper_pid: Option<i32>) -> Result<Self> {
        let (pid, pidfd) = minke_keeper::find(directory).context("reaching the pod's keeper")?.unzip();
        let pidfd = pidfd.map(|pidfd| watch(pidfd, Interest::READABLE)).transpose()?;
        Ok(Self {
            directory: directory.to_owned(),
            pidfd,
            pid: pid.unwrap_or(0),
            reaper_pid,
            is_awaited: Default::default(),
        })
    }

    pub(crate) fn was_found(&self) -> bool {
        self.pidfd.is_some()
    }

    pub(crate) fn reaper_pid(&self) -> Option<i32> {
        self.reaper_pid
    }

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
        self.call_with(request, &[])
    }

    pub(crate) fn call_with(&self, request: &Request, fds: &[BorrowedFd<'_>]) -> Result<Call> {
        let channel = minke_keeper::connect(&self.directory).context("reaching the pod's keeper")?;
        channel.send(request, fds)?;
        Call::on(channel)
    }

    /// Whether it is stuck, as it is when stopped or when its log's disk hangs. A dead one is not.
    pub(crate) async fn is_silent_for(&self, limit: Duration) -> bool {
        if !self.is_awaited.send_replace(true) {
            let (call, is_awaited) = (self.call(&Request::Watch { container: String::new() }), self.is_awaited.clone());
            tokio::spawn(async move {
                if let Ok(call) = call {
                    call.next().await;
                }
                is_awaited.send_replace(false);
            });
        }
        timeout(limit, self.until_heard()).await.is_err()
    }

    /// Calls that are repeated wait here first. Each would stay in a silent keeper's backlog even when given up, and
    /// once that is full, no later runtime could find the keeper.
    pub(crate) async fn ensure_heard(&self) -> Result<()> {
        timeout(ANSWER_TIMEOUT, self.until_heard()).await.map_err(|_| silent_keeper())
    }

    async fn until_heard(&self) {
        // The sender is in `self`, so it cannot have been dropped.
        let _ = self.is_awaited.subscribe().wait_for(|is_awaited| !is_awaited).await;
    }

    pub(crate) async fn exited(&self) {
        if let Some(pidfd) = &self.pidfd {
            // This fails only while the async runtime shuts down, when nobody is waiting.
            let _ = pidfd.readable().await;
        }
    }

    /// Returns once the keeper has exited. After `patience` it is killed.
    pub(crate) async fn quit(&self, patience: Duration) -> Result<()> {
        if self.call(&Request::Quit).is_ok() && timeout(patience, self.exited()).await.is_ok() {
            return Ok(());
        }
        self.kill().await
    }

    pub(crate) async fn kill(&self) -> Result<()> {
        let Some(pidfd) = &self.pidfd else { return Ok(()) };
        // If it is dead already, the wait below says so.
        let _ = rustix::process::pidfd_send_signal(pidfd.get_ref(), Signal::KILL);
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
        let received = timeout(ANSWER_TIMEOUT, self.next()).await.map_err(|_| silent_keeper())?;
        match received.context("the pod's keeper has died")? {
            Received { message: Reply::Failed(cause), .. } => Err(anyhow!(cause)),
            received => Ok(received),
        }
    }
}
