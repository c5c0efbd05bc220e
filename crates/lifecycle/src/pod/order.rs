//! Whose turn it is: containers start in the order written, and sidecars stop in the reverse.

use super::{Lifecycle, Stage, Volumes};
use crate::container::spec::Role;
use crate::container::{Clearance, Container, PodStop};
use crate::{Action, Reason, Wait};

impl Lifecycle {
    /// Each container's name in starting order, with what it waits for. One that is ready or done waits for nothing.
    pub fn waits(&self) -> impl Iterator<Item = (&str, Option<Wait>)> {
        self.containers.iter().enumerate().map(|(index, container)| {
            (&*container.spec.name, container.wait(self.pod_stop(index).as_ref(), || self.held_back(index)))
        })
    }

    pub(super) fn advance_containers(&mut self) {
        for index in 0..self.containers.len() {
            if self.sandbox.is_going() {
                self.containers[index].sandbox_is_dead();
            }
            // Images are fetched while the sandbox and the volumes are made ready, and those of all apps side by side.
            let clearance = match (self.predecessor(index).map(|ahead| ahead.spec.role), self.sandbox.ready()) {
                (Some(Role::Init | Role::Sidecar), _) => Clearance::Hold,
                (None, Some(sandbox)) if self.volumes == Volumes::Mounted => Clearance::Start { sandbox },
                _ => Clearance::FetchImage,
            };
            let pod_stop = self.pod_stop(index);
            self.containers[index].advance(clearance, pod_stop.as_ref(), &mut self.agenda);
        }
    }

    /// The first container that has yet to clear the way for this one.
    fn predecessor(&self, index: usize) -> Option<&Container> {
        let waits_its_turn = self.containers[index].spec.role != Role::Ephemeral;
        self.containers[..index].iter().find(|earlier| waits_its_turn && !earlier.cleared_the_way)
    }

    fn pod_stop(&self, index: usize) -> Option<PodStop> {
        let Stage::Stopping { deadline } = self.stage else { return None };
        let successor = match self.containers[index].spec.role {
            Role::Sidecar => (self.containers[index + 1..].iter())
                .find(|later| later.spec.role != Role::Ephemeral && later.live_run().is_some()),
            Role::Init | Role::App | Role::Ephemeral => None,
        };
        Some(PodStop { deadline, after: successor.map(|later| later.spec.name.clone()) })
    }

    fn held_back(&self, index: usize) -> Option<Wait> {
        if let Some(ahead) = self.predecessor(index) {
            return Some(Reason::Predecessor(ahead.spec.name.clone()).into());
        }
        if let Some((error, retry_at)) = self.work.failure(&Action::MountVolumes) {
            return Some(Reason::Volumes(Some(error.into())).until(retry_at));
        }
        if self.hold.is_some() && self.sandbox.ready().is_none() {
            return Some(Reason::Sandbox(self.hold.clone()).into());
        }
        self.sandbox.wait().or_else(|| (self.volumes != Volumes::Mounted).then(|| Reason::Volumes(None).into()))
    }
}
