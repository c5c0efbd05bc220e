//! `/metrics`: the node's own process and work.

use minke_cgroups::Version;
use minke_cri::{Container, ContainerState};
use minke_node::{PodView, VolumeUsage, is_static};
use rustix::process::{Resource, getrlimit};

use super::text::seconds;
use super::{Family, Labels, Text};
use crate::Usage;
use crate::machine::OwnProcess;
use crate::pod::{PodViewExt, running_containers};

pub(super) const START_TIME: Family = Family::gauge("process_start_time_seconds", "In seconds since 1970.");

pub(super) fn page(usage: &Usage, containers: Option<&[Container]>, volumes: &[VolumeUsage]) -> Text {
    let mut text = Text::default();
    identity(&mut text, usage);
    pods(&mut text, usage, &usage.pods.list());
    let family = Family::gauge("kubelet_running_containers", "Containers that the runtime has, by state.");
    for (name, state) in [
        ("created", ContainerState::Created),
        ("running", ContainerState::Running),
        ("exited", ContainerState::Exited),
        ("unknown", ContainerState::Unknown),
    ] {
        let count = containers.map(|all| all.iter().filter(|container| container.state() == state).count() as f64);
        text.sample(&family, &Labels::of(&[("container_state", name)]), count);
    }
    super::volumes::write(&mut text, volumes);
    usage.tallies.write(&mut text);
    if let Some(own) = OwnProcess::read() {
        process(&mut text, &own);
    }
    text
}

fn identity(text: &mut Text, usage: &Usage) {
    let version = &usage.config.version;
    let mut numbers = version.trim_start_matches('v').split('.');
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let build = Labels::of(&[
        ("compiler", "rustc"),
        ("git_version", version),
        ("major", numbers.next().unwrap_or_default()),
        ("minor", numbers.next().unwrap_or_default()),
        ("platform", &format!("linux/{architecture}")),
    ]);
    text.sample(&Family::gauge("kubernetes_build_info", "Always 1; the labels tell the version."), &build, 1.0);
    let name = Labels::of(&[("node", &usage.config.node_name)]);
    text.sample(&Family::gauge("kubelet_node_name", "Always 1; the label tells the name."), &name, 1.0);
    let cgroups = if usage.config.cgroups.version() == Version::V1 { 1.0 } else { 2.0 };
    text.sample(&Family::gauge("kubelet_cgroup_version", "The machine's version of cgroups."), Labels::NONE, cgroups);
}

fn pods(text: &mut Text, usage: &Usage, pods: &[PodView]) {
    let running = pods.iter().filter(|pod| pod.sandbox_id.is_some()).count() as f64;
    text.sample(&Family::gauge("kubelet_running_pods", "Pods that have a sandbox."), Labels::NONE, running);
    let family = Family::gauge("kubelet_active_pods", "Pods that have not finished.");
    for (label, wanted) in [("", false), ("true", true)] {
        let active = pods.iter().filter(|pod| !pod.has_finished() && is_static(&pod.pod) == wanted);
        text.sample(&family, &Labels::of(&[("static", label)]), active.count() as f64);
    }
    let family = Family::gauge("kubelet_container_log_filesystem_used_bytes", "The size of a container's logs.");
    for pod in pods {
        let names = [("namespace", pod.namespace()), ("pod", pod.name()), ("uid", pod.uid())];
        for container in running_containers(pod) {
            let bytes = usage.logs(pod, &container.name).map(|logs| logs.bytes as f64);
            text.sample(&family, &Labels::of(&[("container", &container.name)]).and(&names), bytes);
        }
    }
}

fn process(text: &mut Text, own: &OwnProcess) {
    let file_limit = getrlimit(Resource::Nofile).current.map(|limit| limit as f64);
    for (family, value) in [
        (Family::counter("process_cpu_seconds_total", "CPU time used."), Some(own.cpu_time.as_secs_f64())),
        (Family::gauge("process_max_fds", "The limit on open files."), file_limit),
        (Family::gauge("process_open_fds", "Open files."), Some(own.open_files as f64)),
        (Family::gauge("process_resident_memory_bytes", "Resident memory."), Some(own.resident_bytes as f64)),
        (Family::gauge("process_virtual_memory_bytes", "Address space."), Some(own.virtual_bytes as f64)),
        (START_TIME, Some(seconds(own.started))),
    ] {
        text.sample(&family, Labels::NONE, value);
    }
}
