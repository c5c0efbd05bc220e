//! The memory and CPU time that a cluster's own processes take, as `/proc` has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::rig::WORKLOAD;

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
    let read_all = || processes(Side::Node).into_iter().map(|process| (process.clone(), CpuTime::of(&process)));
    let (began, before) = (Instant::now(), HashMap::<_, _>::from_iter(read_all()));
    wait();
    let seconds = began.elapsed().as_secs_f64();
    let taken = read_all().map(|(process, now)| now.since(before.get(&process).unwrap_or(&CpuTime::default())));
    taken.sum::<f64>() / seconds * 1e3
}

/// In seconds.
#[derive(Default)]
struct CpuTime {
    /// To the nanosecond, but without the threads that have ended.
    threads: f64,
    /// With them, but as two counts of whole ticks.
    whole: f64,
    children: f64,
}

impl CpuTime {
    fn of(process: &Path) -> Self {
        let threads = fs::read_dir(process.join("task")).into_iter().flatten().flatten();
        let nanoseconds =
            threads.filter_map(|it| read(it.path().join("schedstat")).split(' ').next()?.parse::<u64>().ok());
        let stat = read(process.join("stat"));
        let fields = || stat.rsplit(") ").next().unwrap_or_default().split(' ');
        let pair = |first| fields().skip(first).take(2).flat_map(str::parse::<f64>).sum::<f64>() * tick();
        Self { threads: nanoseconds.sum::<u64>() as f64 / 1e9, whole: pair(11), children: pair(13) }
    }

    /// Each way of counting gives a lower bound, and the first is exact unless a thread has ended.
    fn since(&self, earlier: &Self) -> f64 {
        let own = (self.threads - earlier.threads).max(self.whole - earlier.whole - 2.0 * tick());
        own.max(0.0) + (self.children - earlier.children).max(0.0)
    }
}

fn tick() -> f64 {
    1.0 / rustix::param::clock_ticks_per_second() as f64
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
