//! The node around a lifecycle: all that it keeps of a pod, and how it starts again from only that.

use std::mem;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Input, Lifecycle, Marks, Now, Plan, Remains, Settings, Stage};
use serde_json::json;

use super::sabotage::Saboteur;
use super::world::{Aftermath, Outage};
use crate::notation::{self, HOST};

/// What becomes of the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Disk {
    Sound,
    /// No record can be written after so many.
    FullAfter(usize),
    /// The record is as the first minke wrote it.
    Older,
}

pub(super) struct Node {
    pub(super) lifecycle: Lifecycle,
    disk: Disk,
    /// The last status that the API was sent.
    published: PodStatus,
    record: Option<(PodStatus, Marks)>,
}

impl Node {
    pub(super) fn new(pod: Arc<Pod>, disk: Disk, now: Now) -> Self {
        let lifecycle = Lifecycle::new(pod, Settings::default(), now);
        Self { lifecycle, disk, published: PodStatus::default(), record: None }
    }

    pub(super) fn observe(&mut self, input: Input, now: Now) {
        self.lifecycle.observe(input, now);
    }

    pub(super) fn decide(&mut self, now: Now) -> (Plan, PodStatus) {
        let plan = self.lifecycle.decide(now);
        let status = self.lifecycle.status(HOST);
        let is_removing = matches!(self.lifecycle.stage(), Stage::Removing | Stage::Gone);
        if !is_removing && self.disk != Disk::FullAfter(0) {
            self.record = Some((status.clone(), self.lifecycle.marks()));
            if let Disk::FullAfter(room) = &mut self.disk {
                *room -= 1;
            }
        }
        self.published = status.clone();
        (plan, status)
    }

    /// Returns the lifecycle that the last process had.
    pub(super) fn restart(&mut self, aftermath: &Aftermath, saboteur: &Saboteur, now: Now) -> Lifecycle {
        self.record.take_if(|_| aftermath.outage != Outage::Crash);
        let (status, marks) = self.record.clone().unwrap_or((self.published.clone(), Marks::default()));
        let mut marks = if self.disk == Disk::Older { notation::older(&marks) } else { json!(marks) };
        let mut remains = aftermath.remains.clone();
        saboteur.restart(aftermath.outage, &mut marks, &mut remains);
        let (status, marks) = (Some(notation::stored(&status)), serde_json::from_value(marks).unwrap());
        let remains = Remains { status, marks, ..remains };
        mem::replace(&mut self.lifecycle, Lifecycle::resume(aftermath.pod.clone(), &remains, Settings::default(), now))
    }
}
