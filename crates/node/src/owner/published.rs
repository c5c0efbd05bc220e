//! What others have been told of a pod: the sink, which hears only of changes, and whoever holds its view.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use minke_lifecycle::{Host, Lifecycle, Marks, Outcome, ProbeKind, ProbeResult, Reason, Stage, Wait};
use minke_schema::QosClass;
use tokio::sync::watch;

use crate::actions::Live;
use crate::context::PodContext;
use crate::pod::PodExt;
use crate::{PodView, ProbeTally, Surroundings, record};

pub(crate) struct Published {
    view: watch::Sender<PodView>,
    has_told_the_sink: bool,
    /// As last recorded. None if that is out of date.
    recorded: Option<Marks>,
    /// Whether the last try to record failed, which is then told only once.
    cannot_record: bool,
    /// A pod's class never changes.
    class: QosClass,
}

impl Published {
    pub(super) fn new(context: &PodContext) -> Self {
        let view = watch::Sender::new(PodView {
            pod: context.pod.clone(),
            status: Arc::new(context.pod.status.clone().unwrap_or_default()),
            is_ending: false,
            is_released: false,
            sandbox_id: None,
            cgroup: context.cgroup.clone(),
            directory: context.paths.root.clone(),
            log_directory: context.paths.logs.clone(),
            probes: Arc::default(),
        });
        Self {
            view,
            has_told_the_sink: false,
            recorded: None,
            cannot_record: false,
            class: QosClass::of(context.pod.spec()),
        }
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<PodView> {
        self.view.subscribe()
    }

    pub(super) fn update(&mut self, lifecycle: &Lifecycle, context: &PodContext, live: &Live) {
        let (node, pod) = (&context.node, &context.pod);
        let is_new = |(index, (container, wait)): &(usize, (&str, Option<Wait>))| {
            context.timeline.waits(*index, container, wait.as_ref(), pod)
        };
        let new_waits = Vec::from_iter(lifecycle.waits().enumerate().filter(is_new));
        let mut status = lifecycle.status(Host {
            ips: &node.config.addresses(),
            runtime: node.runtime.name(),
            has_recursive_read_only: node.config.runtime_features.recursive_read_only,
        });
        status.qos_class.get_or_insert_with(|| self.class.as_str().into());
        let has_changed = !self.has_told_the_sink || status != *self.view.borrow().status;
        // The first status of a pod that was taken up is no change, whatever its object had.
        if has_changed && (self.has_told_the_sink || !context.timeline.is_resumed()) {
            context.timeline.status_changed(&self.view.borrow().status, &status);
        }
        let status = has_changed.then(|| Arc::new(status));
        // The view first: whoever reads the status may at once ask for the logs.
        self.view.send_if_modified(|view| {
            let sandbox_id = live.sandbox.as_ref().map(|sandbox| sandbox.id.clone());
            let is_ending = lifecycle.stage() != Stage::Active;
            let is_news = has_changed || view.is_ending != is_ending || view.sandbox_id != sandbox_id;
            (view.pod, view.is_ending, view.sandbox_id) = (pod.clone(), is_ending, sandbox_id);
            view.status = status.clone().unwrap_or_else(|| view.status.clone());
            let is_released = matches!(lifecycle.stage(), Stage::Finished | Stage::Removing | Stage::Gone);
            std::mem::replace(&mut view.is_released, is_released) != is_released || is_news
        });
        self.recorded.take_if(|_| has_changed);
        if node.config.surroundings == Surroundings::Cluster
            && !matches!(lifecycle.stage(), Stage::Removing | Stage::Gone)
        {
            // Its sandbox or its volumes would have made the directory. A failure shows when the record is written.
            if self.recorded.is_none() && lifecycle.waits().any(|(_, wait)| wait.is_some_and(is_held_up)) {
                let _ = context.paths.create();
            }
            self.keep_record(lifecycle.marks(), context);
        }
        if let Some(status) = status {
            node.sink.status(pod, &status);
            self.has_told_the_sink = true;
        }
        for (_, (container, wait)) in new_waits {
            node.sink.waiting(pod, container, wait.as_ref());
        }
    }

    fn keep_record(&mut self, marks: Marks, context: &PodContext) {
        if self.recorded.as_ref() == Some(&marks) {
            return;
        }
        let status = self.view.borrow().status.clone();
        match record::write(context, &status, &marks) {
            // Until it has a directory, a pod has nothing to lose.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) if self.cannot_record => {}
            Err(error) => {
                tracing::warn!("cannot keep the record of pod {}: {error}", context.pod.described());
                self.cannot_record = true;
            }
            Ok(()) => (self.recorded, self.cannot_record) = (Some(marks), false),
        }
    }

    /// It wakes nobody: tallies are only ever read on demand.
    pub(super) fn count_probe(&self, container: Arc<str>, kind: ProbeKind, outcome: &Outcome, took: Duration) {
        self.view.send_if_modified(|view| {
            let tallies = Arc::make_mut(&mut view.probes);
            let index = tallies.iter().position(|each| each.container == container && each.kind == kind);
            let index = index.unwrap_or_else(|| {
                tallies.push(ProbeTally {
                    container,
                    kind,
                    successful: 0,
                    failed: 0,
                    unknown: 0,
                    duration: Duration::ZERO,
                });
                tallies.len() - 1
            });
            let tally = &mut tallies[index];
            tally.duration += took;
            *match outcome {
                Outcome::Probed(ProbeResult::Failure(_)) => &mut tally.failed,
                Outcome::Probed(_) => &mut tally.successful,
                _ => &mut tally.unknown,
            } += 1;
            false
        });
    }
}

fn is_held_up(wait: Wait) -> bool {
    matches!(wait.reason, Reason::Sandbox(Some(_)) | Reason::Volumes(Some(_)))
}
