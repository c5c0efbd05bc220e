//! Starts a container, and follows what its keeper reports until it has exited.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use minke_cri::{ContainerEventType, ContainerState, ContainerStatus};
use minke_keeper::protocol::{Exit, MAX_DESCRIPTORS, Reply, Request};
use rustix::process::Signal;

use super::Container;
use crate::keeper::{CATCH_UP_TIMEOUT, Call};
use crate::shared::{blocking, lock, nanoseconds, now};

const START_ERROR_CODE: i32 = 128;
const KILLED_CODE: i32 = 137;

impl Container {
    pub(crate) async fn start(self: Arc<Self>) -> Result<()> {
        let _launching = self.bundle_in_use.lock().await;
        // Sent under the lock, so that a stop that finds the request gone reaches the keeper after it.
        let call = {
            let mut unstarted = lock(&self.unstarted);
            let request = unstarted.take().context("the container has been started before")?;
            let leases: Vec<_> = self.images.iter().take(MAX_DESCRIPTORS).map(AsFd::as_fd).collect();
            self.sandbox.keeper.call_with(&Request::Start(request), &leases)
        };
        let answered = async {
            let call = call?;
            call.answer().await.map(|answer| (answer.message, call))
        };
        match answered.await {
            Ok((started, call)) => {
                self.take_report(started, now());
                tokio::spawn(self.clone().follow(call));
                Ok(())
            }
            Err(error) => {
                // After a timeout the launch may still be under way. Otherwise there is nothing for this to find.
                let _ = self.sandbox.keeper.call(&self.signal_request(Signal::KILL.as_raw()));
                self.take_report(Reply::Failed(format!("{error:#}")), now());
                Err(error)
            }
        }
    }

    /// Learns what became of a container that an earlier process made. What takes longer goes on in the background.
    pub(super) async fn catch_up(self: Arc<Self>) {
        // Until the keeper has said, the container may be starting, and a start or a stop must treat it so.
        let launching = self.bundle_in_use.clone().lock_owned().await;
        let request = lock(&self.unstarted).take();
        // The keeper takes this after any start that the earlier process had sent.
        let watch = self.sandbox.keeper.call(&Request::Watch { container: self.id.clone() }).ok();
        let this = self.clone();
        let caught_up = tokio::spawn(async move {
            let _launching = launching;
            match watch {
                Some(call) if call.next().await.is_some_and(|answer| answer.message != Reply::Absent) => {
                    this.follow_while(&call, |state| state == ContainerState::Created).await;
                    tokio::spawn(this.follow(call));
                }
                // It writes each report down before it lets go of a container, so with none there was no start.
                _ if this.take_last_report() => this.settle_without_keeper().await,
                _ => {
                    *lock(&this.unstarted) = request;
                    // For a stop that waits for an exit.
                    this.status.send_modify(|_| {});
                }
            }
        });
        if tokio::time::timeout(CATCH_UP_TIMEOUT, caught_up).await.is_err() {
            self.take_last_report();
        }
    }

    /// Returns whether the keeper has written one, even if it cannot be read.
    fn take_last_report(&self) -> bool {
        match minke_keeper::last_report(&self.bundle.state) {
            Ok(None) => return false,
            Ok(Some((report, at))) => self.take_report(report, nanoseconds(at)),
            Err(error) => tracing::error!("reading the keeper's report in {}: {error}", self.bundle.state.display()),
        }
        true
    }

    async fn follow(self: Arc<Self>, call: Call) {
        self.follow_while(&call, |state| state != ContainerState::Exited).await;
    }

    async fn follow_while(&self, call: &Call, goes_on: fn(ContainerState) -> bool) {
        while goes_on(self.state()) {
            match call.next().await.map(|reply| reply.message) {
                Some(Reply::Absent) => self.settle_without_keeper().await,
                Some(report) => self.take_report(report, now()),
                None => {
                    self.sandbox.mark_not_ready();
                    self.settle_without_keeper().await;
                }
            }
        }
    }

    /// Leaves the container exited, as its keeper last said or else as lost.
    async fn settle_without_keeper(&self) {
        self.take_last_report();
        if self.state() == ContainerState::Exited {
            return;
        }
        // The kernel kills a dead keeper's children, except those that have changed user since.
        let cgroup = self.bundle.cgroup.clone();
        if let Err(error) = blocking(move || Ok(cgroup.kill()?)).await {
            tracing::warn!("killing a container whose keeper has died: {error:#}");
        }
        self.record_exit(KILLED_CODE, now(), "Error", "killed when the pod's keeper died".to_owned());
    }

    /// One that has been heard before changes nothing.
    fn take_report(&self, report: Reply, made_at: i64) {
        match (self.state(), report) {
            (ContainerState::Exited, _) => {}
            (ContainerState::Created, Reply::Started { pid, at }) => {
                self.pid.store(pid, Ordering::SeqCst);
                self.update(ContainerEventType::Started, |status| {
                    status.set_state(ContainerState::Running);
                    status.started_at = at;
                });
            }
            (_, Reply::Failed(cause)) => {
                self.status.send_modify(|status| status.started_at = made_at);
                self.record_exit(START_ERROR_CODE, made_at, "StartError", cause);
            }
            (_, Reply::Exited(Exit { code, started_at, at, out_of_memory, log_error })) => {
                let reason = match code {
                    _ if out_of_memory => "OOMKilled",
                    0 => "Completed",
                    _ => "Error",
                };
                if let Some(error) = log_error {
                    tracing::warn!("some output is missing from {}: {error}", self.status.borrow().log_path);
                }
                self.status.send_modify(|status| status.started_at = started_at);
                self.record_exit(code, at, reason, String::new());
            }
            _ => {}
        }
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
}
