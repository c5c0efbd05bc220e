//! The entry for each thing that the lifecycle does or hears of.

use std::net::IpAddr;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_lifecycle::{Action, Exit, HookKind, Outcome as Answer, ProbeKind, ProbeResult, Reason, RunId};

use super::text;
use crate::explanation::{Entry, Kind, Moment, Outcome};
use crate::pod::PodExt;
use crate::{Event, Severity};

/// The lifecycle's events that only repeat how some work went. Several quote what a container wrote.
const ECHOES: [&str; 17] = [
    "BackOff",
    "Created",
    "ErrImageNeverPull",
    "Failed",
    "FailedCreatePodSandBox",
    "FailedKillPod",
    "FailedMount",
    "FailedPostStartHook",
    "FailedPreStopHook",
    "FailedSync",
    "InspectFailed",
    "ProbeWarning",
    "Pulled",
    "Pulling",
    "ResizeError",
    "Started",
    "Unhealthy",
];

pub(super) fn of_action(at: Moment, action: &Action) -> Entry {
    let of_image = |kind, container: &str, image: &str| Entry {
        subject: Some(text::of_message(image)),
        ..of_container(at, kind, container)
    };
    match action {
        Action::MountVolumes => Entry::new(at, Kind::MountVolumes),
        Action::ReleaseVolumes => Entry::new(at, Kind::ReleaseVolumes),
        Action::StartSandbox { .. } => Entry::new(at, Kind::StartSandbox),
        Action::StopSandbox { .. } => Entry::new(at, Kind::StopSandbox),
        Action::RemoveSandbox { .. } => Entry::new(at, Kind::RemoveSandbox),
        Action::RemoveFiles => Entry::new(at, Kind::RemoveFiles),
        Action::ResizePod { .. } => Entry::new(at, Kind::Resize),
        Action::FindImage { container, image } => of_image(Kind::FindImage, container, image),
        Action::PullImage { container, image } => of_image(Kind::PullImage, container, image),
        Action::CreateContainer { container, attempt, .. } => {
            Entry { run: Some(*attempt), ..of_container(at, Kind::Create, container) }
        }
        Action::StartContainer(run) => of_run(at, Kind::Start, run),
        Action::RunHook { run, kind, .. } => of_run(at, hook(*kind), run),
        Action::Probe { run, kind, .. } => of_run(at, probe(*kind), run),
        Action::ResizeContainer { run, .. } => of_run(at, Kind::Resize, run),
        Action::Signal(run) => of_run(at, Kind::Signal, run),
        Action::Kill(run) => of_run(at, Kind::Kill, run),
        Action::RemoveContainer(run) => of_run(at, Kind::RemoveContainer, run),
    }
}

pub(super) fn conclude(entry: &mut Entry, answer: &Answer, pod: &Pod) {
    let container = || pod.container(entry.container.as_deref()?).ok();
    let error = match answer {
        Answer::Failed(error) | Answer::ConfigError(error) | Answer::InvalidImageName(error) => {
            text::of_error(entry.kind, container().as_deref(), error)
        }
        Answer::Probed(ProbeResult::Failure(output)) => text::of_probe(entry.kind, container().as_deref(), output),
        Answer::Undone => return entry.outcome = Outcome::Cancelled,
        Answer::ImageAbsent => return entry.outcome = Outcome::Absent,
        Answer::SandboxStarted { ips, .. } => return entry.subject = addresses(ips),
        _ => return,
    };
    (entry.outcome, entry.detail) = (Outcome::Failed, Some(error));
}

/// Gives work its length. A signal has none: the call that sends it may last until the container exits.
pub(super) fn as_of(now: Moment, entry: Entry) -> Entry {
    match entry.kind {
        Kind::Signal | Kind::Kill if entry.outcome != Outcome::Failed => Entry { outcome: Outcome::Done, ..entry },
        _ => Entry { took: Some(now.since(entry.at)), ..entry },
    }
}

/// Its message is left out, since the container wrote that.
pub(super) fn of_exit(at: Moment, run: &RunId, exit: &Exit) -> Entry {
    Entry {
        outcome: if exit.code == 0 { Outcome::Done } else { Outcome::Failed },
        exit_code: Some(exit.code),
        subject: (!exit.reason.is_empty()).then(|| text::of_message(&exit.reason)),
        took: exit.started_at.and_then(|start| exit.finished_at.duration_since(start).try_into().ok()),
        ..of_run(at, Kind::Exit, run)
    }
}

pub(super) fn is_news(event: &Event) -> bool {
    !ECHOES.contains(&event.reason.as_str())
}

pub(super) fn of_event(at: Moment, event: &Event) -> Entry {
    let is_stop = event.reason == "Killing";
    Entry {
        outcome: if event.severity == Severity::Warning { Outcome::Failed } else { Outcome::Done },
        container: event.container.as_deref().map(Box::from),
        subject: (!is_stop).then(|| event.reason.as_str().into()),
        detail: Some(text::of_message(&event.message)),
        ..Entry::new(at, if is_stop { Kind::Stop } else { Kind::Event })
    }
}

/// The waits that are only a timer.
pub(super) fn of_pause(at: Moment, container: &str, reason: &Reason, pod: &Pod) -> Option<Entry> {
    let (kind, length) = match reason {
        Reason::CrashBackoff(delay) => (Kind::Backoff, *delay),
        Reason::Hook(kind) => {
            let spec = pod.container(container).ok()?;
            let hooks = spec.lifecycle.as_ref()?;
            let handler = if *kind == HookKind::PostStart { &hooks.post_start } else { &hooks.pre_stop };
            (hook(*kind), Duration::from_secs(handler.as_ref()?.sleep.as_ref()?.seconds.try_into().ok()?))
        }
        _ => return None,
    };
    Some(Entry { subject: Some(seconds(length)), ..of_container(at, kind, container) })
}

pub(super) fn of_run(at: Moment, kind: Kind, run: &RunId) -> Entry {
    Entry { run: Some(run.attempt), ..of_container(at, kind, &run.container) }
}

fn of_container(at: Moment, kind: Kind, container: &str) -> Entry {
    Entry { container: Some(container.into()), ..Entry::new(at, kind) }
}

fn hook(kind: HookKind) -> Kind {
    match kind {
        HookKind::PostStart => Kind::PostStartHook,
        HookKind::PreStop => Kind::PreStopHook,
    }
}

pub(super) fn probe(kind: ProbeKind) -> Kind {
    match kind {
        ProbeKind::Startup => Kind::StartupProbe,
        ProbeKind::Liveness => Kind::LivenessProbe,
        ProbeKind::Readiness => Kind::ReadinessProbe,
    }
}

pub(super) fn addresses(ips: &[IpAddr]) -> Option<Box<str>> {
    (!ips.is_empty()).then(|| Vec::from_iter(ips.iter().map(IpAddr::to_string)).join(", ").into())
}

/// To a tenth, as in `30s` and `1.5s`.
pub(super) fn seconds(length: Duration) -> Box<str> {
    format!("{}s", (length.as_secs_f64() * 10.0).round() / 10.0).into()
}
