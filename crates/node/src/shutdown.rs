//! The node's part in the machine's shutdown: it admits no pod, and stops those that it is told to.

use std::time::Duration;

use minke_lifecycle::Ending;
use minke_model::pod::{REJECTED_IN_SHUTDOWN, shows_cut_short};
use tokio::sync::watch;

use crate::admission::{Rejection, reject};
use crate::pod::PodExt;
use crate::{Node, PodView};

impl Node {
    /// A node that is started in a shutdown must be told so before it is given any pod.
    pub fn set_shutting_down(&self, is_shutting_down: bool) {
        self.context.roster().shutting_down.send_replace(is_shutting_down);
    }

    pub fn shutting_down(&self) -> watch::Receiver<bool> {
        self.context.roster().shutting_down.subscribe()
    }

    /// Stops a pod for good. `max_grace` caps its own grace period.
    pub fn stop_for_shutdown(&self, uid: &str, max_grace: Duration) {
        if let Some(address) = self.context.roster().address(uid) {
            address.impose(Ending::Shutdown { max_grace });
        }
    }
}

pub(crate) fn check(is_shutting_down: bool) -> Result<(), Rejection> {
    if is_shutting_down {
        reject(REJECTED_IN_SHUTDOWN, "Pod was rejected as the node is shutting down.")
    } else {
        Ok(())
    }
}

/// Whether a shutdown has rejected the pod, or has ended it where its restart policy would have it go on.
pub fn is_cut_short_by_shutdown(view: &PodView) -> bool {
    let [reason, phase, policy] = [&view.status.reason, &view.status.phase, &view.pod.spec().restart_policy];
    shows_cut_short([reason, phase, policy].map(|text| text.as_deref().unwrap_or_default()))
}
