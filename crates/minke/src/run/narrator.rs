//! The node's sink under `run`: turns statuses and events into lines for the screen.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::api::core::v1::{Container, ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use minke_node::{Event, Severity, Sink, Wait};
use minke_runtime::is_host_image;
use tokio::sync::mpsc;

use super::screen::{Handle, Label, Tone};

/// Events that say nothing which a status, or the next event, does not.
const REDUNDANT_EVENTS: [&str; 7] =
    ["BackOff", "Created", "ErrImageNeverPull", "Failed", "InspectFailed", "Pulled", "UnsupportedField"];
/// Waiting reasons that mean only that all is well so far.
const ORDINARY_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// Each comes once for each pod.
pub(super) enum Milestone {
    /// With the exit status that it calls for.
    Ended {
        uid: String,
        code: u8,
    },
    Gone,
}

pub(super) struct Narrator {
    screen: Handle,
    milestones: mpsc::Sender<Milestone>,
    /// By uid.
    stories: Mutex<HashMap<String, Story>>,
}

/// What has been said of one pod, so that only changes are told.
struct Story {
    label: Label,
    phase: String,
    is_ready: bool,
    last_warning: String,
    containers: HashMap<String, Strand>,
}

struct Strand {
    label: Label,
    restarts: u32,
    is_ready: bool,
    waiting: String,
    last_warning: String,
    /// The last exit that was told.
    ended: Option<ContainerStateTerminated>,
}

impl Narrator {
    pub(super) fn new(pods: &[Arc<Pod>], screen: Handle) -> (Self, mpsc::Receiver<Milestone>) {
        let stories = pods.iter().zip(labels(pods)).map(|(pod, (label, containers))| {
            let containers =
                container_names(pod).map(String::from).zip(containers.into_iter().map(Strand::new)).collect();
            let story = Story { label, phase: String::new(), is_ready: false, last_warning: String::new(), containers };
            (uid(pod).to_owned(), story)
        });
        // Room for them all, so none is ever refused.
        let (milestones, receiver) = mpsc::channel(2 * pods.len() + 1);
        (Self { screen, milestones, stories: Mutex::new(stories.collect()) }, receiver)
    }

    fn stories(&self) -> MutexGuard<'_, HashMap<String, Story>> {
        self.stories.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell_container(&self, strand: &mut Strand, status: &ContainerStatus, has_readiness_probe: bool) {
        // A restart can be so quick that the exit is only ever seen as the last state.
        let latest_exit =
            [&status.state, &status.last_state].into_iter().find_map(|state| state.as_ref()?.terminated.as_ref());
        if let Some(exit) = latest_exit.filter(|exit| strand.ended.as_ref() != Some(exit)) {
            let tone = if exit.exit_code == 0 { Tone::Plain } else { Tone::Bad };
            let reason = exit.reason.as_deref().unwrap_or("Terminated");
            let text = with_detail(&format!("{reason} (exit code {})", exit.exit_code), exit.message.as_deref());
            self.screen.end_log(&strand.label);
            self.screen.say(&strand.label, tone, text);
            (strand.ended, strand.is_ready) = (Some(exit.clone()), false);
        }

        let waiting = status.state.as_ref().and_then(|state| state.waiting.as_ref());
        let trouble = waiting.and_then(|waiting| {
            let reason = waiting.reason.as_deref().filter(|reason| !ORDINARY_WAITS.contains(reason))?;
            Some(with_detail(reason, waiting.message.as_deref()))
        });
        if let Some(text) = trouble.filter(|text| is_new(&mut strand.waiting, text)) {
            self.screen.say(&strand.label, Tone::Bad, text);
        }

        if has_readiness_probe && std::mem::replace(&mut strand.is_ready, status.ready) != status.ready {
            self.screen.say(&strand.label, Tone::Plain, if status.ready { "Ready" } else { "Not ready" }.to_owned());
        }
    }

    fn tell_pod(&self, story: &mut Story, pod: &Pod, status: &PodStatus) {
        let phase = status.phase.as_deref().unwrap_or("Pending");
        if is_new(&mut story.phase, phase) {
            let detail = match phase {
                "Running" => status.pod_ip.as_ref().map(|address| format!("at {address}")),
                _ => status.reason.as_ref().map(|reason| with_detail(reason, status.message.as_deref())),
            };
            let tone = if phase == "Failed" { Tone::Bad } else { Tone::Plain };
            self.screen.say(&story.label, tone, with_detail(phase, detail.as_deref()));
            if matches!(phase, "Succeeded" | "Failed") {
                let _ = self
                    .milestones
                    .try_send(Milestone::Ended { uid: uid(pod).to_owned(), code: exit_code(pod, status) });
            }
        }
        let is_ready = status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True");
        if is_ready && !story.is_ready {
            self.screen.say(&story.label, Tone::Plain, "Ready".to_owned());
        }
        story.is_ready = is_ready;
    }
}

impl Sink for Narrator {
    fn status(&self, pod: &Pod, status: &PodStatus) {
        let mut stories = self.stories();
        let Some(story) = stories.get_mut(uid(pod)) else { return };
        for (container, status) in containers(pod).zip(container_statuses(status)) {
            if let Some(strand) = story.containers.get_mut(&status.name) {
                self.tell_container(strand, status, container.readiness_probe.is_some());
            }
        }
        self.tell_pod(story, pod, status);
    }

