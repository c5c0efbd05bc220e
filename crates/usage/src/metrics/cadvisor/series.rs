//! Which series each figure of a row becomes.

use minke_cgroups::DeviceIo;
use minke_meters::Interface;

use super::row::Row;
use crate::metrics::text::seconds;
use crate::metrics::{Family, Text};

/// A name, its help, and how to get the value. As is the custom, a name that ends in `_total` is a counter's.
type Series<Of, Value> = (&'static str, &'static str, fn(&Of) -> Value);

#[rustfmt::skip]
const USAGE: &[Series<Row, Option<f64>>] = &[
    ("container_cpu_user_seconds_total", "CPU time in programs.", |it| Some(it.cpu_modes?.user.as_secs_f64())),
    ("container_cpu_system_seconds_total", "CPU time in the kernel.", |it| Some(it.cpu_modes?.system.as_secs_f64())),
    ("container_cpu_cfs_periods_total", "Periods with work to do.", |it| Some(it.throttling?.periods as f64)),
    ("container_cpu_cfs_throttled_periods_total", "Periods cut short by the quota.",
        |it| Some(it.throttling?.throttled_periods as f64)),
    ("container_cpu_cfs_throttled_seconds_total", "Time held back by the quota.",
        |it| Some(it.throttling?.throttled.as_secs_f64())),
    ("container_memory_usage_bytes", "All memory charged.", |it| Some(it.memory?.usage as f64)),
    ("container_memory_working_set_bytes", "Memory not readily reclaimed.", |it| Some(it.memory?.working_set as f64)),
    ("container_memory_rss", "Anonymous memory, in bytes.", |it| Some(it.memory?.rss as f64)),
    ("container_memory_cache", "Page cache, in bytes.", |it| Some(it.memory?.cache as f64)),
    ("container_memory_mapped_file", "Mapped files, in bytes.", |it| Some(it.memory?.mapped_files as f64)),
    ("container_memory_swap", "Swap in use, in bytes.", |it| Some(it.memory?.swap? as f64)),
    ("container_memory_max_usage_bytes", "The highest usage so far.", |it| Some(it.memory_peak? as f64)),
    (LIMIT_HITS, "Times that usage reached the limit.", |it| Some(it.memory_limit_hits? as f64)),
    ("container_oom_events_total", "Processes killed for want of memory.", |it| Some(it.oom_kills? as f64)),
    ("container_processes", "Processes.", |it| Some(it.processes? as f64)),
    ("container_threads", "Threads.", |it| Some(it.threads? as f64)),
    ("container_threads_max", "The limit on threads, or 0.", |it| Some(it.thread_limit? as f64)),
    ("container_last_seen", "When this was read, in seconds since 1970.", |it| it.cpu.map(|_| seconds(it.time))),
    ("container_pressure_cpu_waiting_seconds_total", SOME_WAITED, |it| Some(it.stalls[0]?.some.total.as_secs_f64())),
    ("container_pressure_cpu_stalled_seconds_total", ALL_WAITED, |it| Some(it.stalls[0]?.full?.total.as_secs_f64())),
    ("container_pressure_memory_waiting_seconds_total", SOME_WAITED, |it| Some(it.stalls[1]?.some.total.as_secs_f64())),
    ("container_pressure_memory_stalled_seconds_total", ALL_WAITED, |it| Some(it.stalls[1]?.full?.total.as_secs_f64())),
    ("container_pressure_io_waiting_seconds_total", SOME_WAITED, |it| Some(it.stalls[2]?.some.total.as_secs_f64())),
    ("container_pressure_io_stalled_seconds_total", ALL_WAITED, |it| Some(it.stalls[2]?.full?.total.as_secs_f64())),
];

