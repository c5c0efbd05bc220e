//! Starts a container, and follows what its keeper reports until it has exited.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use minke_cri::{ContainerEventType, ContainerState, ContainerStatus};
use minke_keeper::protocol::{Exit, Reply, Request};
use rustix::process::Signal;

use super::Container;
use crate::keeper::Call;
use crate::shared::{blocking, lock, nanoseconds, now};

const START_ERROR_CODE: i32 = 128;
const KILLED_CODE: i32 = 137;
/// One keeper that is stuck must not keep a new runtime from all the other pods.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

impl Container {
    pub(crate) async fn start(self: Arc<Self>) -> Result<()> {
        let _launching = self.bundle_in_use.lock().await;
        // Sent under the lock, so that a stop that finds the request gone reaches the keeper after it.
        let call = {
            let mut unstarted = lock(&self.unstarted);
            let request = unstarted.take().context("the container has been started before")?;
            self.sandbox.keeper.call_with(&Request::Start(request), self.image.as_ref().map(AsFd::as_fd).as_slice())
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

    /// Learns what became of a container that an earlier process made.
    pub(super) async fn catch_up(self: Arc<Self>) -> Result<()> {
        // The keeper takes this after any start that the earlier process had sent, and it writes each report down
        // before it lets go of a container. So, read in this order, the two miss nothing.
        let mut call = self.sandbox.keeper.call(&Request::Watch { container: self.id.clone() }).ok();
        if let Some(watch) = &call
            && let Ok(answer) = tokio::time::timeout(CATCH_UP_TIMEOUT, watch.next()).await
            && answer.is_none_or(|answer| answer.message == Reply::Absent)
        {
            call = None;
        }
        let report = minke_keeper::last_report(&self.bundle.state)
            .with_context(|| format!("reading the keeper's report in {}", self.bundle.state.display()))?;
        if call.is_none() && report.is_none() {
            return Ok(());
        }
        lock(&self.unstarted).take();
        if let Some((report, at)) = report {
            self.take_report(report, nanoseconds(at));
        }
        match call {
            Some(call) => drop(tokio::spawn(self.follow(call))),
            None => self.settle_without_keeper().await,
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>, call: Call) {
        while self.state() != ContainerState::Exited {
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
        if let Ok(Some((report, at))) = minke_keeper::last_report(&self.bundle.state) {
            self.take_report(report, nanoseconds(at));
        }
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
