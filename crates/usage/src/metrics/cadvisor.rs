//! `/metrics/cadvisor`: a row for each cgroup that matters, under cAdvisor's names and labels.

mod row;
mod series;

use std::path::Path;

use minke_cgroups::Cgroup;
use minke_meters::Filesystem;
use rustix::fs::{major, minor};

use self::row::Row;
use super::{Family, Labels, Text};
use crate::Usage;
use crate::machine::{self, MemoryInfo, Processors};
use crate::pod::{LivePod, PodViewExt};

/// Dashboards take a row without an image for a sum of others, and CRI does not tell a sandbox's.
const SANDBOX_IMAGE: &str = "sandbox";

pub(super) fn page(usage: &Usage) -> Text {
    let mut rows = node_rows(usage);
    LivePod::among(usage.pods.list()).iter().for_each(|pod| add_pod_rows(&mut rows, pod));
    let mut text = Text::default();
    series::write(&mut text, &rows);
    filesystems(&mut text, &usage.config.root_dir);
    hardware(&mut text);
    text
}

fn labels(id: &str, pod: Option<&LivePod>, [container, image, name]: [&str; 3]) -> Labels {
    let (namespace, pod) = pod.map(|pod| (pod.view.namespace(), pod.view.name())).unwrap_or_default();
    let names = [("name", name), ("namespace", namespace), ("pod", pod)];
    Labels::of(&[("container", container), ("id", id), ("image", image)]).and(&names)
}

/// The root, this process's cgroup, all pods, and each QoS class.
fn node_rows(usage: &Usage) -> Vec<Row> {
    let row = |cgroup: &Cgroup| Row::read(labels(cgroup.path(), None, [""; 3]), cgroup);
    let root = usage.root_cgroup().map(|root| Row {
        memory: usage.node_memory(),
        interfaces: machine::interfaces().unwrap_or_default(),
        started: machine::boot_time(),
        ..row(&root)
    });
    let pods = &usage.config.pods_cgroup;
    let mut cgroups = pods.children().unwrap_or_default();
    cgroups.retain(|child| ["burstable", "besteffort"].iter().any(|class| child.name().contains(class)));
    cgroups.insert(0, pods.clone());
    cgroups.extend(machine::own_cgroup(&usage.config.cgroups).filter(|own| !own.path().starts_with(pods.path())));
    root.into_iter().chain(cgroups.iter().map(row)).collect()
}

fn add_pod_rows(rows: &mut Vec<Row>, pod: &LivePod) {
    let row = |cgroup: &Cgroup, names, started| Row {
        processes: cgroup.processes().ok().map(|pids| pids.len()),
        started,
        ..Row::read(labels(cgroup.path(), Some(pod), names), cgroup)
    };
    rows.push(row(&pod.cgroup, [""; 3], pod.started()));
    // As in cAdvisor, a pod's traffic is its sandbox's.
    let id = pod.view.sandbox_id.as_deref().unwrap_or_default();
    let names = ["", SANDBOX_IMAGE, id];
    let sandbox = match &pod.sandbox_cgroup {
        Some(cgroup) => row(cgroup, names, None),
        None => Row::empty(labels(&format!("{}/{id}", pod.cgroup.path()), Some(pod), names)),
    };
    rows.push(Row { interfaces: pod.interfaces().unwrap_or_default(), ..sandbox });
    for (container, cgroup) in &pod.containers {
        let names = [container.name.as_str(), &container.image, &container.id];
        rows.extend(cgroup.as_ref().map(|cgroup| row(cgroup, names, container.started)));
    }
}

/// The machine's root filesystem and the node's, in the root's row.
fn filesystems(text: &mut Text, root_dir: &Path) {
    let mut all: Vec<_> = [Path::new("/"), root_dir].into_iter().flat_map(Filesystem::of).collect();
    all.dedup_by_key(|filesystem| filesystem.device);
    let mut column = |name, help, value: fn(&Filesystem) -> u64| {
        for filesystem in &all {
            let device = machine::device_name((major(filesystem.device), minor(filesystem.device)));
            let labels = labels("/", None, [""; 3]).and(&[("device", &device)]);
            text.sample(&Family::gauge(name, help), &labels, value(filesystem) as f64);
        }
    };
    column("container_fs_limit_bytes", "The filesystem's size.", |it| it.capacity);
    column("container_fs_usage_bytes", "How much of it is used.", |it| it.used);
    column("container_fs_inodes_total", "The filesystem's inodes.", |it| it.inodes);
    column("container_fs_inodes_free", "How many of them are free.", |it| it.free_inodes);
}

fn hardware(text: &mut Text) {
    let machine_id = machine::read("/etc/machine-id").unwrap_or_default();
    let labels = Labels::of(&[
        ("boot_id", &machine::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()),
        ("machine_id", &machine_id),
        ("system_uuid", machine::read("/sys/class/dmi/id/product_uuid").as_ref().unwrap_or(&machine_id)),
    ]);
    let mut gauge = |name, help, value: Option<f64>| text.sample(&Family::gauge(name, help), &labels, value);
    if let Some(Processors { threads, cores, sockets }) = Processors::read() {
        gauge("machine_cpu_cores", "Logical processors.", Some(threads as f64));
        gauge("machine_cpu_physical_cores", "Cores.", cores.map(|count| count as f64));
        gauge("machine_cpu_sockets", "Sockets.", sockets.map(|count| count as f64));
    }
    if let Some(MemoryInfo { total, swap_total, .. }) = MemoryInfo::read() {
        gauge("machine_memory_bytes", "The machine's memory.", Some(total as f64));
        gauge("machine_swap_bytes", "The machine's swap.", Some(swap_total as f64));
    }
}
