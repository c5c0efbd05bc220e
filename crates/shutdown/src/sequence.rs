//! One shutdown. Dropping it spares the pods whose turn has not come.

use std::time::Duration;

use tokio::time::timeout;

use crate::{Delay, Node, Plan};

/// How long a node that has just started may take to learn of its pods. Without them the order would be wrong.
const ROLL_CALL: Duration = Duration::from_secs(2);
/// How long the next stage waits for the statuses of the last, since it may stop the API server.
const INTERLUDE: Duration = Duration::from_secs(1);
/// How long the machine waits after the last stage, for the pods that had to be killed and for the statuses.
pub(crate) const AFTERMATH: Duration = Duration::from_secs(10);

/// The node must have been told that it is shutting down. `delay` is dropped as soon as the machine may go on.
pub async fn shut_down(plan: Plan, node: &impl Node, delay: Option<Delay>) {
    let are_all_known = timeout(ROLL_CALL, node.all_pods_are_known()).await.is_ok();
    stop_in_stages(&plan, node).await;
    conclude(node).await;
    drop(delay);
    if !are_all_known {
        node.all_pods_are_known().await;
        stop_in_stages(&plan, node).await;
    }
}

async fn stop_in_stages(plan: &Plan, node: &impl Node) {
    for (index, stage) in plan.stages().iter().enumerate() {
        let mut pods = node.pods();
        pods.retain(|pod| plan.stage_of(pod.priority) == index);
        if pods.is_empty() {
            continue;
        }
        tracing::info!("stopping the {} pods of priority {} within {:.1?}", pods.len(), stage.priority, stage.period);
        pods.iter().for_each(|pod| node.stop(&pod.uid, stage.period));
        let over = async {
            for pod in &pods {
                node.stopped(&pod.uid).await;
            }
            let _ = timeout(INTERLUDE, node.reported()).await;
        };
        // Pods that are left are being killed, which need not hold up the next.
        let _ = timeout(stage.period, over).await;
    }
}

async fn conclude(node: &impl Node) {
    let over = async {
        for pod in node.pods() {
            node.stopped(&pod.uid).await;
        }
        node.reported().await;
    };
    let left = timeout(AFTERMATH, over).await.map_err(|_| node.pods().len());
    match left {
        Ok(()) => tracing::info!("all pods have stopped, and the shutdown may go on"),
        Err(0) => node.warn("The shutdown goes on, although the API server has not taken every final status".into()),
        Err(left) => node.warn(format!("The shutdown goes on, although {left} of the pods have not stopped")),
    }
}
