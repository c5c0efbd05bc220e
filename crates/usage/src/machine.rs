//! What /proc and /sys say of the machine, and of this process.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use minke_cgroups::{Cgroup, Hierarchies, Version};
use minke_meters::Interface;

/// In bytes.
#[derive(Clone, Copy)]
pub(crate) struct MemoryInfo {
    pub total: u64,
    pub swap_total: u64,
    pub swap_free: u64,
}

impl MemoryInfo {
    pub(crate) fn read() -> Option<Self> {
        let text = read("/proc/meminfo")?;
        let bytes = |key| Some(field(&text, key)? * 1024);
        Some(Self { total: bytes("MemTotal:")?, swap_total: bytes("SwapTotal:")?, swap_free: bytes("SwapFree:")? })
    }
}

/// Process ids. Each thread takes one.
#[derive(Clone, Copy, Debug)]
pub struct Pids {
    pub limit: u64,
    pub used: u64,
}

impl Pids {
    /// The machine's. It blocks.
    pub fn read() -> Option<Self> {
        let limit = |path| read(path)?.parse::<u64>().ok();
        // 0.10 0.20 0.30 <running>/<all> <last id>
        let used = read("/proc/loadavg")?.split([' ', '/']).nth(4)?.parse().ok()?;
        Some(Self { limit: limit("/proc/sys/kernel/pid_max")?.min(limit("/proc/sys/kernel/threads-max")?), used })
    }
}

/// Counts of those that are online. Not every architecture tells the last two.
pub(crate) struct Processors {
    pub threads: usize,
    pub cores: Option<usize>,
    pub sockets: Option<usize>,
}

impl Processors {
    pub(crate) fn read() -> Option<Self> {
        let stat = read("/proc/stat")?;
        let names = stat.lines().filter_map(|line| line.split(' ').next());
        let online: Vec<_> = names.filter(|name| name.starts_with("cpu") && *name != "cpu").collect();
        let distinct = |file| {
            let values = online.iter().map(|cpu| read(&format!("/sys/devices/system/cpu/{cpu}/topology/{file}")));
            values.collect::<Option<BTreeSet<_>>>().map(|values| values.len())
        };
        let (cores, sockets) = (distinct("thread_siblings_list"), distinct("physical_package_id"));
        Some(Self { threads: online.len(), cores, sockets })
    }
}

pub(crate) struct OwnProcess {
    pub cpu_time: Duration,
    pub started: Timestamp,
    pub virtual_bytes: u64,
    pub resident_bytes: u64,
    pub open_files: usize,
}

impl OwnProcess {
    pub(crate) fn read() -> Option<Self> {
        let stat = read("/proc/self/stat")?;
        // Numbered as in proc(5). The second field is a name, which may hold anything.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let number = |place: usize| fields.get(place - 3)?.parse::<u64>().ok();
        let time = |place| Some(Duration::from_secs(number(place)?) / rustix::param::clock_ticks_per_second() as u32);
        Some(Self {
            cpu_time: time(14)? + time(15)?,
            started: boot_time()?.checked_add(time(22)?).ok()?,
            virtual_bytes: number(23)?,
            resident_bytes: number(24)? * rustix::param::page_size() as u64,
            open_files: fs::read_dir("/proc/self/fd").ok()?.count(),
        })
    }
}

pub(crate) fn boot_time() -> Option<Timestamp> {
    Timestamp::from_second(field(&read("/proc/stat")?, "btime")?.try_into().ok()?).ok()
}

pub(crate) fn interfaces() -> Option<Vec<Interface>> {
    Interface::all_of(rustix::process::getpid().as_raw_pid()).ok()
}

/// This process's cgroup, unless that is the root, which measures everything.
pub(crate) fn own_cgroup(cgroups: &Hierarchies) -> Option<Cgroup> {
    let wanted = if cgroups.version() == Version::V1 { "memory" } else { "" };
    let memberships = read("/proc/self/cgroup")?;
    let mut rows = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, path) = rows.find(|(controllers, _)| controllers.split(',').any(|controller| controller == wanted))?;
    cgroups.cgroup(path).ok().filter(|cgroup| cgroup.path() != "/")
}

/// As in `/dev/sda`, or the numbers if it is no block device.
pub(crate) fn device_name((major, minor): (u32, u32)) -> String {
    let link = fs::read_link(format!("/sys/dev/block/{major}:{minor}")).unwrap_or_default();
    link.file_name().map_or_else(|| format!("{major}:{minor}"), |name| format!("/dev/{}", name.display()))
}

/// A small file, without the space around its text.
pub(crate) fn read(path: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

/// The number after `key`, at the start of a line.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}
