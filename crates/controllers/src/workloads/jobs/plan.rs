//! All that is to be done for a Job in one turn.

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::Value;

use super::policies::{self, Verdict};
use super::staffing::{Staffing, Start};
use super::tally::Tally;
use crate::framework::conditions::{self, Condition};
use crate::workloads::owner::sooner;
use crate::workloads::pod::Pod;

pub(super) struct Plan<'a> {
    pub status: Value,
    /// Those that the status accounts for, and that can lose their finalizer once it has been written.
    pub counted: Vec<&'a Pod>,
    /// Those to delete.
    pub dismissed: Vec<&'a Pod>,
    pub starts: Vec<Start>,
    pub due: Option<Timestamp>,
}

impl<'a> Plan<'a> {
    pub(super) fn of(job: &'a Value, pods: &'a [Pod], now: Timestamp) -> Self {
        let mut all = job["status"]["conditions"].items().to_vec();
        let mut say = |kind, status, reason: &str, message: &str| {
            let condition = Condition { kind, status, reason, message };
            if !condition.is_in(job) {
                let mut entry = condition.of(job, now);
                entry.put("lastProbeTime", time::write(now));
                conditions::set(&mut all, kind, Some(entry));
            }
        };
        let (is_suspended, was_suspended) = (job["spec"]["suspend"] == true, conditions::holds(job, "Suspended"));
        let is_resuming = was_suspended && !is_suspended;
        let started = time::read(&job["status"]["startTime"]).filter(|_| !is_resuming);
        let mut started = started.or((!is_suspended).then_some(now));
        let deadline = policies::deadline(job, started);
        if is_resuming {
            say("Suspended", "False", "JobResumed", "Job resumed");
        }

        let mut tally = Tally::of(job, pods);
        let (mut staffing, mut completed) = (Staffing::default(), None);
        match policies::verdict(job, pods, &tally, deadline.is_some_and(|deadline| deadline <= now)) {
            Some(Verdict { is_success, reason, message }) => {
                let [announcement, end] = Verdict::conditions(is_success);
                say(announcement, "True", &reason, &message);
                tally.close(pods, is_success);
                staffing.dismissed = pods.iter().filter(|pod| pod.is_active()).collect();
                if pods.iter().all(|pod| pod.is_finished() && !pod.is_tracked) {
                    say(end, "True", &reason, &message);
                    completed = is_success.then_some(now.max(*started.get_or_insert(now)));
                }
            }
            None => {
                if is_suspended {
                    say("Suspended", "True", "JobSuspended", "Job suspended");
                }
                staffing = Staffing::of(job, pods, &tally, now);
                staffing.due = sooner(staffing.due, deadline);
            }
        }

        let mut status = tally.status();
        let count = |counts: fn(&Pod) -> bool| Value::from(pods.iter().filter(|pod| counts(pod)).count());
        status.put("active", count(Pod::is_active));
        status.put("ready", count(|pod| pod.is_active() && pod.is_ready()));
        status.put("terminating", count(Pod::is_terminating));
        status.put("startTime", started.map(time::write).into());
        status.put("completionTime", completed.map(time::write).into());
        status.put("conditions", all.into());
        let Staffing { starts, dismissed, due } = staffing;
        Self { status, counted: tally.counted, dismissed, starts, due }
    }
}
