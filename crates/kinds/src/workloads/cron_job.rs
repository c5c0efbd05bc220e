//! CronJobs.

use minke_cron::{Schedule, zone};
use minke_model::{At, FaultKind, Json, Write, time};
use serde_json::Value;

use super::{columns, job, not_negative, old};
use crate::cells::{self, NONE};
use crate::checks::Checks;
use crate::declared::{AGE, Declared, NAME, column};
use crate::pods::template;

/// Its Jobs' names have 11 more, and must fit in a label.
const MOST_NAME_CHARS: usize = 52;

pub(crate) static CRON_JOB: Declared = Declared {
    default,
    template: Some("spec.jobTemplate.spec.template"),
    validate,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Schedule", |cron| cells::text(&cron["spec"]["schedule"])),
        column("Timezone", |cron| cells::or(&cron["spec"]["timeZone"], NONE)),
        column("Suspend", |cron| if cron["spec"]["suspend"] == true { "True" } else { "False" }.into())
            .of_type("boolean"),
        column("Active", |cron| cells::count(&cron["status"]["active"])).of_type("integer"),
        column("Last Schedule", |cron| cron["status"].get("lastScheduleTime").map_or(NONE.into(), time::age).into()),
        AGE,
        column("Containers", |cron| columns::of_containers(job_spec(cron), "name")).wide(),
        column("Images", |cron| columns::of_containers(job_spec(cron), "image")).wide(),
        column("Selector", |cron| columns::selector(&job_spec(cron)["selector"])).wide(),
    ],
    ..Declared::PLAIN
};

fn job_spec(cron: &Value) -> &Value {
    &cron["spec"]["jobTemplate"]["spec"]
}

fn default(cron: &mut Value) {
    let spec = cron.at("spec");
    spec.or_set("concurrencyPolicy", "Allow");
    spec.or_set("suspend", false);
    spec.or_set("successfulJobsHistoryLimit", 3);
    spec.or_set("failedJobsHistoryLimit", 1);
    job::default_parts(spec.at("jobTemplate").at("spec"));
}

fn validate(cron: &At, write: Write) {
    if write.subresource == "status" {
        return;
    }
    let spec = cron.field("spec");
    spec.field("schedule").needs(|text| text.parse::<Schedule>().map(drop));
    if let Some(zone) = spec.set("timeZone").filter(|zone| *zone.value != old(write)["spec"]["timeZone"]) {
        check_zone(&zone);
    }
    spec.field("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
    not_negative(&spec, &["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"]);
    let job = spec.field("jobTemplate").field("spec");
    job.field("selector").check(job["selector"].is_null(), "is generated for each Job");
    if job["manualSelector"] == true {
        job.field("manualSelector").raise(FaultKind::Unsupported, "true: each Job's selector is generated");
    }
    let name = cron.field("metadata").field("name");
    name.check(cron.name().len() <= MOST_NAME_CHARS, format_args!("must be at most {MOST_NAME_CHARS} characters"));
    job::validate_spec(&job, job_spec(old(write)));
    if write.old.is_none() {
        template::warn_of_name(cron);
    }
}

fn check_zone(name: &At) {
    match zone::named(name.text()) {
        Ok(_) => {}
        Err(zone::Error::Malformed) => name.invalid("must name a time zone, such as Europe/Paris or Etc/UTC"),
        Err(zone::Error::Unknown) => name.invalid("unknown time zone"),
        Err(zone::Error::NoDatabase) => {
            name.warn(format_args!("cannot be followed: the server has no {}; install tzdata there", zone::DATABASE));
        }
    }
}
