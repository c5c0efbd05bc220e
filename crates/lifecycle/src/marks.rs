//! What neither the runtime nor a status can tell of a pod, for a node that takes it up later in the same boot.
//!
//! These types, and those in them, are stored: a change to a name is a change of format.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use crate::container::Cause;
use crate::pod::Verdict;
use crate::{Instant, Lifecycle, Stage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// Of a pod that is being stopped.
    pub(crate) deadline: Option<Instant>,
    pub(crate) verdict: Option<Verdict>,
    /// For each container's newest run, by the container's name.
    pub(crate) runs: BTreeMap<String, RunMarks>,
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
    pub(crate) began_at: Time,
    pub(crate) deadline: Instant,
    pub(crate) is_in_pre_stop: bool,
    /// Once it has had its signal.
    pub(crate) earliest_kill: Option<Instant>,
}

impl Marks {
    /// For a pod that is wanted again, although it was being stopped.
    pub fn without_ending(mut self) -> Self {
        self.runs.values_mut().for_each(|run| drop(run.stop.take_if(|stop| stop.cause == Cause::PodEnding)));
        Self { runs: self.runs, ..Self::default() }
    }
}

impl Lifecycle {
    /// As of the last [`decide`](Self::decide). They change only when something has happened.
    pub fn marks(&self) -> Marks {
        let runs = self.containers.iter().filter_map(|each| Some((each.spec.name.to_string(), each.marks()?)));
        Marks {
            deadline: if let Stage::Stopping { deadline } = self.stage { Some(deadline) } else { None },
            verdict: self.verdict.clone(),
            runs: runs.collect(),
        }
    }
}
