//! The one subscription to the runtime's events, which are passed on to the owner of their pod.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use minke_cri::{ContainerEventResponse, ContainerEventType, Events};
use tokio::time::{Instant, sleep, sleep_until};

use crate::context::NodeContext;
use crate::requests::POD_UID_LABEL;

/// Only a safety net, for a runtime that loses an event without saying so.
const RECHECK_PERIOD: Duration = Duration::from_secs(60);
const MIN_TIME_BETWEEN_SUBSCRIPTIONS: Duration = Duration::from_secs(1);

pub(crate) async fn run(node: Arc<NodeContext>) {
    tokio::join!(subscribe(&node), async {
        loop {
            sleep(RECHECK_PERIOD).await;
            recheck_all(&node);
        }
    });
}

async fn subscribe(node: &NodeContext) {
    let mut was_working = true;
    loop {
        let began = Instant::now();
        let subscription = node.ask(node.runtime.events()).await;
        // Pods do not wait for the subscription, so this finds whatever happened without one.
        recheck_all(node);
        let works = subscription.is_ok();
        match subscription {
            Ok(events) => follow(node, events).await,
            Err(error) if was_working => tracing::warn!("cannot follow the runtime's events, so polling it: {error}"),
            Err(_) => {}
        }
        was_working = works;
        sleep_until(began + MIN_TIME_BETWEEN_SUBSCRIPTIONS).await;
    }
}

async fn follow(node: &NodeContext, mut events: Events) {
    while let Some(Ok(event)) = events.next().await {
        // Owners learn of creations and starts from their own calls.
        if matches!(event.container_event_type(), ContainerEventType::Stopped | ContainerEventType::Deleted) {
            route(node, event);
        }
    }
}

fn route(node: &NodeContext, event: ContainerEventResponse) {
    let of_sandbox = event.pod_sandbox_status.iter().map(|sandbox| &sandbox.labels);
    let mut labels = of_sandbox.chain(event.containers_statuses.iter().map(|container| &container.labels));
    let roster = node.roster();
    if let Some(address) = labels.find_map(|labels| labels.get(POD_UID_LABEL)).and_then(|uid| roster.address(uid)) {
        address.tell(event);
    }
}

fn recheck_all(node: &NodeContext) {
    node.roster().addresses().for_each(|address| address.recheck());
}
