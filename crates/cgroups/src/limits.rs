//! Sets CPU, memory and process limits, and counts the kills that the memory limit caused.

use std::collections::BTreeMap;
use std::path::Path;

use rustix::io::Errno;

use crate::cgroup::{controller_of, is_plain_name};
use crate::error::if_present;
use crate::{Cgroup, Error, Result, Version, file};

const MIN_SHARES: u64 = 2;
const MAX_SHARES: u64 = 1 << 18;
const MAX_WEIGHT: u64 = 10_000;

/// Limits in OCI's terms on either version: `None` or zero leaves a setting as it is, and a negative value lifts it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Relative to siblings; 1024 is the kernel's default.
    pub cpu_shares: Option<u64>,
    /// On v2, it takes the place of the weight that the shares would give.
    pub cpu_weight: Option<u64>,
    /// Microseconds of CPU time in each period.
    pub cpu_quota: Option<i64>,
    /// Microseconds.
    pub cpu_period: Option<u64>,
    /// Bytes.
    pub memory: Option<i64>,
    /// Bytes of both together: the same value as `memory` allows no swap.
    pub memory_and_swap: Option<i64>,
    pub pids: Option<i64>,
    /// A list such as `0-3,6`, as is the next.
    pub cpuset_cpus: Option<String>,
    pub cpuset_mems: Option<String>,
    /// Bytes, by page size as in `2MB`. Here zero is a limit.
    pub hugepages: BTreeMap<String, u64>,
    /// Values for v2 control files, by name. Written last, so they win.
    pub unified: BTreeMap<String, String>,
}

impl Limits {
    /// For v1, within the kernel's bounds.
    pub fn shares(&self) -> Option<u64> {
        given(self.cpu_shares).map(|shares| shares.clamp(MIN_SHARES, MAX_SHARES))
    }

    /// For v2.
    pub fn weight(&self) -> Option<u64> {
        given(self.cpu_weight).or_else(|| self.shares().map(weight))
    }

    /// With a weight in proportion to the shares, as the kubelet gives to pods. Runtimes give containers a curve's.
    pub fn weighed_in_proportion(&self) -> Self {
        let in_proportion = |shares| 1 + (shares - MIN_SHARES) * (MAX_WEIGHT - 1) / (MAX_SHARES - MIN_SHARES);
        Self { cpu_weight: self.shares().map(in_proportion), ..self.clone() }
    }
}

impl Cgroup {
    /// Sets or changes limits. A limit that cannot be applied is an error.
    pub fn apply(&self, limits: &Limits) -> Result<()> {
        let version = self.hierarchies.version();
        check_unified(&limits.unified, version)?;
        let (memory, total) = (given(limits.memory), given(limits.memory_and_swap));
        if let Some(total @ 1..) = total
            && !memory.is_some_and(|memory| (1..=total).contains(&memory))
        {
            return Err(Error::invalid("limit on memory and swap", total, "it needs a memory limit no larger than it"));
        }
        let (quota, period) = (given(limits.cpu_quota), given(limits.cpu_period));
        match version {
            Version::V1 => {
                self.set("cpu.shares", limits.shares())?;
                set_pair(|| self.set("cpu.cfs_period_us", period), || self.set("cpu.cfs_quota_us", v1(quota)))?;
                set_pair(
                    || self.set("memory.limit_in_bytes", v1(memory)),
                    || self.set_swap("memory.memsw.limit_in_bytes", v1(total)),
                )?;
            }
            Version::V2 => {
                self.set("cpu.weight", limits.weight())?;
                self.set_bandwidth(quota, period)?;
                self.set("memory.max", memory.map(or_max))?;
                let swap = total.map(|total| if total < 0 { total } else { total - memory.unwrap_or(0) });
                self.set_swap("memory.swap.max", swap.map(or_max))?;
            }
        }
        self.set("pids.max", given(limits.pids).map(or_max))?;
        self.set("cpuset.mems", given(limits.cpuset_mems.clone()))?;
        self.set("cpuset.cpus", given(limits.cpuset_cpus.clone()))?;
        for (size, bytes) in &limits.hugepages {
            if !size.chars().all(|c| c.is_ascii_alphanumeric()) {
                return Err(Error::invalid("huge page size", size, "it must be written as in 2MB"));
            }
            let file = if version == Version::V1 { "limit_in_bytes" } else { "max" };
            self.set(&format!("hugetlb.{size}.{file}"), Some(bytes))?;
        }
        limits.unified.iter().try_for_each(|(name, value)| self.set(name, Some(value)))
    }

    /// Whether the kernel counts this cgroup's swap apart from its memory, as only v2 can.
    pub fn can_limit_swap(&self) -> bool {
        self.control_file("memory.swap.max").is_ok_and(|path| path.exists())
    }

