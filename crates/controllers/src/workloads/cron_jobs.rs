//! CronJobs: a Job for each time of a schedule. `plan` decides.
//!
//! A Job is named for its time, so that none is made twice.

mod plan;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minke_client::Error;
use minke_cron::{Schedule, zone};
use minke_model::{Json, time};
use serde_json::{Value, json};

use self::plan::{Due, Jobs, SCHEDULED};
use super::jobs::ending;
use super::owner::{Owner, Workload};
use crate::framework::{Controller, Key, Next, Outcome};

/// How soon to look again for a time zone that the machine lacks.
const ZONE_RETRY_SECONDS: i64 = 300;
/// Jobs whose pods are never made never finish, and would pile up for ever.
const MOST_ACTIVE: usize = 100;

struct CronJobs(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let jobs = &workload.cluster.jobs;
    jobs.on_change(&workload, |this, change| {
        let is_owned = change.versions().any(|job| job.controller().is_some());
        if is_owned && change.alters(|job| (job.owners.clone(), ending(&job.value()).is_some())) {
            change.versions().for_each(|job| this.wake_controller_of(job));
        }
    });
    workload.observe(&[]);
    workload.queue.work(&CronJobs(workload.clone()), &[&workload.owners, jobs]).await;
}

#[async_trait]
impl Controller for CronJobs {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut cron) = self.0.owner(key).filter(|it| !it.object.is_deleting()) else { return Ok(Next::Rest) };
        let (now, mut last, mut next) = (Timestamp::now(), time::read(&cron.value["status"]["lastScheduleTime"]), None);
        match timetable(&cron.value) {
            _ if cron.value["spec"]["suspend"] == true => {}
            Err((reason, why)) => {
                cron.warn(reason, &why);
                next = Some(time::after(now, ZONE_RETRY_SECONDS));
            }
            Ok((schedule, zone)) => {
                let due = Due::of(&cron.value, &schedule, &zone, now);
                next = due.next;
                if let Some(missed) = due.missed {
                    cron.warn("MissSchedule", &format!("Missed scheduled time to start a job: {missed}"));
                }
                if let Some(time) = due.time
                    && start(&mut cron, &plan::job_name(key.name(), &schedule, time), time, &zone).await?
                {
                    last = Some(time);
                }
            }
        }

        let jobs = Jobs::of(&cron.value, cron.dependents(&self.0.cluster.jobs));
        cron.report(jobs.status(&cron.value, last)).await?;
        for (name, end) in jobs.no_longer_active(&cron.value) {
            match end {
                Some(end) => cron.tell("SawCompletedJob", &format!("Saw completed job: {name}, condition: {end}")),
                None => cron.tell("MissingJob", &format!("Active job went missing: {name}")),
            }
        }
        for job in jobs.expired(&cron.value) {
            delete(&cron, job).await?;
        }
        Ok(cron.next(next))
    }
}

/// An error is the reason and the message of an event.
fn timetable(cron: &Value) -> Result<(Schedule, TimeZone), (&'static str, String)> {
    let schedule = cron["spec"]["schedule"].text().parse();
    let schedule = schedule.map_err(|rule| ("UnparseableSchedule", format!("The schedule {rule}")))?;
    let Some(name) = cron["spec"]["timeZone"].as_str() else { return Ok((schedule, zone::local())) };
    let unknown = |_| ("UnknownTimeZone", format!("No Job is started: {} has no {name}", zone::DATABASE));
    Ok((schedule, zone::named(name).map_err(unknown)?))
}

/// Returns whether the Job of this time has been made, now or before.
async fn start(cron: &mut Owner<'_>, name: &str, time: Timestamp, zone: &TimeZone) -> Result<bool, Error> {
    let cache = &cron.cluster.jobs;
    if cache.get(&cron.key_of(name)).is_some_and(|job| job.is_controlled_by(cron.value.uid())) {
        return Ok(true);
    }
    let (jobs, policy) = (Jobs::of(&cron.value, cron.dependents(cache)), &cron.value["spec"]["concurrencyPolicy"]);
    if policy == "Forbid" && !jobs.active.is_empty() {
        cron.tell(
            "JobAlreadyActive",
            "Not starting job because prior execution is running and concurrency policy is Forbid",
        );
        return Ok(false);
    }
    if policy != "Replace" && jobs.active.len() >= MOST_ACTIVE {
        cron.warn("TooManyActiveJobs", &format!("No Job is started while {MOST_ACTIVE} have yet to finish"));
        return Ok(false);
    }
    if cron.is_waiting() {
        return Ok(false);
    }
    let whole = cron.confirm().await?;
    for job in jobs.active.iter().filter(|_| policy == "Replace") {
        delete(cron, job).await?;
    }
    let template = &whole["spec"]["jobTemplate"];
    let mut metadata = json!({
        "namespace": whole.namespace(), "name": name, "ownerReferences": [cron.reference()],
        "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
    });
    let offset = zone.to_offset(time);
    let written = if offset.is_zero() { time.to_string() } else { time.display_with_offset(offset).to_string() };
    metadata.at("annotations").put(SCHEDULED, written.into());
    let made = cache.create(json!({"metadata": metadata, "spec": template["spec"]})).await;
    match &made {
        Ok(()) => {
            cron.brake.forget_refusals();
            cron.tell("SuccessfulCreate", &format!("Created job {name}"));
        }
        Err(error) => cron.note_refusal(&error.to_string()),
    }
    Ok(made.is_ok())
}

async fn delete(cron: &Owner<'_>, job: &Value) -> Result<(), Error> {
    let cache = &cron.cluster.jobs;
    let Some(object) = cache.get(&Key::of(job)).filter(|object| *object.uid == *job.uid()) else { return Ok(()) };
    let deleted = cache.delete(&object, json!({"propagationPolicy": "Background"})).await;
    match &deleted {
        Ok(()) => cron.tell("SuccessfulDelete", &format!("Deleted job {}", job.name())),
        Err(error) => cron.warn("FailedDelete", &format!("Error deleting: {error}")),
    }
    deleted
}
