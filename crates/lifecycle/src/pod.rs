//! One pod from its acceptance until nothing is left of it.

mod ending;
mod observe;
mod order;
mod resize;
mod resume;
mod sandbox;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::ending::Verdict;
pub(crate) use self::resize::InProgress;
use self::resize::Resize;
pub(crate) use self::sandbox::SandboxMarks;
use self::sandbox::{Need, Sandbox};
use crate::agenda::Agenda;
use crate::container::spec::{self, Restart, Role, Spec};
use crate::container::{Container, State};
use crate::marks::Age;
use crate::status::Transitions;
use crate::work::Work;
use crate::{Action, Instant, Now, Plan, Settings};

/// All that is known about one pod.
#[derive(Debug)]
pub struct Lifecycle {
    pub(crate) pod: Arc<Pod>,
    /// When this node took the pod on. It is only shown: the active deadline goes by `age`.
    pub(crate) start_time: Timestamp,
    pub(crate) age: Age,
    /// The status of a pod that was found finished. Nothing changes it.
    pub(crate) settled: Option<Box<PodStatus>>,
    pub(crate) stage: Stage,
    pub(crate) verdict: Option<Verdict>,
    deleted: bool,
    pub(crate) volumes: Volumes,
    pub(crate) sandbox: Sandbox,
    /// Why no sandbox may be started.
    hold: Option<String>,
    pub(crate) resize: Resize,
    /// Init containers and sidecars, then apps, then ephemeral containers.
    pub(crate) containers: Vec<Container>,
    pub(crate) transitions: Transitions,
    agenda: Agenda,
    work: Work,
}

/// Where a pod is in its life. It only moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Active,
    /// Its containers are being stopped. The deadline only moves earlier.
    Stopping {
        deadline: Instant,
    },
    /// Its phase is final and its host ports are free. Its sandbox and its volumes are being given back.
    Releasing,
    /// It holds nothing but its logs and the records of its containers, which stay until it is deleted.
    Finished,
    /// It has been deleted, and those are being removed.
    Removing,
    /// Nothing is left and nothing is in flight: the owner can go.
    Gone,
}

impl Stage {
    /// Whether the phase is Succeeded or Failed.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Active | Self::Stopping { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Volumes {
    Unmounted,
    /// Some may be mounted.
    Mounting,
    Mounted,
}

impl Lifecycle {
    /// Accepts a valid pod that has not run before. Nothing starts until the first [`decide`](Self::decide).
    pub fn new(pod: Arc<Pod>, settings: Settings, now: Now) -> Self {
        let mut lifecycle = Self::blank(pod, settings, now);
        lifecycle.end_if_marked_deleted();
        lifecycle
    }

    fn blank(pod: Arc<Pod>, settings: Settings, now: Now) -> Self {
        let mut lifecycle = Self {
            pod,
            start_time: now.wall,
            age: Age { at: now.boot, was: Duration::ZERO },
            settled: None,
            stage: Stage::Active,
            verdict: None,
            deleted: false,
            volumes: Volumes::Unmounted,
            sandbox: Sandbox::default(),
            hold: None,
            resize: Resize::default(),
            containers: Vec::new(),
            transitions: Transitions::new(now.wall),
            agenda: Agenda::new(settings, now),
            work: Work::default(),
        };
        lifecycle.add_new_containers();
        lifecycle
    }

    fn add_new_containers(&mut self) {
        for (role, given) in spec::containers(&self.pod).skip(self.containers.len()) {
            let mut container = Container::new(Spec::new(&self.pod, role, &given), spec::image_of(&given).into());
            if self.stage != Stage::Active {
                container.state = State::Done;
            }
            self.containers.push(container);
        }
    }

    /// Works out what to do, given all that has been observed. Calling it early or twice is harmless.
    pub fn decide(&mut self, now: Now) -> Plan {
        self.agenda.now = now;
        if self.stage == Stage::Active {
            self.end_if_over();
        }
        if self.stage == Stage::Active && self.sandbox.is_stopped() {
            self.replace_sandbox();
        }
        self.advance_containers();
        self.advance_sandbox();
        self.advance_resize();
        self.advance_stage();
        self.want_chores();
        self.note_transitions(now.wall);
        self.work.plan(&mut self.agenda)
    }

    /// The newest version of the pod's object.
    pub fn pod(&self) -> &Arc<Pod> {
        &self.pod
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Whether a delete has been observed, so that the pod will go on to [`Stage::Gone`].
    pub fn is_deleted(&self) -> bool {
        self.deleted
    }

    /// Starts the pod over after its sandbox has died, unless that would run something twice under `Never`.
    fn replace_sandbox(&mut self) {
        let has_run = |each: &Container| each.spec.role != Role::Ephemeral && each.last.is_some();
        if Restart::of(&self.pod) == Restart::Never && self.containers.iter().any(has_run) {
            return self.stop_within(spec::grace_period(&self.pod));
        }
        self.sandbox.renew(&mut self.agenda);
        self.containers.iter_mut().for_each(Container::renew);
    }

    fn advance_sandbox(&mut self) {
        let need = match self.stage {
            Stage::Active if self.hold.is_some() => Need::Later,
            Stage::Active => Need::Any,
            _ if self.containers_are_done() => Need::None,
            _ => Need::Current,
        };
        self.sandbox.advance(need, self.containers.iter().any(Container::is_calling), &mut self.agenda);
    }

    fn advance_stage(&mut self) {
        // A final phase tells the scheduler that the pod's host ports are free. Other pods need not wait for that.
        if matches!(self.stage, Stage::Stopping { .. })
            && self.containers_are_done()
            && (self.sandbox.is_stopped() || !self.has_host_ports())
        {
            self.stage = Stage::Releasing;
        }
        if self.stage == Stage::Releasing && self.sandbox.is_stopped() && self.volumes == Volumes::Unmounted {
            self.stage = Stage::Finished;
        }
        if self.stage == Stage::Finished && self.deleted {
            self.stage = Stage::Removing;
        }
    }

    fn want_chores(&mut self) {
        match (self.stage, self.volumes) {
            (Stage::Active, Volumes::Unmounted | Volumes::Mounting) => {
                self.volumes = Volumes::Mounting;
                self.agenda.want(Action::MountVolumes);
            }
            (Stage::Releasing, Volumes::Mounting | Volumes::Mounted) => self.agenda.want(Action::ReleaseVolumes),
            _ => {}
        }
        let removing = self.stage == Stage::Removing;
        for id in &self.sandbox.retired {
            if removing || self.is_evicted() || !self.containers.iter().any(|container| container.keeps_a_run_in(id)) {
                self.agenda.want(Action::RemoveSandbox { id: id.clone() });
            }
        }
        if removing && self.sandbox.retired.is_empty() && !self.containers.iter().any(Container::has_obsolete_runs) {
            self.agenda.want(Action::RemoveFiles);
        }
    }

    /// Whether it has finished by eviction. It then keeps no container, whose files may be what filled the disk.
    pub fn is_evicted(&self) -> bool {
        self.stage == Stage::Finished && matches!(self.verdict, Some(Verdict::Evicted { .. }))
    }

    pub(crate) fn apps(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(|container| container.spec.role == Role::App)
    }

    fn containers_are_done(&self) -> bool {
        self.containers.iter().all(Container::is_done)
    }

    fn has_host_ports(&self) -> bool {
        spec::containers(&self.pod).any(|(_, container)| {
            container.ports.iter().flatten().any(|port| port.host_port.is_some_and(|number| number != 0))
        })
    }
}
