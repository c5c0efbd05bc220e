//! `/metrics/resource`, which metrics-server reads for `kubectl top` and for autoscaling.

use std::time::Duration;

use jiff::Timestamp;
use minke_cgroups::{Cgroup, Memory};

use super::text::seconds;
use super::{Family, Labels, Text};
use crate::Usage;
use crate::pod::{LivePod, PodViewExt};

const CPU: &str = "CPU time used, in seconds.";
const MEMORY: &str = "Memory that cannot readily be reclaimed, in bytes.";
const SWAP: &str = "Swap in use, in bytes.";
const OF_NODE: [&str; 3] = ["node_cpu_usage_seconds_total", "node_memory_working_set_bytes", "node_swap_usage_bytes"];
const OF_POD: [&str; 3] = ["pod_cpu_usage_seconds_total", "pod_memory_working_set_bytes", "pod_swap_usage_bytes"];
const OF_CONTAINER: [&str; 3] =
    ["container_cpu_usage_seconds_total", "container_memory_working_set_bytes", "container_swap_usage_bytes"];
const START: Family = Family::gauge("container_start_time_seconds", "When it started, in seconds since 1970.");
const SWAP_LIMIT: Family = Family::gauge("container_swap_limit_bytes", "The most swap that it may use, in bytes.");
const FAILED: Family = Family::gauge("resource_scrape_error", "1 if the node's own usage could not be read.");

struct Row {
    labels: Labels,
    /// Right when the CPU time was read, since the reader divides by the difference of two.
    time: Option<Timestamp>,
    cpu: Duration,
    memory: Memory,
    started: Option<Timestamp>,
    swap_limit: Option<u64>,
}

impl Row {
    /// Both figures or neither: metrics-server discards a pod in which a container has only one.
    fn read(labels: Labels, cgroup: &Cgroup, memory: Option<Memory>) -> Option<Self> {
        let (memory, cpu) = (memory?, cgroup.cpu_time().ok()?);
        Some(Self { labels, time: Some(Timestamp::now()), cpu, memory, started: None, swap_limit: None })
    }
}

pub(super) fn page(usage: &Usage) -> Text {
    let mut live = LivePod::among(usage.pods.list());
    // No label here tells two pods of one name apart.
    live.dedup_by(|a, b| (a.view.namespace(), a.view.name()) == (b.view.namespace(), b.view.name()));
    let (mut pods, mut containers) = (Vec::new(), Vec::new());
    for pod in &live {
        let names = [("namespace", pod.view.namespace()), ("pod", pod.view.name())];
        pods.extend(Row::read(Labels::of(&names), &pod.cgroup, pod.cgroup.memory().ok()));
        containers.extend(pod.containers.iter().filter_map(|(container, cgroup)| {
            let (labels, cgroup) = (Labels::of(&[("container", &container.name)]).and(&names), cgroup.as_ref()?);
            let row = Row::read(labels, cgroup, cgroup.memory().ok())?;
            Some(Row { started: container.started, swap_limit: cgroup.swap_limit().ok().flatten(), ..row })
        }));
    }
    let node = usage.root_cgroup().and_then(|root| Row::read(Labels::default(), &root, usage.node_memory()));

    let mut text = Text::default();
    for ([cpu, memory, swap], rows) in [(OF_NODE, node.as_slice()), (OF_POD, &pods), (OF_CONTAINER, &containers)] {
        let mut column = |family, value: fn(&Row) -> Option<f64>| {
            rows.iter().for_each(|row| text.sample_at(&family, &row.labels, value(row), row.time));
        };
        column(Family::counter(cpu, CPU), |row| Some(row.cpu.as_secs_f64()));
        column(Family::gauge(memory, MEMORY), |row| Some(row.memory.working_set as f64));
        column(Family::gauge(swap, SWAP), |row| Some(row.memory.swap? as f64));
        column(SWAP_LIMIT, |row| Some(row.swap_limit? as f64));
    }
    containers.iter().for_each(|row| text.sample(&START, &row.labels, row.started.map(seconds)));
    text.sample(&FAILED, Labels::NONE, f64::from(node.is_none()));
    text
}
