//! The files of both versions, written out, since a machine has only one of them.

use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::Hierarchies;

const V1: &[(&str, &str)] = &[
    ("cpuacct.usage", "3500000000\n"),
    ("cpuacct.stat", "user 200\nsystem 150\n"),
    ("cpu.stat", "nr_periods 40\nnr_throttled 7\nthrottled_time 250000000\n"),
    ("cpu.shares", "1024\n"),
    ("cpu.cfs_quota_us", "-1\n"),
    ("cpu.cfs_period_us", "50000\n"),
    (
        "memory.stat",
        "cache 1\nrss 1\ntotal_cache 500\ntotal_rss_huge 1\ntotal_rss 300\ntotal_mapped_file 20\ntotal_swap 8\n\
         total_pgfault 90\ntotal_pgmajfault 9\ntotal_inactive_file 400\n",
    ),
    ("memory.usage_in_bytes", "1000\n"),
    ("memory.limit_in_bytes", "4096\n"),
    ("memory.memsw.limit_in_bytes", "12288\n"),
    ("memory.max_usage_in_bytes", "2000\n"),
    ("memory.failcnt", "3\n"),
    ("blkio.throttle.io_serviced_recursive", "8:0 Read 1\n8:0 Write 2\n8:0 Total 3\n7:1 Read 0\nTotal 3\n"),
    ("blkio.throttle.io_service_bytes_recursive", "8:0 Read 512\n8:0 Write 4096\n8:0 Sync 9\nTotal 4608\n"),
];

const V2: &[(&str, &str)] = &[
    (
        "cpu.stat",
        "usage_usec 3500000\nuser_usec 2000000\nsystem_usec 1500000\nnr_periods 40\nnr_throttled 7\n\
         throttled_usec 250000\n",
    ),
    ("memory.stat", "anon_thp 1\nanon 300\nfile_mapped 20\nfile 500\ninactive_file 400\npgfault 90\npgmajfault 9\n"),
    ("cpu.weight", "100\n"),
    ("cpu.max", "max 50000\n"),
    ("memory.current", "1000\n"),
    ("memory.max", "4096\n"),
    ("memory.swap.current", "8\n"),
    ("memory.swap.max", "8192\n"),
    ("memory.peak", "2000\n"),
    ("memory.events", "low 0\nhigh 0\nmax 3\noom 1\n"),
    ("io.stat", "7:1 \n8:0 rbytes=512 wbytes=4096 rios=1 wios=2 dbytes=0 dios=0\n"),
    ("cpu.pressure", "some avg10=1.50 avg60=0.25 avg300=0.00 total=2000\n"),
];

fn written(version: Version, files: &[(&str, &str)]) -> (TempDir, Cgroup) {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let root = Hierarchies::at(directory.path(), version).cgroup("/").unwrap();
    (directory, root)
}

#[test]
fn both_versions_read_alike() {
    let millis = Duration::from_millis;
    for (_directory, cgroup) in [written(Version::V1, V1), written(Version::V2, V2)] {
        assert_eq!(cgroup.cpu_time().unwrap(), millis(3500));
        assert_eq!(cgroup.cpu_modes().unwrap(), CpuModes { user: millis(2000), system: millis(1500) });
        let throttling = Throttling { periods: 40, throttled_periods: 7, throttled: millis(250) };
        assert_eq!(cgroup.throttling().unwrap(), throttling);
        assert_eq!(cgroup.cpu_limits().unwrap(), CpuLimits { shares: 1024, quota: None, period: 50_000 });
        let memory = Memory {
            usage: 1000,
            working_set: 600,
            rss: 300,
            cache: 500,
            mapped_files: 20,
            swap: Some(8),
            page_faults: 90,
            major_page_faults: 9,
            limit: Some(4096),
        };
        assert_eq!(cgroup.memory().unwrap(), memory);
        assert_eq!(memory.available(), Some(3496));
        assert_eq!(cgroup.swap_limit().unwrap(), Some(8192));
        assert_eq!((cgroup.memory_peak().unwrap(), cgroup.memory_limit_hits().unwrap()), (2000, 3));
        let io = DeviceIo { reads: 1, writes: 2, read_bytes: 512, written_bytes: 4096 };
        assert_eq!(cgroup.block_io().unwrap(), [((8, 0), io)].into());
    }
}

#[test]
fn the_true_root_of_v2_has_only_its_breakdown() {
    let (_directory, root) = written(Version::V2, &V2[..2]);
    let memory = root.memory().unwrap();
    assert_eq!((memory.usage, memory.working_set, memory.swap, memory.limit), (800, 400, None, None));
}

#[test]
fn stalls_are_read_with_or_without_the_full_line() {
    let (_directory, cgroup) = written(Version::V2, V2);
    let some = Stall { total: Duration::from_millis(2), percentages: [1.5, 0.25, 0.0] };
    assert_eq!(cgroup.stalls("cpu").unwrap(), Stalls { some, full: None });
    assert!(cgroup.stalls("io").is_err());
}