    /// How many of this cgroup's processes the OOM killer has ended. Without a memory controller, none are counted.
    pub fn oom_kills(&self) -> Result<u64> {
        let name = match self.hierarchies.version() {
            Version::V1 => "memory.oom_control",
            Version::V2 => "memory.events",
        };
        match self.with_control_file(name, |path| file::read_counter(path, "oom_kill")) {
            Err(Error::NoController { .. }) => Ok(0),
            result => result,
        }
    }

    fn set(&self, name: &str, value: Option<impl ToString>) -> Result<()> {
        let Some(value) = value else { return Ok(()) };
        self.with_control_file(name, |path| file::write_each(path, value.to_string().lines()))
    }

    fn set_bandwidth(&self, quota: Option<i64>, period: Option<u64>) -> Result<()> {
        let Some(period) = period else { return self.set("cpu.max", quota.map(or_max)) };
        let quota = match quota {
            Some(quota) => or_max(quota),
            None => self.with_control_file("cpu.max", file::read)?.chars().take_while(|&c| c != ' ').collect(),
        };
        self.set("cpu.max", Some(format!("{quota} {period}")))
    }

    fn set_swap(&self, name: &str, value: Option<impl ToString>) -> Result<()> {
        let value = value.map(|value| value.to_string());
        let is_lifted = matches!(value.as_deref(), Some("-1" | "max"));
        match self.set(name, value) {
            Err(error) if error.is_absent() && self.control_file(name)?.with_file_name("memory.stat").exists() => {
                if is_lifted || !machine_has_swap()? {
                    Ok(())
                } else {
                    Err(Error::NoSwapAccounting)
                }
            }
            result => result,
        }
    }

    /// Tells a file that is absent for want of its controller from other failures.
    fn with_control_file<T>(&self, name: &str, access: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let path = self.control_file(name)?;
        let controller = controller_of(name);
        access(&path).map_err(|error| {
            let lacks_it = |list: String| !list.split_whitespace().chain(["cgroup"]).any(|own| own == controller);
            if error.is_absent() && file::read(&path.with_file_name("cgroup.controllers")).is_ok_and(lacks_it) {
                return self.no_controller(controller);
            }
            error
        })
    }
}

/// v1 checks each of two related settings against the other's current value, so one order of writing may fail.
fn set_pair(first: impl Fn() -> Result<()>, second: impl Fn() -> Result<()>) -> Result<()> {
    match first() {
        Err(error) if error.errno() == Some(Errno::INVAL) => second().and_then(|()| first()),
        result => result.and_then(|()| second()),
    }
}

fn check_unified(unified: &BTreeMap<String, String>, version: Version) -> Result<()> {
    for name in unified.keys() {
        let reason = match name.as_str() {
            _ if version == Version::V1 => "it needs cgroup v2, and this machine has v1",
            "cgroup.procs" | "cgroup.threads" | "cgroup.kill" => "it is not a limit",
            name if !is_plain_name(name) || !name.contains('.') => "it must name a control file, such as memory.high",
            _ => continue,
        };
        return Err(Error::invalid("cgroup setting", name, reason));
    }
    Ok(())
}

fn given<T: Default + PartialEq>(value: Option<T>) -> Option<T> {
    value.filter(|value| *value != T::default())
}

fn v1(limit: Option<i64>) -> Option<i64> {
    limit.map(|limit| limit.max(-1))
}

fn or_max(limit: i64) -> String {
    if limit < 0 { "max".to_owned() } else { limit.to_string() }
}

/// The curve that runc and crun use: it maps the least, the default and the most shares to the same of weights.
fn weight(shares: u64) -> u64 {
    let log = (shares as f64).log2();
    10f64.powf((log - 1.0) * (log + 126.0) / 612.0).ceil() as u64
}

fn machine_has_swap() -> Result<bool> {
    // The first line is a heading. A kernel built without swap has no such file.
    Ok(if_present(file::read(Path::new("/proc/swaps")))?.is_some_and(|swaps| swaps.lines().count() > 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_become_the_weights_that_other_runtimes_give() {
        let cases = [(MIN_SHARES, 1), (3, 2), (102, 17), (512, 59), (1024, 100), (2048, 174), (MAX_SHARES, 10_000)];
        assert_eq!(cases.map(|(shares, _)| (shares, weight(shares))), cases);
    }

    #[test]
    fn a_pod_gets_the_weight_that_the_kubelet_gives() {
        let weight = |shares| Limits { cpu_shares: Some(shares), ..Limits::default() }.weighed_in_proportion().weight();
        assert_eq!([1, 102, 1024, 2048, u64::MAX].map(weight), [1, 4, 39, 79, 10_000].map(Some));
    }
}
