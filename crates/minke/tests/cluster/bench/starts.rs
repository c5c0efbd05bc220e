//! Single pods of four shapes, on a node that has no other.

use std::time::Duration;

use serde_json::json;

use super::Plan;
use super::figures::Sheet;
use super::pods::{has_succeeded, is_ready, series};
use super::rig::Rig;

/// How often the kubelet lists its containers.
const RELIST: Duration = Duration::from_secs(1);

pub(super) fn measure(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let idle = [rig.workload(&[])];
    let mut server = rig.busybox("main", &["sh", "-c", "trap exit TERM; httpd -f -p 8080 -h /etc & wait"]);
    server["readinessProbe"] = json!({"httpGet": {"port": 8080, "path": "/group"}});
    let job = json!({"containers": [rig.busybox("main", &["true"])], "restartPolicy": "Never"});
    let inits = Vec::from_iter((0..5).map(|number| rig.busybox(&format!("init-{number}"), &["true"])));

    let plain = series(plan.rounds, RELIST, &json!({"containers": idle}), is_ready);
    let jobs = series(plan.share(2), RELIST, &job, has_succeeded);
    let chains = series(plan.share(4), RELIST, &json!({"containers": idle, "initContainers": inits}), is_ready);
    let servers = series(plan.share(2), RELIST, &json!({"containers": [server]}), is_ready);
    for (name, rounds) in [
        ("Create to Ready", &plain),
        ("Create to Succeeded", &jobs),
        ("5 init containers, to Ready", &chains),
        ("A web server, to Ready by its probe", &servers),
    ] {
        rounds.iter().for_each(|[start, _]| sheet.headline(name, "ms", rig.stack.name, *start));
    }
    plain.iter().for_each(|[_, removal]| sheet.headline("Delete to gone", "ms", rig.stack.name, *removal));
    let worst = plain.iter().map(|[start, _]| *start).fold(0.0, f64::max);
    sheet.record("Create to Ready, the slowest", "ms", rig.stack.name, worst);
}
