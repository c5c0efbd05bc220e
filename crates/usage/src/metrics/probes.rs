//! `/metrics/probes`.

use minke_node::{PodView, ProbeKind, ProbeTally};

use super::node::START_TIME;
use super::text::seconds;
use super::{Family, Histogram, Labels, Text};
use crate::machine::OwnProcess;
use crate::pod::{PodViewExt, precedence};

const TRIES: Family = Family::counter("prober_probe_total", "Tries of a probe, by result.");
/// A tally has only a sum and a count, which are a histogram of one bucket.
const DURATION: Family = Family::histogram("prober_probe_duration_seconds", &[], "How long a probe's tries took.");

pub(super) fn page(mut pods: Vec<PodView>) -> Text {
    let mut text = Text::default();
    pods.sort_by(|a, b| precedence(a).cmp(&precedence(b)));
    for (pod, probe) in pods.iter().flat_map(|pod| pod.probes.iter().map(move |probe| (pod, probe))) {
        let labels = labels(pod, probe).and(&[("pod_uid", pod.uid())]);
        for (result, count) in [("successful", probe.successful), ("failed", probe.failed), ("unknown", probe.unknown)]
        {
            text.sample(&TRIES, &labels.and(&[("result", result)]), (count > 0).then_some(count as f64));
        }
    }
    // Durations have no label that tells two pods of one name apart.
    pods.dedup_by(|a, b| (a.namespace(), a.name()) == (b.namespace(), b.name()));
    for (pod, probe) in pods.iter().flat_map(|pod| pod.probes.iter().map(move |probe| (pod, probe))) {
        let (count, sum) = (probe.successful + probe.failed + probe.unknown, probe.duration.as_secs_f64());
        let labels = labels(pod, probe);
        text.histogram(&DURATION, &labels, &Histogram { buckets: Vec::new(), count, sum });
    }
    text.sample(&START_TIME, Labels::NONE, OwnProcess::read().map(|process| seconds(process.started)));
    text
}

fn labels(pod: &PodView, probe: &ProbeTally) -> Labels {
    let kind = match probe.kind {
        ProbeKind::Startup => "Startup",
        ProbeKind::Liveness => "Liveness",
        ProbeKind::Readiness => "Readiness",
    };
    let names = [("container", &*probe.container), ("namespace", pod.namespace()), ("pod", pod.name())];
    Labels::of(&names).and(&[("probe_type", kind)])
}
