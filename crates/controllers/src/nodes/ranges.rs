//! Gives each Node that lacks one a `podCIDR`.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use ipnet::IpNet;
use minke_model::Json;
use serde_json::json;

use crate::framework::{Cluster, Controller, Event, Key, Next, Outcome, Queue, Write, together};

struct Ranges {
    cluster: Arc<Cluster>,
    queue: Queue,
    whole: IpNet,
}

pub(crate) async fn run(cluster: Arc<Cluster>, whole: IpNet) {
    let this = Arc::new(Ranges { cluster, queue: Queue::new("give Nodes their podCIDR"), whole });
    this.cluster.nodes.on_change(&this, |this, change| {
        if change.old.is_none() || change.new.is_none() {
            this.queue.add(&Key::all());
        }
    });
    this.queue.work(&*this, &[&this.cluster.nodes]).await;
}

#[async_trait]
impl Controller for Ranges {
    async fn sync(&self, _: &Key) -> Outcome {
        let Cluster { nodes, recorder, .. } = &*self.cluster;
        let all = Vec::from_iter(nodes.all().iter().map(|node| node.value()));
        let held =
            Vec::from_iter(all.iter().flat_map(|it| it["spec"]["podCIDRs"].texts()).filter_map(|it| it.parse().ok()));
        let (mut free, mut writes) = (free(self.whole, &held), Vec::<Write>::new());
        for node in all.iter().filter(|node| node["spec"]["podCIDR"].text().is_empty()) {
            let Some(range) = free.next().map(|range| range.to_string()) else {
                let message = format!("All of the pod range {} is taken by other nodes", self.whole);
                recorder.record(&nodes.resource, node, Event::warning("cidrAllocator", "CIDRNotAvailable", &message));
                continue;
            };
            writes.push(nodes.merge(node, "", json!({"spec": {"podCIDR": range, "podCIDRs": [range]}})).boxed());
        }
        together(writes).await.map(|()| Next::Rest)
    }
}

/// The /24s or /64s of `whole` that overlap nothing that is held. A smaller range is given whole.
fn free(whole: IpNet, held: &[IpNet]) -> impl Iterator<Item = IpNet> {
    let length = whole.prefix_len().max(if whole.addr().is_ipv4() { 24 } else { 64 });
    let is_free = move |range: &IpNet| !held.iter().any(|held| held.contains(range) || range.contains(held));
    // A Node may hold all of an IPv6 range, which has too many parts to go through.
    whole.subnets(length).into_iter().flatten().take(1 << 16).filter(is_free)
}

#[test]
fn free_ranges_overlap_none_that_is_held() {
    let first = |whole: &str, held: &[&str]| {
        let held = Vec::from_iter(held.iter().map(|range| range.parse().unwrap()));
        free(whole.parse().unwrap(), &held).next().map(|range| range.to_string()).unwrap_or_default()
    };
    assert_eq!(first("10.1.0.0/16", &["10.9.0.0/24"]), "10.1.0.0/24");
    assert_eq!(first("10.1.0.0/16", &["10.1.0.0/23", "10.1.2.128/25"]), "10.1.3.0/24");
    assert_eq!(first("10.1.0.0/26", &[]), "10.1.0.0/26");
    assert_eq!(first("10.1.0.0/24", &["10.1.0.0/24"]), "");
    assert_eq!(first("fd00::/16", &["fd00::/16"]), "");
}
