//! A Deployment from 0 to 100 ready replicas.

use std::time::{Duration, Instant};

use minke_testbed::{Image, Kube, Registry};
use serde_json::{Value, json};

use super::launch::{launch_upstream, run_a_pod, upstream_commands};
use super::{Minke, percentile, poll};
use crate::harness::{api, machine};

const REPLICAS: usize = 100;
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const PAUSE: Duration = Duration::from_secs(2);

pub(super) fn measure() {
    machine::prepare();
    let registry = Registry::start();
    let program = ["sh", "-c", "trap exit TERM; sleep inf & wait"];
    let image = registry.push("busybox:1", &Image::busybox().config("Cmd", program));
    let (minke, client) = Minke::ready();
    let mut own = runs(&client, &image, 5);
    drop(minke);
    let _upstream = launch_upstream(upstream_commands(&image));
    let mut upstream = runs(api::client(), &image, 3);

    let [own, upstream] = [&mut own, &mut upstream].map(|times| [50, 0, 100].map(|percent| percentile(times, percent)));
    let text = |[median, least, most]: [f64; 3]| format!("{median:.0} ms ({least:.0} to {most:.0})");
    let ratio = upstream[0] / own[0];
    println!("{REPLICAS} ready replicas: minke {}, upstream {}, {ratio:.1} times that", text(own), text(upstream));
}

/// The image is pulled beforehand.
fn runs(client: &Kube, image: &str, count: usize) -> Vec<Duration> {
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
        scale(REPLICAS);
        assert!(changes.any(|event: Value| event["object"]["status"]["readyReplicas"] == REPLICAS));
        let time = began.elapsed();
        scale(0);
        poll(|| client.find("/api/v1/pods?labelSelector=app&limit=1")["items"] == json!([]));
        time
    };
    (0..count).map(run).collect()
}
