//! How a pod's cost grows as one node fills up to 1,000 pods.

use std::time::Duration;

use serde_json::json;

use super::figures::{Sheet, grouped, median};
use super::rig::Rig;
use super::usage::{self, Side};
use super::{Plan, crowd, pods};

const COUNTS: [usize; 4] = [0, 250, 500, 1000];
const PERIOD: Duration = Duration::from_millis(300);

pub(super) fn measure(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let spec = json!({"containers": [rig.workload(&[])]});
    let further = format!("A further pod on {}, create to Ready", rig.stack.name);
    let (mut running, mut empty) = (0, None);
    for count in COUNTS.map(|count| plan.size(count)) {
        let column = format!("{} pods", grouped(count as f64));
        let mut record = |name: &str, unit: &str, value| sheet.record(name, unit, &column, value);
        let names = pods::names("crowd", running..count);
        let filling = (count > 0).then(|| crowd::start_all(&names, &spec, running));
        running = count;
        std::thread::sleep(plan.seconds(2));

        let rounds = pods::series(plan.rounds, PERIOD, &spec, pods::is_ready);
        let [start, removal] = [0, 1].map(|part| median(rounds.iter().map(|round| round[part]).collect()));
        let (pss, available) = (usage::pss(Side::Node), usage::available());
        let [first_start, first_pss, first_available] = *empty.get_or_insert([start, pss, available]);
        record(&further, "ms", start);
        record("The same, over that of an empty node", "times", start / first_start);
        record("A further pod, delete to gone", "ms", removal);
        if let Some(filling) = filling {
            record("Filling the node, for each pod", "ms", filling / names.len() as f64);
            record("Memory for each pod, node side", "KiB", (pss - first_pss) * 1024.0 / count as f64);
            record("Fall in MemAvailable for each pod", "KiB", (first_available - available) * 1024.0 / count as f64);
        }
    }
}
