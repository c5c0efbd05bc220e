//! What is said of each entry, and how times are written.

use std::time::Duration;

use minke_node::explanation::{Entry, Kind, Moment, Outcome};

/// What happened, and what else there is to say of it.
pub(super) fn entry(entry: &Entry) -> (String, Option<&str>) {
    let mut text = headline(entry);
    if entry.count > 1 {
        text += &format!(" ×{} in {}", entry.count, length(entry.last_at.since(entry.at)));
    }
    (text, entry.detail.as_deref().filter(|_| entry.kind != Kind::Stop))
}

fn headline(entry: &Entry) -> String {
    let (subject, outcome) = (entry.subject.as_deref().unwrap_or_default(), entry.outcome);
    let image = || format!("image {subject}");
    let of_run = |noun: &str| entry.run.map_or(noun.into(), |run| format!("{noun} {run}"));
    // The forms of the verb for work that is done, that is underway and that failed, then its object.
    let ((did, doing, to_do), object) = match (entry.kind, outcome) {
        (Kind::Accepted, _) => return "accepted by the node".into(),
        (Kind::Resumed, _) => {
            return "the node restarted; of the time before, it knows only the starts and exits that the runtime kept"
                .into();
        }
        (Kind::SpecChanged, _) => return "its spec changed".into(),
        (Kind::ReferencesChanged, _) => return "a ConfigMap or Secret changed".into(),
        (Kind::Phase, _) => return format!("phase {subject}"),
        (Kind::Readiness | Kind::Event, _) => return subject.into(),
        (Kind::Deleted, _) if subject.is_empty() => return "deleted".into(),
        (Kind::Deleted, _) => return format!("deleted, with {subject} to stop"),
        (Kind::DeadlineMoved, _) => return format!("grace period cut: {subject} left"),
        (Kind::Stop, _) => return entry.detail.as_deref().unwrap_or("stopping").into(),
        (Kind::SandboxDied, _) => return "the sandbox died".into(),
        (Kind::Exit, _) => {
            let lasted = entry.took.filter(|took| !took.is_zero());
            let after = lasted.map(|took| format!(" after {}", length(took))).unwrap_or_default();
            return exit(entry.exit_code.unwrap_or_default(), entry.subject.as_deref()) + &after;
        }
        (Kind::Backoff, Outcome::Underway) => return format!("backing off for {subject}"),
        (Kind::Backoff, _) => return "backed off".into(),
        (Kind::PostStartHook, _) => return hook("postStart", entry),
        (Kind::PreStopHook, _) => return hook("preStop", entry),
        (Kind::StartupProbe, _) => return check("startup probe", "passed", outcome),
        (Kind::LivenessProbe, _) => return check("liveness probe", "passed", outcome),
        (Kind::ReadinessProbe, _) => return check("readiness probe", "passed", outcome),
        (Kind::FindImage, Outcome::Absent) => return format!("lacks {}", image()),
        (Kind::StartSandbox, Outcome::Done) if !subject.is_empty() => {
            return format!("started the sandbox, at {subject}");
        }
        (Kind::Other, _) => return "something that only a newer minke can describe".into(),

        (Kind::MountVolumes, _) => (("set up", "setting up", "set up"), "volumes".into()),
        (Kind::RefreshVolumes, _) => (("refreshed", "refreshing", "refresh"), "volumes".into()),
        (Kind::RenewTokens, _) => (("renewed", "renewing", "renew"), "its tokens".into()),
        (Kind::ReleaseVolumes, _) => (("released", "releasing", "release"), "volumes".into()),
        (Kind::StartSandbox, _) => (START, "the sandbox".into()),
        (Kind::StopSandbox, _) => (("stopped", "stopping", "stop"), "the sandbox".into()),
        (Kind::RemoveSandbox, _) => (REMOVE, "the sandbox".into()),
        (Kind::RemoveLogs, _) => (REMOVE, "its logs".into()),
        (Kind::RemoveFiles, _) => (REMOVE, "its files".into()),
        (Kind::FindImage, _) => (("found", "looking for", "look for"), image()),
        (Kind::PullImage, _) => (("pulled", "pulling", "pull"), subject.into()),
        (Kind::Create, _) => (("created", "creating", "create"), of_run("run")),
        (Kind::Start, _) => (START, of_run("run")),
        (Kind::RemoveContainer, _) => (REMOVE, of_run("run")),
        (Kind::Resize, _) => (("changed", "changing", "change"), "its resources".into()),
        (Kind::Signal, _) => (SEND, "the stop signal".into()),
        (Kind::Kill, _) => (SEND, "SIGKILL".into()),
    };
    match outcome {
        Outcome::Underway => format!("still {doing} {object}"),
        Outcome::Cancelled => format!("gave up {doing} {object}"),
        Outcome::Failed => format!("failed to {to_do} {object}"),
        Outcome::Done | Outcome::Absent | Outcome::Other => format!("{did} {object}"),
    }
}

const START: (&str, &str, &str) = ("started", "starting", "start");
const REMOVE: (&str, &str, &str) = ("removed", "removing", "remove");
const SEND: (&str, &str, &str) = ("sent", "sending", "send");

fn hook(name: &str, entry: &Entry) -> String {
    match (&entry.subject, entry.outcome) {
        (Some(length), Outcome::Underway) => format!("{name} hook sleeping for {length}"),
        (Some(_), _) => format!("{name} hook slept"),
        (None, outcome) => check(&format!("{name} hook"), "ran", outcome),
    }
}

fn check(what: &str, if_done: &str, outcome: Outcome) -> String {
    let how = match outcome {
        Outcome::Underway => "still running",
        Outcome::Cancelled => "cancelled",
        Outcome::Failed => "failed",
        Outcome::Done | Outcome::Absent | Outcome::Other => if_done,
    };
    format!("{what} {how}")
}

pub(super) fn exit(code: i32, reason: Option<&str>) -> String {
    match reason.filter(|reason| !matches!(*reason, "Completed" | "Error")) {
        Some(reason) => format!("exited with code {code} ({reason})"),
        None => format!("exited with code {code}"),
    }
}

/// In seven columns or fewer: to the millisecond up to a minute, and coarser from there.
pub(super) fn length(length: Duration) -> String {
    let (micros, millis, seconds) = (length.as_micros(), length.as_millis(), length.as_secs());
    match seconds {
        0 if millis < 10 => format!("{millis}.{}ms", micros / 100 % 10),
        0 => format!("{millis}ms"),
        1..60 => format!("{seconds}.{:03}s", millis % 1000),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub(super) fn time_of_day(moment: Moment) -> String {
    moment.0.strftime("%H:%M:%S%.3f").to_string()
}

pub(super) fn date(moment: Moment) -> String {
    moment.0.strftime("%Y-%m-%d").to_string()
}
