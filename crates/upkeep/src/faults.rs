//! Tells when one of the node's `disks` takes no writes, and when its wall `clock` has been set.
//!
//! Nothing is removed for either. Pods run on, and whatever fails meanwhile is tried again as after any failure.

mod clock;
mod disks;

use std::sync::Arc;

use minke_node::Pressure;

use self::disks::Place;
use crate::context::{Context, RuntimePaths};
use crate::pressure::Lookout;

pub(crate) async fn watch(context: Arc<Context>) {
    // One of its own: a write to a full disk can block for long, just when eviction needs its readings.
    let lookout = Lookout::post();
    let (mut boot_time, mut told) = (clock::boot_time(), Vec::new());
    loop {
        let places = places(&context, context.runtime_paths().await);
        let findings = lookout.read(move || disks::examine(places)).await.unwrap_or_default();
        for finding in findings.iter().filter(|finding| !told.contains(*finding)) {
            context.warn(finding.reason, format!("{}: {}", finding.fault, finding.path.display()));
        }
        context.change_pressure(|before| Pressure { disk_fault: findings.first().map(|it| it.fault), ..before });
        told = findings;

        let before = std::mem::replace(&mut boot_time, clock::boot_time());
        if let Some(message) = clock::describe_step(before, boot_time) {
            context.warn("ClockStepped", message);
        }
        tokio::time::sleep(context.config.faults_period).await;
    }
}

fn places(context: &Context, runtime: Option<RuntimePaths>) -> Vec<Place> {
    let own = [("pods' files", context.usage.config.root_dir.clone()), ("logs", context.config.pod_log_dir.clone())];
    let of_runtime = runtime.into_iter().flat_map(|it| [("images", it.images), ("writable layers", it.containers)]);
    let place = |is_own| move |(contents, path)| Place { contents, path, is_own };
    own.into_iter().map(place(true)).chain(of_runtime.map(place(false))).collect()
}
