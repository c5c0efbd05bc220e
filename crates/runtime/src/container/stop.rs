//! Signals, kills and removes a container.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use minke_cri::{ContainerEventType, ContainerState};
use minke_keeper::protocol::Request;
use rustix::process::Signal;
use tokio::time::timeout;

use super::Container;
use crate::shared::lock;

/// A killed process exits at once, unless it is stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(100);
/// How soon after a signal could not be sent an exit explains that.
const EXIT_EXCUSE: Duration = Duration::from_secs(1);

impl Container {
    /// If the future is dropped the signal has been sent, and no kill follows.
    pub(crate) async fn stop(&self, grace: Duration) -> Result<()> {
        if !grace.is_zero() && self.may_be_running() {
            // Many programs take a second signal as an order to stop at once.
            if !self.stop_signal_sent.swap(true, Ordering::SeqCst)
                && let Err(error) = self.signal(self.stop_signal).await
            {
                // The kill is still due, and reports its own failure.
                self.stop_signal_sent.store(false, Ordering::SeqCst);
                tracing::warn!("sending the container {} its stop signal: {error:#}", self.id);
            }
            let _ = timeout(grace, self.exited()).await;
        }
        self.kill().await
    }

    pub(crate) async fn kill(&self) -> Result<()> {
        if self.may_be_running() {
            self.signal(Signal::KILL.as_raw()).await?;
            timeout(KILL_TIMEOUT, self.exited()).await.context("the container was killed, and does not exit")?;
        }
        Ok(())
    }

    pub(crate) async fn remove(&self) -> Result<()> {
        if lock(&self.unstarted).take().is_some() {
            self.status.send_modify(|status| status.set_state(ContainerState::Exited));
        }
        self.kill().await?;
        let _removing = self.bundle_in_use.lock().await;
        self.bundle.remove(&self.sandbox, &self.id).await?;
        self.sandbox.forget(&self.id);
        self.sandbox.announce(&self.id, ContainerEventType::Deleted);
        Ok(())
    }

    fn may_be_running(&self) -> bool {
        lock(&self.unstarted).is_none() && self.state() != ContainerState::Exited
    }

    async fn exited(&self) {
        // The sender is in `self`, so it cannot have been dropped.
        let _ = self.status.subscribe().wait_for(|status| status.state() == ContainerState::Exited).await;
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
