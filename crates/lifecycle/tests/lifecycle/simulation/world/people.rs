//! Those who edit and end the pod, and set the clock.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodCondition;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::jiff::SignedDuration;
use minke_lifecycle::{Ending, Input, Instant};

use super::{Happening, World};
use crate::notation;

impl World {
    /// Every history ends in a delete, so that it must settle.
    pub(super) fn schedule_disturbances(&mut self, clock_step: SignedDuration) {
        let span = self.chance.millis(&[20, 1000, 5000, 15_000, 15_000, 40_000]);
        let deleted = self.chance.up_to(span);
        let delete = self.chance.delete();
        self.schedule(deleted, Happening::End(delete));
        self.clock.step = (Instant(self.chance.up_to(deleted) + self.chance.millis(&[1, 1, 1000])), clock_step);
        for _ in 0..self.chance.below(6) {
            let happening = match self.chance.below(10) {
                0..5 => Happening::Edit,
                5..7 => Happening::SandboxDeath,
                7 => Happening::Arrival(Input::ReferencesChanged),
                _ => Happening::End(self.chance.ending()),
            };
            let late = self.chance.percent(30);
            let delay = if late { deleted + self.chance.millis(&[0, 5, 1000]) } else { self.chance.up_to(deleted) };
            self.schedule(delay, happening);
        }
        if self.chance.percent(1) {
            self.news.push(Input::End(Ending::Reject { reason: "OutOfcpu".into(), message: "No room.".into() }));
        }
    }

    pub(super) fn end(&mut self, ending: Ending) {
        if let Ending::Delete { grace } = ending {
            let own = self.pod.spec.as_ref().unwrap().termination_grace_period_seconds.unwrap();
            let grace = grace.unwrap_or(Duration::from_secs(own as u64));
            let (deadline, shortest) = self.deletion.unwrap_or((self.now + grace, grace));
            self.deletion = Some((deadline.min(self.now + grace), shortest.min(grace)));
        }
        self.news.push(Input::End(ending));
    }

    /// Changes an image or a limit, or adds a condition as another controller would.
    pub(super) fn edit(&mut self) {
        let pod = Arc::make_mut(&mut self.pod);
        if self.chance.percent(80) {
            let mut containers: Vec<_> = notation::containers_mut(pod).collect();
            let chosen = self.chance.below(containers.len());
            let container = &mut containers[chosen];
            if !container.name.starts_with("init") && self.chance.percent(40) {
                let limit = ("cpu".into(), Quantity(self.chance.pick(&["1", "2", "3"]).into()));
                container.resources.get_or_insert_default().limits = Some([limit].into());
            } else {
                container.image = Some(self.chance.pick(&["v1", "v2", "v3"]).into());
            }
            *pod.metadata.generation.as_mut().unwrap() += 1;
        } else {
            let theirs = PodCondition { type_: "Theirs".into(), status: "True".into(), ..PodCondition::default() };
            pod.status.get_or_insert_default().conditions = Some(vec![theirs]);
        }
        self.news.push(Input::Updated(self.pod.clone()));
    }
}
