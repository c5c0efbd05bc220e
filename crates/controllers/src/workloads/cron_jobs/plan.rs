//! Whether a CronJob is due, and how its Jobs stand.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use minke_cron::Schedule;
use minke_model::{Json, time};
use serde_json::{Value, json};

use crate::framework::Object;
use crate::workloads::count;
use crate::workloads::jobs::ending;

pub(super) const SCHEDULED: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";
/// A clock that is set back by less does not have its times kept again. More is a correction, as it is to cron.
const CORRECTION_SECONDS: i64 = 3 * 3600;

#[derive(Debug, PartialEq)]
pub(super) struct Due {
    /// The time to start a Job for. Of several that have passed, only the latest is made up for.
    pub time: Option<Timestamp>,
    /// The same, if it is too late for that.
    pub missed: Option<Timestamp>,
    pub next: Option<Timestamp>,
}

impl Due {
    pub(super) fn of(cron: &Value, schedule: &Schedule, zone: &TimeZone, now: Timestamp) -> Self {
        let last =
            time::read(&cron["status"]["lastScheduleTime"]).or(time::read(&cron["metadata"]["creationTimestamp"]));
        let last = last.filter(|last| *last <= time::after(now, CORRECTION_SECONDS)).unwrap_or(match schedule {
            Schedule::Every(seconds) => time::after(now, -seconds),
            Schedule::Calendar(_) => time::after(now, -60),
        });
        let latest = schedule.latest(last, now, zone);
        let deadline = cron["spec"]["startingDeadlineSeconds"].as_i64().unwrap_or(i64::MAX);
        let missed = latest.filter(|time| now.as_second() - time.as_second() > deadline);
        Self { time: latest.filter(|_| missed.is_none()), missed, next: schedule.next(latest.unwrap_or(last), zone) }
    }
}

/// It ends in the minutes since 1970, or in the seconds if those would not tell two apart.
pub(super) fn job_name(cron: &str, schedule: &Schedule, time: Timestamp) -> String {
    format!("{cron}-{}", time.as_second() / if matches!(schedule, Schedule::Every(..60)) { 1 } else { 60 })
}

pub(super) struct Jobs {
    /// Not those that were made by hand, which no concurrency policy is about.
    pub active: Vec<Value>,
    /// In the order in which they started.
    finished: Vec<Value>,
}

impl Jobs {
    pub(super) fn of(cron: &Value, objects: Vec<Arc<Object>>) -> Self {
        let (mut finished, mut active): (Vec<_>, Vec<_>) =
            objects.iter().map(|job| job.value()).partition(|job| ending(job).is_some());
        let listed = BTreeSet::from_iter(cron["status"]["active"].items().iter().map(|job| job["uid"].text()));
        active.retain(|job| !job["metadata"]["annotations"][SCHEDULED].is_null() || listed.contains(job.uid()));
        finished.sort_by_cached_key(|job| time::read(&job["status"]["startTime"]));
        Self { active, finished }
    }

    /// `last` is the latest time for which a Job has been made.
    pub(super) fn status(&self, cron: &Value, last: Option<Timestamp>) -> Value {
        let reference = |job: &Value| {
            let (namespace, name, uid) = (job.namespace(), job.name(), job.uid());
            json!({"apiVersion": "batch/v1", "kind": "Job", "namespace": namespace, "name": name, "uid": uid})
        };
        let successes = self.finished.iter().map(|job| &job["status"]["completionTime"]);
        let success = successes.chain([&cron["status"]["lastSuccessfulTime"]]).filter_map(time::read).max();
        json!({
            "active": Vec::from_iter(self.active.iter().map(reference)),
            "lastScheduleTime": last.map(time::write), "lastSuccessfulTime": success.map(time::write),
        })
    }

