//! What is asked of the node. No wait needs a time limit of its own.

use std::time::Duration;

pub struct Pod {
    pub uid: String,
    pub priority: i32,
}

pub trait Node {
    /// While it is, the node is not ready and admits no pod. It is called only for a change.
    fn set_shutting_down(&self, is_shutting_down: bool);

    /// Waits until a node that has just started has taken up all its pods.
    fn all_pods_are_known(&self) -> impl Future<Output = ()>;

    /// Those that have yet to stop, or to give back their network and volumes.
    fn pods(&self) -> Vec<Pod>;

    /// Begins to stop a pod for good, within `period` or its own grace period. A second call can only hasten that.
    fn stop(&self, uid: &str, period: Duration);

    /// Waits until the pod is no longer one of [`pods`](Self::pods).
    fn stopped(&self, uid: &str) -> impl Future<Output = ()>;

    /// Waits until the cluster knows of the shutdown, and has the final status of each pod that has one.
    fn reported(&self) -> impl Future<Output = ()>;

    /// Tells the administrator.
    fn warn(&self, message: String);
}
