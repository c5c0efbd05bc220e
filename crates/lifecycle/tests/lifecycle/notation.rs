//! Short ways to write pods, actions and states, for scripts and for traces.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, ContainerState, ContainerStatus, Pod, PodCondition, PodStatus};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use minke_lifecycle::{Action, Exit, HookKind, Host, Image, Instant, Marks, Now, Outcome};
use serde_json::{Value, json};

pub(crate) const HOST: Host =
    Host { ips: &[IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1))], runtime: "test", has_recursive_read_only: true };

pub(crate) const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// The wall clock of the scripts began with the machine, in 1970.
pub(crate) fn at(boot: Instant) -> Now {
    Now { boot, wall: Timestamp::UNIX_EPOCH + boot.0 }
}

/// Reads a pod such as `Never grace=5; init setup; app web preStop liveness.periodSeconds=1`.
///
/// A word sets a field of its container, or of the pod's spec, to JSON or a string; with no value, to `{}`.
pub(crate) fn pod(text: &str) -> Pod {
    let mut spec = json!({ "initContainers": [], "containers": [] });
    for part in text.split(';') {
        match part.split_whitespace().collect::<Vec<_>>()[..] {
            [role @ ("init" | "sidecar" | "app"), name, ref words @ ..] => {
                let mut container = json!({ "name": name, "image": "v1" });
                if role == "sidecar" {
                    set(&mut container, "Always");
                }
                words.iter().for_each(|word| set(&mut container, word));
                let list = if role == "app" { "containers" } else { "initContainers" };
                spec[list].as_array_mut().unwrap().push(container);
            }
            ref words => words.iter().for_each(|word| set(&mut spec, word)),
        }
    }
    let metadata = json!({ "name": "pod", "namespace": "ns", "uid": "uid", "generation": 1 });
    serde_json::from_value(json!({ "metadata": metadata, "spec": spec })).unwrap()
}

pub(crate) fn set(object: &mut Value, word: &str) {
    let (path, value) = match word {
        "Always" | "OnFailure" | "Never" => ("restartPolicy", word),
        _ => word.split_once('=').unwrap_or((word, "{}")),
    };
    let field = path.split('.').fold(object, |parent, key| match key {
        "grace" => &mut parent["terminationGracePeriodSeconds"],
        "postStart" | "preStop" => &mut parent["lifecycle"][key],
        "startup" | "liveness" | "readiness" => &mut parent[format!("{key}Probe")],
        _ => &mut parent[key],
    });
    *field = serde_json::from_str(value).unwrap_or_else(|_| value.into());
}

pub(crate) fn containers_mut(pod: &mut Pod) -> impl Iterator<Item = &mut Container> {
    let spec = pod.spec.as_mut().unwrap();
    spec.init_containers.iter_mut().flatten().chain(&mut spec.containers)
}

pub(crate) fn statuses(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses]
        .into_iter()
        .flatten()
        .flatten()
}

pub(crate) fn condition<'a>(status: &'a PodStatus, kind: &str) -> Option<&'a PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

/// An action as a verb and, where it has one, its container.
pub(crate) fn label(action: &Action) -> String {
    match action {
        Action::MountVolumes => "mount".into(),
        Action::StartSandbox { .. } => "start-sandbox".into(),
        Action::FindImage { container, .. } => format!("find {container}"),
        Action::PullImage { container, .. } => format!("pull {container}"),
        Action::CreateContainer { container, .. } => format!("create {container}"),
        Action::StartContainer(run) => format!("start {}", run.container),
        Action::RunHook { run, kind: HookKind::PostStart, .. } => format!("postStart {}", run.container),
        Action::RunHook { run, kind: HookKind::PreStop, .. } => format!("preStop {}", run.container),
        Action::Probe { run, kind, .. } => format!("{kind} {}", run.container),
        Action::ResizeContainer { run, .. } => format!("resize {}", run.container),
        Action::ResizePod { .. } => "resize-pod".into(),
        Action::Signal(run) => format!("signal {}", run.container),
        Action::Kill(run) => format!("kill {}", run.container),
        Action::RemoveContainer(run) => format!("remove {}#{}", run.container, run.attempt),
        Action::StopSandbox { .. } => "stop-sandbox".into(),
        Action::RemoveSandbox { .. } => "remove-sandbox".into(),
        Action::ReleaseVolumes => "release".into(),
        Action::RemoveFiles => "remove-files".into(),
    }
}

pub(crate) fn state(state: Option<&ContainerState>) -> String {
    match state {
        Some(ContainerState { waiting: Some(waiting), .. }) => waiting.reason.clone().unwrap(),
        Some(ContainerState { running: Some(_), .. }) => "running".into(),
        Some(ContainerState { terminated: Some(end), .. }) => {
            format!("{} {}", end.reason.as_ref().unwrap(), end.exit_code)
        }
        _ => "none".into(),
    }
}

/// Such as `running ready` or `CrashLoopBackOff restarts=2`.
pub(crate) fn summary(status: &ContainerStatus) -> String {
    let progress = match (status.started, status.ready) {
        (Some(true), true) => " ready",
        (Some(true), false) => " started",
        _ => "",
    };
    let restarts = if status.restart_count > 0 { format!(" restarts={}", status.restart_count) } else { String::new() };
    format!("{}{progress}{restarts}", state(status.state.as_ref()))
}

pub(crate) fn image(name: &str) -> Outcome {
    Outcome::Image(Image { id: name.into(), reference: format!("{name}@digest").into(), size: 1000 })
}

pub(crate) fn exit(code: i32, started_at: Timestamp, finished_at: Timestamp) -> Exit {
    Exit { code, reason: String::new(), message: String::new(), started_at: Some(started_at), finished_at }
}

/// As it comes back from the API or from a record, with whole seconds.
pub(crate) fn stored(status: &PodStatus) -> PodStatus {
    serde_json::from_value(json!(status)).unwrap()
}

/// The marks, with only the fields that the first minke wrote.
pub(crate) fn older(marks: &Marks) -> Value {
    let mut marks = json!(marks);
    for run in marks["runs"].as_object_mut().unwrap().values_mut() {
        run["stop"]
            .as_object_mut()
            .into_iter()
            .for_each(|stop| stop.retain(|key, _| key != "began" && key != "sleeps_until"));
    }
    json!({ "deadline": marks["deadline"], "verdict": marks["verdict"], "runs": marks["runs"] })
}

/// Reads `250ms` or `10s`.
pub(crate) fn duration(text: &str) -> Duration {
    match text.strip_suffix("ms") {
        Some(millis) => Duration::from_millis(millis.parse().unwrap()),
        None => Duration::from_secs(text.strip_suffix('s').unwrap().parse().unwrap()),
    }
}
