//! What the oracle knows of one container, and of each of its runs.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, LifecycleHandler};
use minke_lifecycle::{HookKind, Instant, ProbeKind, RunId};

use super::SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Init,
    Sidecar,
    App,
}

/// One container of the pod.
pub(super) struct Member {
    pub(super) role: Role,
    /// With the image that its next run must have.
    pub(super) spec: Container,
    /// The image and the sandbox of the latest create.
    pub(super) created: Option<(Arc<str>, Arc<str>)>,
    /// From the request to start it until its end is known.
    pub(super) live: Option<Run>,
    pub(super) ended: Vec<Run>,
    /// In this sandbox: an init container has exited 0, a sidecar has started, or an app has been tried.
    pub(super) passed: bool,
    /// Whether its latest look-up, pull or create failed, or the removal of what was created.
    pub(super) set_back: bool,
    /// Exits since its back-off was last reset: at least, and at most.
    pub(super) crashes: [u32; 2],
    /// When the next run is due, at the soonest and at the latest, until work on it begins.
    pub(super) restart_due: Option<[Instant; 2]>,
}

pub(super) struct Run {
    pub(super) id: RunId,
    pub(super) image: Arc<str>,
    /// When the answer to its start came, and whether that was a success.
    pub(super) start: Option<(Instant, bool)>,
    pub(super) post_start_returned: bool,
    /// For each kind of probe, whether it has ever passed and its failures in a row.
    pub(super) probes: [(bool, i32); 3],
    /// Its liveness failures in a row that are sure to count, and when the last one's period ends.
    pub(super) strikes: (i32, Instant),
    /// The first reason to stop it alone, and the soonest that this could have it killed.
    pub(super) condemned: Option<(&'static str, Instant)>,
    /// Whether it has had a probe fail or its image changed, which can restart it in spite of the policy.
    pub(super) unhealthy: bool,
    pub(super) outdated: bool,
    pub(super) pre_stop_asked: bool,
    pub(super) pre_stop_returned: bool,
    pub(super) signalled: Option<Instant>,
    pub(super) killed: bool,
    pub(super) removed: bool,
    /// `None` for a run that ended without the world's word on how.
    pub(super) exit_code: Option<i32>,
}

impl Member {
    pub(super) fn new(role: Role, spec: &Container) -> Self {
        let (spec, ended) = (spec.clone(), Vec::new());
        Self {
            role,
            spec,
            created: None,
            live: None,
            ended,
            passed: false,
            set_back: false,
            crashes: [0; 2],
            restart_due: None,
        }
    }

    pub(super) fn hook(&self, kind: HookKind) -> Option<&LifecycleHandler> {
        let hooks = self.spec.lifecycle.as_ref()?;
        if kind == HookKind::PostStart { hooks.post_start.as_ref() } else { hooks.pre_stop.as_ref() }
    }

    /// How long a hook sleeps, if it is of that kind.
    pub(super) fn sleep(&self, kind: HookKind) -> Option<Duration> {
        Some(SECOND * self.hook(kind)?.sleep.as_ref()?.seconds as u32)
    }

    /// The live run and when it started, if it did.
    pub(super) fn running(&self) -> Option<(&Run, Instant)> {
        let run = self.live.as_ref()?;
        run.start.filter(|(_, succeeded)| *succeeded).map(|(since, _)| (run, since))
    }

    pub(super) fn is_past_post_start(&self, now: Instant) -> bool {
        self.running().is_some_and(|(run, since)| match self.sleep(HookKind::PostStart) {
            Some(sleep) => since + sleep <= now,
            None => run.post_start_returned || self.hook(HookKind::PostStart).is_none(),
        })
    }

    pub(super) fn has_started(&self, now: Instant) -> bool {
        let passed_startup = |run: &Run| self.spec.startup_probe.is_none() || run.probes[ProbeKind::Startup as usize].0;
        self.is_past_post_start(now) && self.live.as_ref().is_some_and(passed_startup)
    }

    pub(super) fn last_code(&self) -> Option<i32> {
        self.ended.last()?.exit_code
    }

    pub(super) fn end_run(&mut self, now: Instant) {
        let Some(run) = self.live.take() else { return };
        self.passed |= self.role == Role::App || self.role == Role::Init && run.exit_code == Some(0);
        if matches!(run.start, Some((since, true)) if now.since(since) >= 600 * SECOND) {
            self.crashes = [0; 2];
        }
        let backoff = |crashes: u32| SECOND * [0, 10, 20, 40, 80, 160, 300][crashes.min(6) as usize];
        self.restart_due = Some(self.crashes.map(|crashes| now + backoff(crashes)));
        // A restart for a new image is no crash. If the image was changed back, it may have been either.
        let is_init = self.role == Role::Init;
        self.crashes[0] += u32::from(is_init || !run.outdated);
        self.crashes[1] += u32::from(is_init || self.spec.image.as_deref() == Some(&run.image));
        self.ended.push(run);
    }
}

impl Run {
    pub(super) fn new(id: RunId, image: Arc<str>) -> Self {
        Self {
            id,
            image,
            start: None,
            post_start_returned: false,
            probes: [(false, 0); 3],
            strikes: (0, Instant::default()),
            condemned: None,
            unhealthy: false,
            outdated: false,
            pre_stop_asked: false,
            pre_stop_returned: false,
            signalled: None,
            killed: false,
            removed: false,
            exit_code: None,
        }
    }

    pub(super) fn condemn(&mut self, why: &'static str, now: Instant, grace: Duration) {
        let soonest = now + grace.max(SECOND);
        let (_, earlier) = self.condemned.get_or_insert((why, soonest));
        *earlier = soonest.min(*earlier);
    }
}
