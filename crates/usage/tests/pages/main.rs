//! The pages, for pods whose usage is known.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod metrics;
mod stage;
mod summary;

use std::sync::Arc;

use minke_cgroups::Limits;
use minke_testbed::{isolated, shell, wait_until};
use minke_usage::Usage;
use serde_json::json;

use crate::stage::{Stage, fill};

const MIB: u64 = 1 << 20;

/// Runs a test beside the pod `web`. Its app holds 8 MiB of its 64, and spins in a network of its own.
fn with_pod(test: impl AsyncFnOnce(Arc<Stage>, Arc<Usage>)) {
    isolated(|| {
        let (stage, usage) = Stage::new();
        let [side, app, debug] = ["side", "app", "debug"].map(|name| json!([{"name": name}]));
        stage.add_pod("web", json!({"initContainers": side, "containers": app, "ephemeralContainers": debug}));
        let cgroup = usage.config.cgroups.cgroup("/kubepods/burstable/podweb/cri-web-app.scope").unwrap();
        shell("ip netns add web && ip link add veth0 type veth peer name eth0 netns web");
        stage.run_in("web", "app", "head -c 8M /dev/zero >/dev/shm/held");
        stage.run_in("web", "app", "(nsenter --net=/run/netns/web sh -c 'touch /run/up; while :; do :; done' &)");
        wait_until("the app to be up and counted", || {
            std::fs::exists("/run/up").unwrap()
                && cgroup.processes().unwrap().len() == 1
                && cgroup.memory().unwrap().working_set >= 8 * MIB
        });
        cgroup.apply(&Limits { memory: Some(64 << 20), cpu_quota: Some(10_000), ..Limits::default() }).unwrap();
        fill("layers/web-app/file", 1);
        fill("logs/ns_web_web/app/0.log", 2);
        fill("pods/web/volumes/kubernetes.io~empty-dir/disk/file", 4);
        fill("images/busybox", 3);
        let in_memory = "/run/disk/pods/web/volumes/kubernetes.io~empty-dir/memory";
        shell(&format!(
            "mkdir {in_memory}; mount -t tmpfs -o size=2m none {in_memory}; head -c 1M /dev/zero >{in_memory}/a"
        ));
        tokio::runtime::Runtime::new().unwrap().block_on(test(stage, usage));
    });
}
