//! The memory and CPU time that a cluster's own processes take, as `/proc` has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::rig::{WORKLOAD, workload_program};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    /// Upstream's control plane.
    Api,
    /// The node, the runtime, and their shims, pause processes and keepers. `minke up` is all here.
    Node,
    Workload,
}

/// Their directories in `/proc`.
pub(super) fn processes(side: Side) -> Vec<PathBuf> {
    let own = env::current_exe().unwrap();
    let side_of = |process: &Path| {
        process.file_name()?.to_str()?.parse::<u32>().ok()?;
        let line = read(process.join("cmdline"));
        let program = line.split('\0').next()?;
        match Path::new(program).file_name()?.to_str()? {
            _ if program == WORKLOAD => Some(Side::Workload),
            name if name.ends_with("registry") || own.ends_with(name) => None,
            name if name == "etcd" || name.starts_with("kube-") => Some(Side::Api),
            _ => Some(Side::Node),
        }
    };
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|process| side_of(process) == Some(side)).collect()
}

/// In MiB.
pub(super) fn pss(side: Side) -> f64 {
    processes(side).iter().map(|process| pss_of(process)).sum()
}

pub(super) fn pss_of(process: &Path) -> f64 {
    sum_of(process.join("smaps_rollup"), "Pss:") / 1024.0
}

/// MemAvailable in MiB, with the free pages on each CPU's own list: it leaves those out, and they swing by tens of MiB.
pub(super) fn available() -> f64 {
    let on_lists = sum_of("/proc/zoneinfo", "count:") * rustix::param::page_size() as f64 / 1024.0;
    (sum_of("/proc/meminfo", "MemAvailable:") + on_lists) / 1024.0
}

/// The same, once the kernel has given back what an earlier machine held, or after 15 s.
pub(super) fn settled_available() -> f64 {
    let (began, mut last) = (Instant::now(), available());
    loop {
        thread::sleep(Duration::from_secs(1));
        let now = available();
        if (now - last).abs() < 1.0 || began.elapsed().as_secs() >= 15 {
            return now;
        }
        last = now;
    }
}

/// The node side's CPU time while `wait` runs, with that of the children which it reaps meanwhile.
pub(super) fn millicores(wait: impl FnOnce()) -> f64 {
    let (began, before) = (Instant::now(), cpu_seconds());
    wait();
    let seconds = began.elapsed().as_secs_f64();
    let taken = cpu_seconds().into_iter().map(|(pid, now)| (now - before.get(&pid).unwrap_or(&0.0)).max(0.0));
    taken.sum::<f64>() / seconds * 1e3
}

/// By process. `/proc` has its own time only in ticks, or without its threads that have ended, so its clock is read.
fn cpu_seconds() -> HashMap<String, f64> {
    let processes = processes(Side::Node);
    let pids = processes.iter().filter_map(|process| process.file_name());
    let clocks = Command::new(workload_program()).arg("clocks").args(pids).output().unwrap().stdout;
    let with_children = |line: &str| {
        let (pid, own) = line.split_once(' ')?;
        let stat = read(format!("/proc/{pid}/stat"));
        let ticks: f64 = stat.rsplit_once(") ")?.1.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum();
        Some((pid.to_owned(), own.parse::<f64>().ok()? + ticks / rustix::param::clock_ticks_per_second() as f64))
    };
    let seconds = HashMap::from_iter(String::from_utf8_lossy(&clocks).lines().filter_map(with_children));
    assert!(!seconds.is_empty(), "no daemon's CPU time could be read");
    seconds
}

/// Of the numbers that follow this word.
pub(super) fn sum_of(path: impl AsRef<Path>, word: &str) -> f64 {
    let number = |line: &str| line.trim_start().strip_prefix(word)?.split_whitespace().next()?.parse::<f64>().ok();
    read(path).lines().filter_map(number).sum()
}

/// Empty if its process has just ended.
fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}