    /// Every wait worth a line is also in a status or an event.
    fn waiting(&self, _: &Pod, _: &str, _: Option<&Wait>) {}

    fn event(&self, pod: &Pod, event: Event) {
        let mut stories = self.stories();
        let Some(story) = stories.get_mut(uid(pod)) else { return };
        let strand = event.container.as_deref().and_then(|name| story.containers.get_mut(name));
        let (label, last_warning) = match strand {
            Some(strand) if event.reason == "Started" => {
                let text = match strand.restarts {
                    0 => "Started".to_owned(),
                    restarts => format!("Started (restart {restarts})"),
                };
                (strand.waiting, strand.last_warning) = Default::default();
                self.screen.say(&strand.label, Tone::Plain, text);
                return self.screen.show_log(&strand.label);
            }
            Some(strand) => (&strand.label, &mut strand.last_warning),
            None => (&story.label, &mut story.last_warning),
        };
        let text = with_detail(&event.reason, Some(&event.message));
        match event.severity {
            _ if REDUNDANT_EVENTS.contains(&event.reason.as_str()) => {}
            Severity::Normal if event.reason == "Pulling" && uses_host_image(pod, event.container.as_deref()) => {}
            Severity::Normal => self.screen.say(label, Tone::Plain, text),
            // A probe that keeps failing says so once.
            Severity::Warning if is_new(last_warning, &text) => self.screen.say(label, Tone::Bad, text),
            Severity::Warning => {}
        }
    }

    fn log(&self, pod: &Pod, container: &str, restart_count: u32, path: &Path) {
        if let Some(strand) = self.stories().get_mut(uid(pod)).and_then(|story| story.containers.get_mut(container)) {
            strand.restarts = restart_count;
            self.screen.open_log(&strand.label, path);
        }
    }

    fn gone(&self, pod: &Pod) {
        self.stories().remove(uid(pod));
        let _ = self.milestones.try_send(Milestone::Gone);
    }
}

impl Strand {
    fn new(label: Label) -> Self {
        Self { label, restarts: 0, is_ready: false, waiting: String::new(), last_warning: String::new(), ended: None }
    }
}

/// Also remembers `text`.
fn is_new(last: &mut String, text: &str) -> bool {
    *last != text && {
        text.clone_into(last);
        true
    }
}

fn with_detail(headline: &str, detail: Option<&str>) -> String {
    match detail.map(str::trim_end).filter(|detail| !detail.is_empty()) {
        Some(detail) => format!("{headline}: {detail}"),
        None => headline.to_owned(),
    }
}

/// That of the first init container or app that failed. A sidecar's never counts.
fn exit_code(pod: &Pod, status: &PodStatus) -> u8 {
    if status.phase.as_deref() == Some("Succeeded") {
        return 0;
    }
    let deciding =
        containers(pod).zip(container_statuses(status)).filter(|(container, _)| container.restart_policy.is_none());
    let mut codes =
        deciding.filter_map(|(_, status)| u8::try_from(status.state.as_ref()?.terminated.as_ref()?.exit_code).ok());
    codes.find(|code| *code != 0).unwrap_or(1)
}

fn uses_host_image(pod: &Pod, container: Option<&str>) -> bool {
    containers(pod).any(|it| Some(it.name.as_str()) == container && it.image.as_deref().is_some_and(is_host_image))
}

fn uid(pod: &Pod) -> &str {
    pod.metadata.uid.as_deref().unwrap_or_default()
}

fn containers(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten().chain(&spec.containers))
}

fn container_names(pod: &Pod) -> impl Iterator<Item = &str> {
    containers(pod).map(|container| container.name.as_str())
}

/// In the order of [`containers`].
fn container_statuses(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
}

/// For each pod, its own label and its containers'. A name is as short as it can be without being ambiguous.
fn labels(pods: &[Arc<Pod>]) -> Vec<(Label, Vec<Label>)> {
    let one_namespace = pods.windows(2).all(|pair| pair[0].metadata.namespace == pair[1].metadata.namespace);
    let names_of = |pod: &Arc<Pod>| {
        let (namespace, name) = (pod.metadata.namespace.as_deref(), pod.metadata.name.as_deref().unwrap_or_default());
        let name =
            namespace.filter(|_| !one_namespace).map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"));
        let qualify =
            |container: &str| if pods.len() == 1 { container.to_owned() } else { format!("{name}/{container}") };
        (format!("pod {name}"), container_names(pod).map(qualify).collect::<Vec<_>>())
    };
    let names: Vec<_> = pods.iter().map(names_of).collect();
    let width =
        names.iter().flat_map(|(pod, containers)| containers.iter().chain([pod])).map(String::len).max().unwrap_or(0);
    let mut numbers = 0..;
    let mut label = |name: &String| Label::new(numbers.next().unwrap_or_default(), name, width);
    names.iter().map(|(pod, containers)| (label(pod), containers.iter().map(&mut label).collect())).collect()
}