    /// The name of each that the status wrongly lists, and how it has ended if it still exists.
    pub(super) fn no_longer_active<'a>(&'a self, cron: &'a Value) -> Vec<(&'a str, Option<&'a str>)> {
        let active = BTreeSet::from_iter(self.active.iter().map(Json::uid));
        let end = |uid: &Value| Some(ending(self.finished.iter().find(|job| uid == job.uid())?)?["type"].text());
        let listed = cron["status"]["active"].items().iter().filter(|job| !active.contains(job["uid"].text()));
        listed.map(|job| (job["name"].text(), end(&job["uid"]))).collect()
    }

    /// The oldest, beyond the history limits.
    pub(super) fn expired(&self, cron: &Value) -> Vec<&Value> {
        let beyond = |(kind, limit): (&str, &str)| {
            let is_one = |job: &&Value| !job.is_deleting() && ending(job).is_some_and(|end| end["type"] == kind);
            let mut all = Vec::from_iter(self.finished.iter().filter(is_one));
            all.truncate(all.len().saturating_sub(cron["spec"][limit].as_i64().map_or(usize::MAX, count)));
            all
        };
        [("Complete", "successfulJobsHistoryLimit"), ("Failed", "failedJobsHistoryLimit")].map(beyond).concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::samples::at;

    #[test]
    fn only_the_latest_time_is_made_up_for_and_only_within_the_deadline() {
        const YEAR: i64 = 365 * 86_400;
        for (schedule, last, deadline, now, expected) in [
            ("*/5 * * * *", None, None, 299, [None, None, Some(300)]),
            ("*/5 * * * *", None, Some(0), 300, [Some(300), None, Some(600)]),
            ("*/5 * * * *", Some(300), None, 301, [None, None, Some(600)]),
            ("*/5 * * * *", Some(300), None, YEAR + 70, [Some(YEAR), None, Some(YEAR + 300)]),
            ("*/5 * * * *", Some(300), Some(60), YEAR + 70, [None, Some(YEAR), Some(YEAR + 300)]),
            ("*/5 * * * *", Some(3600), None, 600, [None, None, Some(3900)]),
            ("*/5 * * * *", Some(YEAR), None, 700, [None, None, Some(900)]),
            ("*/5 * * * *", Some(YEAR), None, 900, [Some(900), None, Some(1200)]),
            ("@every 100s", None, None, 350, [Some(310), None, Some(410)]),
            ("0 0 31 2 *", None, None, YEAR, [None, None, None]),
        ] {
            let cron = json!({
                "metadata": {"creationTimestamp": time::write(at(10))}, "spec": {"startingDeadlineSeconds": deadline},
                "status": {"lastScheduleTime": last.map(at).map(time::write)},
            });
            let Due { time, missed, next } = Due::of(&cron, &schedule.parse().unwrap(), &TimeZone::UTC, at(now));
            assert_eq!([time, missed, next], expected.map(|second| second.map(at)), "{schedule} {last:?} {now}");
        }
    }

    #[test]
    fn its_jobs_are_active_or_history() {
        let job = |(name, start, end): (&str, i64, &str)| {
            let time = time::write(at(start));
            Object::whole(&json!({
                "metadata": {"name": name, "uid": name, "annotations": {SCHEDULED: (name != "manual").then_some("t")}},
                "status": {
                    "startTime": time, "completionTime": (end == "Complete").then_some(&time),
                    "conditions": [{"type": end, "status": "True"}],
                },
            }))
        };
        let all = [("a", 2, "Complete"), ("b", 1, "Complete"), ("c", 3, "Failed"), ("d", 4, ""), ("manual", 5, "")];
        let cron = json!({
            "spec": {"successfulJobsHistoryLimit": 1, "failedJobsHistoryLimit": 0},
            "status": {"active": [{"name": "c", "uid": "c"}, {"name": "gone", "uid": "gone"}]},
        });
        let jobs = Jobs::of(&cron, all.map(job).into());
        let status = jobs.status(&cron, None);
        assert_eq!(Vec::from_iter(status["active"].items().iter().map(|job| job["name"].text())), ["d"]);
        assert_eq!(status["lastSuccessfulTime"], time::write(at(2)));
        assert_eq!(jobs.no_longer_active(&cron), [("c", Some("Failed")), ("gone", None)]);
        assert_eq!(Vec::from_iter(jobs.expired(&cron).into_iter().map(Json::name)), ["b", "c"]);
    }
}
