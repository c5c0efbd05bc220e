//! What a graceful shutdown asks of the node, from the parts that have it.

use std::time::Duration;

use minke_cluster::Member;
use minke_node::{Node, PodView, Pods, Severity, priority};
use minke_shutdown::{Node as _, Plan, Pod, shut_down};

/// The reason of the Node's events.
const REASON: &str = "Shutdown";

pub(super) struct Stoppable<'a> {
    pub node: &'a Node,
    pub member: &'a Member,
}

impl Stoppable<'_> {
    /// All that a shutdown of the machine would have done.
    pub(super) async fn go_down(&self, plan: Plan) {
        self.set_shutting_down(true);
        shut_down(plan, self, None).await;
    }
}

impl minke_shutdown::Node for Stoppable<'_> {
    fn set_shutting_down(&self, is_shutting_down: bool) {
        self.node.set_shutting_down(is_shutting_down);
        let what = if is_shutting_down { "event" } else { "cancellation" };
        self.member.record(Severity::Normal, REASON, format!("Shutdown manager detected shutdown {what}"));
    }

    async fn all_pods_are_known(&self) {
        self.member.all_pods_are_known().await;
    }

    fn pods(&self) -> Vec<Pod> {
        let named = |view: PodView| Some(Pod { uid: view.pod.metadata.uid.clone()?, priority: priority(&view.pod) });
        self.node.list().into_iter().filter(|view| !view.is_released).filter_map(named).collect()
    }

    fn stop(&self, uid: &str, period: Duration) {
        self.node.stop_for_shutdown(uid, period);
    }

    async fn stopped(&self, uid: &str) {
        if let Some(mut view) = self.node.watch(uid) {
            let _ = view.wait_for(|view| view.is_released).await;
        }
    }

    async fn reported(&self) {
        self.member.shutdown_is_reported(self.node).await;
    }

    fn warn(&self, message: String) {
        self.member.record(Severity::Warning, REASON, message);
    }
}
