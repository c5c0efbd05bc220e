//! A container, from its creation to its removal.

mod bundle;
mod signal;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use minke_cri::{ContainerConfig, ContainerEventType, ContainerState, ContainerStatus};
use minke_keeper::Received;
use minke_keeper::protocol::{self, Exit, Reply, Request};
use rustix::process::Signal;
use tokio::sync::watch;
use tokio::time::timeout;

use self::bundle::Bundle;
use crate::keeper::Call;
use crate::sandbox::Sandbox;
use crate::shared::{blocking, lock, new_id, now};

/// A killed process exits at once, unless it is stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(100);
const START_ERROR_CODE: i32 = 128;
const KILLED_CODE: i32 = 137;

pub(crate) struct Container {
    pub(crate) id: String,
    /// The sandbox holds its containers too. Removal breaks the cycle.
    pub(crate) sandbox: Arc<Sandbox>,
    bundle: Bundle,
    /// The request that starts it, until it is used.
    unstarted: Mutex<Option<protocol::Container>>,
    stop_signal: i32,
    stop_signal_sent: AtomicBool,
    status: watch::Sender<ContainerStatus>,
}

impl Container {
    /// Writes its configuration. No process exists until it is started.
    pub(crate) async fn create(sandbox: Arc<Sandbox>, config: ContainerConfig) -> Result<Arc<Self>> {
        blocking(move || {
            let id = new_id()?;
            let image = sandbox.shared.images.open(&config.image.as_ref().context("no image is named")?.image)?;
            let stop_signal = signal::parse(&image.config.stop_signal)?;
            let log = sandbox.log_path(&config.log_path);
            let bundle = Bundle::locate(&sandbox, &id, image)?;
            let (overlay, user) = bundle.write(&sandbox, &config).inspect_err(|_| bundle.discard())?;

            let status = ContainerStatus {
                id: id.clone(),
                state: ContainerState::Created.into(),
                created_at: now(),
                image: Some(bundle.image.spec(config.image.as_ref())),
                image_ref: bundle.image.reference(),
                image_id: bundle.image.id.clone(),
                log_path: log.iter().map(|path| path.display().to_string()).collect(),
                user: Some(user),
                metadata: config.metadata,
                labels: config.labels,
                annotations: config.annotations,
                mounts: config.mounts,
                ..Default::default()
            };
            let start = protocol::Container {
                id: id.clone(),
                bundle: bundle.state.clone(),
                overlay,
                log,
                max_unread_log_bytes: sandbox.shared.config.max_unread_log_bytes,
                stdin: config.stdin,
            };
            let container = Arc::new(Self {
                id,
                sandbox,
                bundle,
                unstarted: Mutex::new(Some(start)),
                stop_signal,
                stop_signal_sent: AtomicBool::new(false),
                status: watch::Sender::new(status),
            });
            container.sandbox.admit(&container).inspect_err(|_| container.bundle.discard())?;
            Ok(container)
        })
        .await
    }

    pub(crate) fn status(&self) -> ContainerStatus {
        self.status.borrow().clone()
    }

    pub(crate) fn cgroup(&self) -> &minke_cgroups::Cgroup {
        &self.bundle.cgroup
    }

    /// Holds all that the container has written to its root and its image's volumes.
    pub(crate) fn data_directory(&self) -> &std::path::Path {
        &self.bundle.data
    }

