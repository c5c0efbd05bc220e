//! What an empty cluster takes while nobody uses it.

use std::{env, thread};

use super::figures::Sheet;
use super::usage::{self, Side};
use super::{Minke, Plan};
use crate::harness::machine;

pub(super) fn measure(plan: &Plan, sheet: &mut Sheet) {
    let time = plan.seconds(env::var("MINKE_TEST_IDLE_SECONDS").map_or(600, |text| text.parse().unwrap()));
    machine::prepare();
    let (mut minke, _) = Minke::ready();
    let counters = format!("/proc/{}/io", minke.daemon.pid());
    let written = || usage::sum_of(&counters, "write_bytes:") / 1024.0;
    // By then the node has sent the events of its start.
    thread::sleep(plan.seconds(20));
    let before = written();
    assert!(before > 0.0, "this filesystem does not count what is written to it");
    let cpu = usage::millicores(|| thread::sleep(time));
    let name = |what| format!("An empty cluster, idle for {} s: {what}", time.as_secs());
    sheet.record(&name("written to the disk"), "KiB", "solo", written() - before);
    sheet.record(&name("CPU"), "millicores", "solo", cpu);
    sheet.record(&name("memory"), "MiB", "solo", usage::pss(Side::Node));
}
