//! The node's sink under `run`: turns statuses and events into lines for the screen.

mod labels;
mod wording;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::api::core::v1::{Container, ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use minke_node::{Event, Severity, Sink, Wait};
use minke_runtime::is_host_image;
use tokio::sync::mpsc;

use self::labels::labels;
use super::screen::{Handle, Label, Tone};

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
    is_killing: AtomicBool,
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
    activity: String,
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
        (
            Self { screen, milestones, stories: Mutex::new(stories.collect()), is_killing: AtomicBool::new(false) },
            receiver,
        )
    }

    /// The user has asked for everything to be killed, so what dies of that is not to be told as a fault.
    pub(super) fn expect_kill(&self) {
        self.is_killing.store(true, Ordering::Relaxed);
    }

    fn is_killing(&self) -> bool {
        self.is_killing.load(Ordering::Relaxed)
    }

    fn stories(&self) -> MutexGuard<'_, HashMap<String, Story>> {
        self.stories.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tell_container(&self, strand: &mut Strand, container: &Container, status: &ContainerStatus) {
        // A restart can be so quick that the exit is only ever seen as the last state.
        let latest_exit =
            [&status.state, &status.last_state].into_iter().find_map(|state| state.as_ref()?.terminated.as_ref());
        if let Some(exit) = latest_exit.filter(|exit| strand.ended.as_ref() != Some(exit)) {
            let tone = if exit.exit_code == 0 { Tone::Plain } else { Tone::Bad };
            self.screen.end_log(&strand.label);
            self.screen.say(&strand.label, tone, wording::exit(exit, self.is_killing()));
            (strand.ended, strand.is_ready) = (Some(exit.clone()), false);
        }

        let waiting = status.state.as_ref().and_then(|state| state.waiting.as_ref());
        let trouble = waiting.and_then(|waiting| wording::trouble(waiting, has_host_image(container)));
        if let Some(text) = trouble.filter(|text| is_new(&mut strand.waiting, text)) {
            self.screen.say(&strand.label, Tone::Bad, text);
        }

        if container.readiness_probe.is_some() && std::mem::replace(&mut strand.is_ready, status.ready) != status.ready
        {
            self.screen.say(&strand.label, Tone::Plain, if status.ready { "Ready" } else { "Not ready" }.to_owned());
        }
    }

    fn tell_pod(&self, story: &mut Story, pod: &Pod, status: &PodStatus) {
        let phase = status.phase.as_deref().unwrap_or("Pending");
        if is_new(&mut story.phase, phase) {
            let tone = if phase == "Failed" { Tone::Bad } else { Tone::Plain };
            self.screen.say(&story.label, tone, wording::phase(phase, status));
            if minke_model::pod::is_final(phase) {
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
                self.tell_container(strand, container, status);
            }
        }
        self.tell_pod(story, pod, status);
    }

    fn waiting(&self, pod: &Pod, container: &str, wait: Option<&Wait>) {
        let mut stories = self.stories();
        let Some(strand) = stories.get_mut(uid(pod)).and_then(|story| story.containers.get_mut(container)) else {
            return;
        };
        let text = wait.and_then(|wait| wording::activity(&wait.reason)).unwrap_or_default();
        if is_new(&mut strand.activity, &text) && !text.is_empty() {
            self.screen.say(&strand.label, Tone::Plain, text);
        }
    }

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
        let Some(text) = wording::event(&event) else { return };
        match event.severity {
            Severity::Normal if event.reason == "Pulling" && uses_host_image(pod, event.container.as_deref()) => {}
            Severity::Normal => self.screen.say(label, Tone::Plain, text),
            Severity::Warning if self.is_killing() && !wording::is_of_cleaning_up(&event) => {}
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
        Self {
            label,
            restarts: 0,
            is_ready: false,
            waiting: String::new(),
            activity: String::new(),
            last_warning: String::new(),
            ended: None,
        }
    }
}

/// Also remembers `text`.
fn is_new(last: &mut String, text: &str) -> bool {
    *last != text && {
        text.clone_into(last);
        true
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
    containers(pod).any(|it| Some(it.name.as_str()) == container && has_host_image(it))
}

fn has_host_image(container: &Container) -> bool {
    container.image.as_deref().is_some_and(is_host_image)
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
