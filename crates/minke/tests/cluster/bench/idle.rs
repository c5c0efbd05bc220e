//! What an empty cluster takes while nobody uses it.

use std::time::Duration;
use std::{env, fs, thread};

use super::Minke;
use crate::harness::machine;

/// By then the node has sent the events of its start.
const SETTLING: Duration = Duration::from_secs(20);

pub(super) fn measure() {
    let seconds = env::var("MINKE_TEST_IDLE_SECONDS").map_or(600, |text| text.parse().unwrap());
    machine::prepare();
    let (mut minke, _) = Minke::ready();
    let pid = minke.daemon.pid();
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let field = |file, name: &str| -> f64 {
        read(file).split_whitespace().skip_while(|word| *word != name).nth(1).unwrap().parse().unwrap()
    };
    let ticks = || {
        let stat = read("stat");
        let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    let counters = || [field("io", "write_bytes:"), ticks()];
    thread::sleep(SETTLING);
    let before = counters();
    assert!(before[0] > 0.0, "this filesystem does not count what is written to it");
    thread::sleep(Duration::from_secs(seconds));
    let after = counters();
    let [bytes, ticks] = [0, 1].map(|index| (after[index] - before[index]) / seconds as f64);
    println!(
        "idle for {seconds} s: {:.0} KiB written an hour, {:.2} millicores, {:.1} MiB PSS of which {:.1} MiB is anonymous",
        bytes * 3600.0 / 1024.0,
        ticks * 1000.0 / rustix::param::clock_ticks_per_second() as f64,
        field("smaps_rollup", "Pss:") / 1024.0,
        field("smaps_rollup", "Pss_Anon:") / 1024.0,
    );
}