/// These have no timestamp.
#[rustfmt::skip]
const SETTINGS: &[Series<Row, Option<f64>>] = &[
    ("container_spec_cpu_shares", "The weight among siblings.", |it| Some(it.cpu_limits?.shares as f64)),
    ("container_spec_cpu_period", "The quota's period, in microseconds.", |it| Some(it.cpu_limits?.period as f64)),
    ("container_spec_cpu_quota", "Microseconds of CPU in each period.", |it| Some(it.cpu_limits?.quota? as f64)),
    ("container_spec_memory_limit_bytes", "The limit on memory, or 0.", |it| Some(it.memory?.limit.unwrap_or(0) as f64)),
    ("container_start_time_seconds", "When it started, in seconds since 1970.", |it| it.started.map(seconds)),
];

const IO: &[Series<DeviceIo, u64>] = &[
    ("container_fs_reads_total", "Reads of a device.", |io| io.reads),
    ("container_fs_writes_total", "Writes to a device.", |io| io.writes),
    ("container_fs_reads_bytes_total", "Bytes read from a device.", |io| io.read_bytes),
    ("container_fs_writes_bytes_total", "Bytes written to a device.", |io| io.written_bytes),
];

const TRAFFIC: &[Series<Interface, u64>] = &[
    ("container_network_receive_bytes_total", "Bytes received.", |it| it.received.bytes),
    ("container_network_receive_packets_total", "Packets received.", |it| it.received.packets),
    ("container_network_receive_errors_total", "Errors in receiving.", |it| it.received.errors),
    ("container_network_receive_packets_dropped_total", "Packets dropped on arrival.", |it| it.received.dropped),
    ("container_network_transmit_bytes_total", "Bytes sent.", |it| it.sent.bytes),
    ("container_network_transmit_packets_total", "Packets sent.", |it| it.sent.packets),
    ("container_network_transmit_errors_total", "Errors in sending.", |it| it.sent.errors),
    ("container_network_transmit_packets_dropped_total", "Packets dropped before sending.", |it| it.sent.dropped),
];

/// A counter despite its name.
const LIMIT_HITS: &str = "container_memory_failcnt";
const SOME_WAITED: &str = "Time in which some process waited for the resource.";
const ALL_WAITED: &str = "Time in which all processes waited for the resource.";
const CPU: Family = Family::counter("container_cpu_usage_seconds_total", "CPU time used.");
const FAULTS: Family = Family::counter("container_memory_failures_total", "Page faults.");

pub(super) fn write(text: &mut Text, rows: &[Row]) {
    let mut sample = |family: &Family, row: &Row, more: &[(&str, &str)], value: Option<f64>| {
        text.sample_at(family, &row.labels.and(more), value, Some(row.time));
    };
    rows.iter().for_each(|row| sample(&CPU, row, &[("cpu", "total")], row.cpu.map(|time| time.as_secs_f64())));
    for (row, memory) in rows.iter().filter_map(|row| Some((row, row.memory?))) {
        for (kind, count) in [("pgfault", memory.page_faults), ("pgmajfault", memory.major_page_faults)] {
            sample(&FAULTS, row, &[("failure_type", kind), ("scope", "container")], Some(count as f64));
        }
    }
    for &(name, help, value) in USAGE {
        rows.iter().for_each(|row| sample(&family(name, help), row, &[], value(row)));
    }
    for &(name, help, value) in IO {
        for (row, (device, io)) in rows.iter().flat_map(|row| row.io.iter().map(move |io| (row, io))) {
            sample(&family(name, help), row, &[("device", device)], Some(value(io) as f64));
        }
    }
    for &(name, help, value) in TRAFFIC {
        for (row, interface) in rows.iter().flat_map(|row| row.interfaces.iter().map(move |each| (row, each))) {
            sample(&family(name, help), row, &[("interface", &interface.name)], Some(value(interface) as f64));
        }
    }
    for &(name, help, value) in SETTINGS {
        rows.iter().for_each(|row| text.sample(&family(name, help), &row.labels, value(row)));
    }
}

fn family(name: &'static str, help: &'static str) -> Family {
    if name.ends_with("_total") || name == LIMIT_HITS { Family::counter(name, help) } else { Family::gauge(name, help) }
}
