//! What neither the runtime nor a status can tell of a pod, for a node that takes it up later in the same boot.
//!
//! They are to be stored, with the status, after a decision and before its actions begin. So all that the runtime can
//! have beyond them is the result of those actions, and exits.
//!
//! These types, and those in them, are stored: a change to a name is a change of format, and a new field needs a default.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::container::{Cause, ContainerMarks};
use crate::pod::{SandboxMarks, Verdict, Volumes};
use crate::{FoundRun, Instant, Lifecycle, Remains, Stage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// Of a pod that is being stopped.
    pub(crate) deadline: Option<Instant>,
    pub(crate) verdict: Option<Verdict>,
    /// For each container's newest run, by the container's name.
    pub(crate) runs: BTreeMap<String, RunMarks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) age: Option<Age>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) standing: Option<Standing>,
}

/// How long the pod had been active, at one moment of this boot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Age {
    pub(crate) at: Instant,
    pub(crate) was: Duration,
}

/// Where each part of the pod stood. Unlike the other marks, this is of use only while it is the last word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    is_active: bool,
    pub(crate) volumes: Volumes,
    pub(crate) sandbox: SandboxMarks,
    pub(crate) containers: BTreeMap<String, ContainerMarks>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunMarks {
    pub(crate) attempt: u32,
    /// How many restarts in a row came before it.
    pub(crate) crashes: u32,
    pub(crate) stop: Option<StopMarks>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StopMarks {
    pub(crate) cause: Cause,
    pub(crate) began_at: Timestamp,
    /// The same moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) began: Option<Instant>,
    pub(crate) deadline: Instant,
    pub(crate) is_in_pre_stop: bool,
    /// If that hook is a sleep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sleeps_until: Option<Instant>,
    /// Once it has had its signal.
    pub(crate) earliest_kill: Option<Instant>,
}

impl Standing {
    /// Marks fall behind when they cannot be written. Then the runtime has what they never allowed for.
    pub(crate) fn is_the_last_word(&self, remains: &Remains) -> bool {
        let is_allowed_for =
            |run: &FoundRun| self.containers.get(&*run.id.container).is_some_and(|marks| marks.allows_for(run));
        self.sandbox.allows_for(remains) && remains.runs.iter().all(is_allowed_for)
    }
}

impl Marks {
    /// For a pod that is wanted again, although it was being stopped.
    pub fn without_ending(mut self) -> Self {
        self.runs.values_mut().for_each(|run| drop(run.stop.take_if(|stop| stop.cause == Cause::PodEnding)));
        let standing = self.standing.filter(|standing| standing.is_active);
        Self { deadline: None, verdict: None, standing, ..self }
    }
}

impl Lifecycle {
    /// As of the last [`decide`](Self::decide). They change only when something has happened, which a probe that
    /// confirms its verdict is not.
    pub fn marks(&self) -> Marks {
        let named = || self.containers.iter().map(|each| (each.spec.name.to_string(), each));
        Marks {
            deadline: if let Stage::Stopping { deadline } = self.stage { Some(deadline) } else { None },
            verdict: self.verdict.clone(),
            runs: named().filter_map(|(name, each)| Some((name, each.run_marks()?))).collect(),
            age: Some(self.age),
            standing: Some(Standing {
                is_active: self.stage == Stage::Active,
                volumes: self.volumes,
                sandbox: self.sandbox.marks(),
                containers: named().map(|(name, each)| (name, each.marks())).collect(),
            }),
        }
    }
}
