//! A Deployment from 0 to 100 ready replicas.

use std::time::{Duration, Instant};

use minke_testbed::{Image, Kube, Registry};
use serde_json::{Value, json};

use super::figures::Sheet;
use super::launch::{launch_upstream, run_a_pod, upstream_commands};
use super::{Minke, Plan, millis, poll};
use crate::harness::{api, machine};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const PAUSE: Duration = Duration::from_secs(2);

pub(super) fn measure(plan: &Plan, sheet: &mut Sheet) {
    let count = plan.size(100);
    machine::prepare();
    let registry = Registry::start();
    let program = ["sh", "-c", "trap exit TERM; sleep inf & wait"];
    let image = registry.push("busybox:1", &Image::busybox().config("Cmd", program));
    let (minke, client) = Minke::ready();
    let name = format!("A Deployment from 0 to {count} ready replicas");
    let mut record =
        |stack, times: Vec<_>| times.into_iter().for_each(|it| sheet.record(&name, "ms", stack, millis(it)));
    record("solo", runs(&client, &image, count, plan.share(3)));
    drop(minke);
    let _upstream = launch_upstream(upstream_commands(&image));
    record("upstream", runs(api::client(), &image, count, plan.share(4)));
}

/// The image is pulled beforehand.
fn runs(client: &Kube, image: &str, replicas: usize, rounds: usize) -> Vec<Duration> {
    run_a_pod(client, image);
    let labels = json!({"app": "many"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    client.call("POST", DEPLOYMENTS, &json!({"metadata": {"name": "many"}, "spec": spec}));
    let scale = |to: usize| client.call("PATCH", &format!("{DEPLOYMENTS}/many"), &json!({"spec": {"replicas": to}}));
    let run = |_| {
        std::thread::sleep(PAUSE);
        let mut changes = client.connect().unwrap().watch(&format!("{DEPLOYMENTS}?watch=true&resourceVersion=0"));
        let began = Instant::now();
        scale(replicas);
        assert!(changes.any(|event: Value| event["object"]["status"]["readyReplicas"] == replicas));
        let time = began.elapsed();
        scale(0);
        poll(|| client.find("/api/v1/pods?labelSelector=app&limit=1")["items"] == json!([]));
        time
    };
    (0..rounds).map(run).collect()
}
