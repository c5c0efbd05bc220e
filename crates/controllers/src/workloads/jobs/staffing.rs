//! Which pods a Job that is under way should start or give up.

use std::collections::BTreeSet;

use jiff::Timestamp;
use minke_model::time;
use serde_json::Value;

use super::policies::awaits_ends;
use super::tally::{Tally, index_of, is_indexed};
use crate::workloads::making::MOST_IN_A_TURN;
use crate::workloads::owner::sooner;
use crate::workloads::pod::{Phase, Pod, most_expendable};
use crate::workloads::{count, number};

const FIRST_DELAY_SECONDS: i64 = 10;
const LONGEST_DELAY_SECONDS: i64 = 600;

#[derive(Clone, Default)]
pub(super) struct Start {
    pub index: Option<i64>,
    pub earlier_failures: [i64; 2],
}

#[derive(Default)]
pub(super) struct Staffing<'a> {
    pub starts: Vec<Start>,
    pub dismissed: Vec<&'a Pod>,
    /// When a pod that has to wait can be started.
    pub due: Option<Timestamp>,
}

impl<'a> Staffing<'a> {
    pub(super) fn of(job: &Value, pods: &'a [Pod], tally: &Tally, now: Timestamp) -> Self {
        let (spec, mut this) = (&job["spec"], Self::default());
        let mut active = Vec::from_iter(pods.iter().filter(|pod| pod.is_active()));
        let mut busy = BTreeSet::new();
        if is_indexed(job) {
            // Of two pods with one index, the one that has come further stays.
            let all = active.len();
            let is_needed = |pod: &&Pod| index_of(job, pod).is_some_and(|index| busy.insert(index));
            (active, this.dismissed) = most_expendable(active, all).into_iter().rev().partition(is_needed);
        }
        let wanted = match spec["completions"].as_i64() {
            _ if spec["suspend"] == true => 0,
            Some(completions) => count(completions - tally.successes()),
            // In a work queue, one success means that there is no more work to take up.
            None if tally.successes() > 0 => active.len(),
            None => usize::MAX,
        };
        let wanted = wanted.min(count(number(&spec["parallelism"])));
        let leaving = Vec::from_iter(pods.iter().filter(|pod| pod.is_terminating() && awaits_ends(job)));
        let lacking = wanted.saturating_sub(active.len() + leaving.len() + this.dismissed.len()).min(MOST_IN_A_TURN);
        let surplus = active.len().saturating_sub(wanted);
        this.dismissed.extend(most_expendable(active, surplus));

        if lacking > 0 && spec["backoffLimitPerIndex"].is_null() {
            this.due = delay_of_all(pods, now);
        }
        if this.due.is_none() && is_indexed(job) {
            busy.extend(leaving.iter().filter_map(|pod| pod.index));
            this.start_indexes(lacking, number(&spec["completions"]), &busy, tally, now);
        } else if this.due.is_none() {
            this.starts = vec![Start::default(); lacking];
        }
        this
    }

    /// The lowest that are neither done, nor running, nor waiting after a failure.
    fn start_indexes(&mut self, lacking: usize, end: i64, busy: &BTreeSet<i64>, tally: &Tally, now: Timestamp) {
        let mut index = 0;
        while index < end && self.starts.len() < lacking {
            let open = tally.lost.skip(tally.completed.skip(index));
            if open == index && !busy.contains(&index) {
                let retry = tally.retries.get(&index);
                let waiting = retry.filter(|retry| is_delaying(retry.pod));
                match waiting.and_then(|retry| delay(retry.pod.ended, retry.failures.iter().sum(), now)) {
                    None => {
                        let earlier_failures = retry.map(|retry| retry.failures).unwrap_or_default();
                        self.starts.push(Start { index: Some(index), earlier_failures });
                    }
                    due => self.due = sooner(self.due, due),
                }
            }
            index = open.max(index + 1);
        }
    }
}

fn is_delaying(pod: &Pod) -> bool {
    pod.phase == Phase::Failed && !pod.is_deleting() && !pod.was_shut_down()
}

/// By the failures since the last success. They are read from the pods, so a restart does not shorten it.
fn delay_of_all(pods: &[Pod], now: Timestamp) -> Option<Timestamp> {
    let last_success = pods.iter().filter(|pod| pod.phase == Phase::Succeeded).map(|pod| pod.ended).max();
    let ends = pods.iter().filter(|pod| is_delaying(pod)).map(|pod| pod.ended).filter(|end| Some(*end) >= last_success);
    delay(ends.clone().max()?, ends.count() as i64, now)
}

/// Until when to wait, if at all. A failure that is far ahead was before the clock was set back.
fn delay(last: Timestamp, failures: i64, now: Timestamp) -> Option<Timestamp> {
    let seconds = (FIRST_DELAY_SECONDS << (failures - 1).clamp(0, 10)).min(LONGEST_DELAY_SECONDS);
    Some(time::after(last, seconds)).filter(|due| *due > now && last < time::after(now, LONGEST_DELAY_SECONDS))
}