    pub(crate) async fn start(self: Arc<Self>) -> Result<()> {
        // Sent under the lock, so that a stop that finds the request gone reaches the keeper after it.
        let call = {
            let mut unstarted = lock(&self.unstarted);
            let request = unstarted.take().context("the container has been started before")?;
            self.sandbox.keeper.call(&Request::Start(request))
        };
        let started_at = now();
        let answered = async {
            let call = call?;
            call.answer().await.map(|_| call)
        };
        match answered.await {
            Ok(call) => {
                self.update(ContainerEventType::Started, |status| {
                    status.set_state(ContainerState::Running);
                    status.started_at = started_at;
                });
                tokio::spawn(self.await_exit(call));
                Ok(())
            }
            Err(error) => {
                // After a timeout the launch may still be under way. Otherwise there is nothing for this to find.
                let _ = self.sandbox.keeper.call(&self.signal_request(Signal::KILL.as_raw()));
                self.status.send_modify(|status| status.started_at = started_at);
                self.record_exit(START_ERROR_CODE, now(), "StartError", format!("{error:#}"));
                Err(error)
            }
        }
    }

    async fn await_exit(self: Arc<Self>, call: Call) {
        if let Some(Received { message: Reply::Exited(exit), .. }) = call.next().await {
            let Exit { code, at, out_of_memory, log_error } = exit;
            let reason = match code {
                _ if out_of_memory => "OOMKilled",
                0 => "Completed",
                _ => "Error",
            };
            if let Some(error) = log_error {
                tracing::warn!("some output is missing from {}: {error}", self.status.borrow().log_path);
            }
            return self.record_exit(code, at, reason, String::new());
        }
        // The keeper has died. The kernel kills its children, except those that have changed user since.
        self.sandbox.mark_not_ready();
        let cgroup = self.bundle.cgroup.clone();
        if let Err(error) = blocking(move || Ok(cgroup.kill()?)).await {
            tracing::warn!("killing a container whose keeper has died: {error:#}");
        }
        self.record_exit(KILLED_CODE, now(), "Error", "killed when the pod's keeper died".to_owned());
    }

    fn record_exit(&self, code: i32, at: i64, reason: &str, message: String) {
        self.update(ContainerEventType::Stopped, |status| {
            status.set_state(ContainerState::Exited);
            (status.exit_code, status.finished_at) = (code, at);
            (status.reason, status.message) = (reason.to_owned(), message);
        });
    }

    fn update(&self, change: ContainerEventType, modify: impl FnOnce(&mut ContainerStatus)) {
        self.status.send_modify(modify);
        self.sandbox.announce(&self.id, change);
    }

    pub(crate) async fn stop(&self, grace: Duration) -> Result<()> {
        if !grace.is_zero() && self.may_be_running() {
            // Many programs take a second signal as an order to stop at once.
            if !self.stop_signal_sent.swap(true, Ordering::SeqCst) {
                self.signal(self.stop_signal)
                    .await
                    .inspect_err(|_| self.stop_signal_sent.store(false, Ordering::SeqCst))?;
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

    pub(crate) async fn remove(self: Arc<Self>) -> Result<()> {
        if lock(&self.unstarted).take().is_some() {
            self.status.send_modify(|status| status.set_state(ContainerState::Exited));
        }
        self.kill().await?;
        let container = self.clone();
        blocking(move || container.bundle.remove()).await?;
        self.sandbox.forget(&self.id);
        self.sandbox.announce(&self.id, ContainerEventType::Deleted);
        Ok(())
    }

    fn may_be_running(&self) -> bool {
        lock(&self.unstarted).is_none() && self.status.borrow().state() != ContainerState::Exited
    }

    async fn exited(&self) {
        // The sender is in `self`, so it cannot have been dropped.
        let _ = self.status.subscribe().wait_for(|status| status.state() == ContainerState::Exited).await;
    }

    /// A keeper that cannot be asked because it is dying is no failure: the container ends with it.
    async fn signal(&self, signal: i32) -> Result<()> {
        let sent = async { self.sandbox.keeper.call(&self.signal_request(signal))?.answer().await }.await;
        match sent {
            Err(error) if timeout(Duration::from_secs(1), self.exited()).await.is_err() => Err(error),
            _ => Ok(()),
        }
    }

    fn signal_request(&self, signal: i32) -> Request {
        Request::Signal { container: self.id.clone(), signal }
    }
}
