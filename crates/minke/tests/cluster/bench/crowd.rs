//! An empty node and a full one: with pods that are idle, and with pods that are probed every second.

use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

use super::figures::Sheet;
use super::rig::{Rig, WORKLOAD};
use super::usage::{self, Side};
use super::{Plan, pods};

/// The kubelet's default limit.
const PODS: usize = 110;
/// It grows by a byte for each probe that reaches its container.
const TALLY: &str = "/run/tally";

pub(super) fn idle(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let (stack, count) = (rig.stack.name, plan.size(PODS));
    thread::sleep(plan.seconds(5));
    let (empty, available) = (usage::pss(Side::Node), usage::available());
    let with_api = empty + usage::pss(Side::Api);

    let names = pods::names("idle", 0..count);
    let time = start_all(&names, &json!({"containers": [rig.workload(&[])]}), 0);
    sheet.headline(&format!("{count} pods at once, to Ready"), "ms", stack, time);
    thread::sleep(plan.seconds(10));
    let cpu = usage::millicores(|| thread::sleep(plan.seconds(20)));
    let (full, taken) = (usage::pss(Side::Node), available - usage::available());
    sheet.headline(&format!("{count} pods at once, to gone"), "ms", stack, pods::remove(&names));
    assert_eq!(usage::processes(Side::Workload).len(), 0, "pods were gone before their programs");

    sheet.headline("Memory with the API, no pods", "MiB", stack, with_api);
    sheet.headline("Memory, node side, no pods", "MiB", stack, empty);
    sheet.headline(&format!("Memory, node side, {count} pods"), "MiB", stack, full);
    sheet.headline("Fall in MemAvailable for an empty cluster", "MiB", stack, rig.available_before - available);
    sheet.headline(&format!("Fall in MemAvailable for {count} pods"), "MiB", stack, taken);
    sheet.headline(&format!("Idle CPU, node side, {count} pods"), "millicores", stack, cpu);
}

pub(super) fn probed(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let (stack, count) = (rig.stack.name, plan.size(PODS));
    fs::write(TALLY, "").unwrap();
    let tally = || fs::metadata(TALLY).unwrap().len();
    let mut names = Vec::new();
    for (kind, mut container, mut probe) in [
        ("HTTP", rig.workload(&["serve", "/tally"]), json!({"httpGet": {"port": 8080}})),
        ("exec", rig.workload(&[]), json!({"exec": {"command": [WORKLOAD, "count", "/tally"]}})),
    ] {
        // A node that falls behind is to show it in its rate, and not by failing its pods.
        (probe["periodSeconds"], probe["timeoutSeconds"]) = (1.into(), 30.into());
        container["readinessProbe"] = probe;
        container["volumeMounts"] = json!([{"name": "tally", "mountPath": "/tally"}]);
        let spec = json!({"containers": [container], "volumes": [{"name": "tally", "hostPath": {"path": TALLY}}]});
        if !names.is_empty() {
            pods::remove(&names);
        }
        names = pods::names(&kind.to_lowercase(), 0..count);
        pods::start(&names, &spec, pods::is_ready);
        thread::sleep(plan.seconds(3));

        let (began, before) = (Instant::now(), tally());
        let cpu = usage::millicores(|| thread::sleep(plan.seconds(10)));
        let rate = (tally() - before) as f64 / began.elapsed().as_secs_f64();
        assert!(rate > 0.0, "no {kind} probe reached its container");
        sheet.headline(&format!("CPU, {count} pods with one-second {kind} probes"), "millicores", stack, cpu);
        sheet.record(&format!("The {kind} probes that were made"), "a second", stack, rate);
        sheet.record(&format!("CPU for each {kind} probe"), "ms", stack, cpu / rate);
    }
}

/// Idle pods, beside so many that run already. In milliseconds.
pub(super) fn start_all(names: &[String], spec: &Value, running: usize) -> f64 {
    let time = pods::start(names, spec, pods::is_ready);
    assert_eq!(usage::processes(Side::Workload).len(), running + names.len(), "pods were Ready with no program");
    time
}
