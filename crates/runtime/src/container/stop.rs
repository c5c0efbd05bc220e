//! Signals, kills and removes a container.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use minke_cri::{ContainerEventType, ContainerState, ContainerStatus};
use minke_keeper::protocol::Request;
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use super::{Container, Record};
use crate::error::silent_keeper;
use crate::keeper::{QUIT_TIMEOUT, ROLL_CALL_TIMEOUT};
use crate::record;
use crate::shared::{blocking, lock};

/// A killed process exits at once, unless it is stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(100);
/// How soon after a signal could not be sent an exit explains that.
const EXIT_EXCUSE: Duration = Duration::from_secs(1);

impl Container {
    /// If the future is dropped the signal has been sent, and no kill follows.
    pub(crate) async fn stop(&self, grace: Duration) -> Result<()> {
        if !grace.is_zero() && self.may_be_running() {
            let _ = timeout(grace, self.send_stop_signal().then(|()| self.exited())).await;
        }
        self.kill().await
    }

    /// Only once, since many programs take a second signal as an order to stop at once.
    async fn send_stop_signal(&self) {
        if self.stop_signal_sent.swap(true, Ordering::SeqCst) {
            return;
        }
        if let Err(error) = self.signal(self.stop_signal).await {
            // The kill is still due, and reports its own failure.
            self.stop_signal_sent.store(false, Ordering::SeqCst);
            tracing::warn!("sending the container {} its stop signal: {error:#}", self.id);
        } else if self.sandbox.shared.keeps_records
            && self.may_be_running()
            && let Ok(_changing) = self.bundle_in_use.try_lock()
            && let Err(error) = record::amend(&self.bundle.state, |record: &mut Record| record.stop_signal_sent = true)
        {
            tracing::warn!("noting that the container {} has had its stop signal: {error:#}", self.id);
        }
    }

    pub(crate) async fn kill(&self) -> Result<()> {
        if !self.may_be_running() {
            return Ok(());
        }
        let by_signal = async {
            self.sandbox.keeper.ensure_heard().await?;
            self.signal(Signal::KILL.as_raw()).await?;
            self.exited().await;
            Ok(())
        };
        let either = async {
            tokio::select! {
                killed = by_signal => killed,
                Err(error) = self.kill_by_cgroup() => Err(error),
            }
        };
        timeout(KILL_TIMEOUT, either).await.context("the container was killed, and does not exit")?
    }

    /// For a container that outlasts its signal: its keeper is stuck, or a runtime died with its cgroup frozen.
    async fn kill_by_cgroup(&self) -> Result<()> {
        sleep(ROLL_CALL_TIMEOUT).await;
        self.is_doomed.store(true, Ordering::SeqCst);
        let cgroup = self.bundle.cgroup.clone();
        // Side by side: a container's first process cannot exit until the keeper has reaped the commands that ran in it.
        tokio::try_join!(blocking(move || Ok(cgroup.kill()?)), self.kill_silent_keeper()).map(drop)
    }

    /// Only the keeper can report the exit. If it stays silent and has nothing left to keep, its death does that.
    async fn kill_silent_keeper(&self) -> Result<()> {
        let keeper = &self.sandbox.keeper;
        if !keeper.is_silent_for(QUIT_TIMEOUT).await {
            return Ok(());
        }
        let has_processes = |container: &Self| container.cgroup().processes().is_ok_and(|all| !all.is_empty());
        if self.sandbox.containers().iter().any(|each| !each.is_doomed.load(Ordering::SeqCst) && has_processes(each)) {
            return Err(silent_keeper());
        }
        tracing::warn!("killing the keeper of the sandbox {}, which does not answer", self.sandbox.id);
        keeper.kill().await
    }

    pub(crate) async fn remove(&self) -> Result<()> {
        if lock(&self.unstarted).take().is_some() {
            self.status.send_modify(|status| status.set_state(ContainerState::Exited));
        }
        self.kill().await?;
        let _removing = self.bundle_in_use.lock().await;
        // The kill may have learned that it never started.
        lock(&self.unstarted).take();
        self.bundle.remove(&self.sandbox, &self.id).await?;
        self.sandbox.forget(&self.id);
        self.sandbox.announce(&self.id, ContainerEventType::Deleted);
        Ok(())
    }

    fn may_be_running(&self) -> bool {
        lock(&self.unstarted).is_none() && self.state() != ContainerState::Exited
    }

    /// Or it has turned out never to have started.
    async fn exited(&self) {
        // The sender is in `self`, so it cannot have been dropped.
        let is_over =
            |status: &ContainerStatus| status.state() == ContainerState::Exited || lock(&self.unstarted).is_some();
        let _ = self.status.subscribe().wait_for(is_over).await;
    }

    /// It is no failure if the container is exiting anyway, by itself or with its keeper.
    async fn signal(&self, signal: i32) -> Result<()> {
        let by_keeper = async { self.sandbox.keeper.call(&self.signal_request(signal))?.answer().await.map(drop) };
        let sent = match self.sandbox.handler.as_ref().filter(|_| self.state() == ContainerState::Running) {
            None => by_keeper.await,
            Some(handler) => match handler.signal(&self.id, signal).await {
                // A broken program must not make a container immortal.
                Err(_) if signal == Signal::KILL.as_raw() => by_keeper.await,
                sent => sent,
            },
        };
        match sent {
            Err(error) if timeout(EXIT_EXCUSE, self.exited()).await.is_err() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn signal_request(&self, signal: i32) -> Request {
        Request::Signal { container: self.id.clone(), signal }
    }
}
