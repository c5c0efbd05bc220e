//! What is said of each change. Reasons are Kubernetes' own, so that they can be looked up.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStateWaiting, PodStatus};
use minke_node::UNSUPPORTED_FIELD;
use minke_node::{Event, Reason};

/// Events that say nothing which a status, the next event or an earlier warning does not.
const REDUNDANT_EVENTS: [&str; 7] =
    ["BackOff", "Created", "ErrImageNeverPull", "Failed", "InspectFailed", "Pulled", UNSUPPORTED_FIELD];
/// Waiting reasons that mean that all is well so far, or whose trouble is told by an event or an exit.
const UNTOLD_WAITS: [&str; 4] = ["ContainerCreating", "PodInitializing", "PostStartHookError", "RunContainerError"];
/// Waiting reasons that mean that the image is not there.
const IMAGE_WAITS: [&str; 3] = ["ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff"];
/// In the message of a volume that lacks a ConfigMap, a Secret or a key. Other failures, such as a hostPath's, may pass.
const MISSING_OBJECT: [&str; 2] = ["\" not found", "couldn't find key"];
const READ_ONCE: &str = " (manifests are read once: press Ctrl-C to correct them)";
const KILLED_CODE: i32 = 128 + 9;

pub(super) fn phase(phase: &str, status: &PodStatus) -> String {
    match (&status.reason, &status.pod_ip) {
        (Some(reason), _) => format!("{phase}: {}", explained(reason, status.message.as_deref())),
        (None, Some(address)) if phase == "Running" => format!("Running at {address}"),
        _ => phase.to_owned(),
    }
}

pub(super) fn exit(exit: &ContainerStateTerminated, is_killing: bool) -> String {
    match exit.reason.as_deref().unwrap_or("Terminated") {
        "ContainerStatusUnknown" if exit.container_id.is_none() => "Never started".to_owned(),
        "Error" if is_killing && exit.exit_code == KILLED_CODE => format!("Killed (exit code {KILLED_CODE})"),
        reason => with_detail(&format!("{reason} (exit code {})", exit.exit_code), exit.message.as_deref()),
    }
}

pub(super) fn trouble(waiting: &ContainerStateWaiting, has_host_image: bool) -> Option<String> {
    let reason = waiting.reason.as_deref().filter(|reason| !UNTOLD_WAITS.contains(reason))?;
    // After these words a back-off's message only names the container and the pod again.
    let message = waiting.message.as_deref().and_then(|message| message.split(" restarting failed container=").next());
    if has_host_image && IMAGE_WAITS.contains(&reason) {
        return Some(
            with_detail(reason, message) + " (press Ctrl-C, and change the image or leave out --no-host-image)",
        );
    }
    Some(explained(reason, message))
}

/// The waits that no status or event shows, and that can take a while.
pub(super) fn activity(reason: &Reason) -> Option<String> {
    matches!(reason, Reason::Hook(_) | Reason::Probe(_)).then(|| reason.to_string())
}

pub(super) fn event(event: &Event) -> Option<String> {
    (!REDUNDANT_EVENTS.contains(&event.reason.as_str())).then(|| explained(&event.reason, Some(&event.message)))
}

pub(super) fn is_of_cleaning_up(event: &Event) -> bool {
    event.reason == "FailedSync"
}

/// With what to do about it, where that is particular to `run`.
fn explained(reason: &str, message: Option<&str>) -> String {
    let advice = match reason {
        "CreateContainerConfigError" | "FailedToRetrieveImagePullSecret" | "InvalidImageName" => READ_ONCE,
        "FailedMount" if message.is_some_and(|message| MISSING_OBJECT.iter().any(|it| message.contains(it))) => {
            READ_ONCE
        }
        "ErrImageNeverPull" => " (see `minke image import`)",
        "SysctlForbidden" => " (see --allowed-unsafe-sysctls)",
        _ => "",
    };
    with_detail(reason, message) + advice
}

fn with_detail(headline: &str, detail: Option<&str>) -> String {
    match detail.map(|detail| detail.trim_end().trim_end_matches(':')).filter(|detail| !detail.is_empty()) {
        Some(detail) => format!("{headline}: {detail}"),
        None => headline.to_owned(),
    }
}
