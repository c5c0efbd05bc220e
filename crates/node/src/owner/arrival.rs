//! How a pod comes to its owner: new, or to be taken up from an earlier process of the node.

use std::time::Duration;

use minke_lifecycle::{Ending, Input, Lifecycle};

use crate::actions::{self, Listed, Live};
use crate::admission::{Rejection, UNSUPPORTED_FIELD};
use crate::context::PodContext;
use crate::explanation::Kind;
use crate::{Finding, clock, record, volumes};

const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Arrival {
    /// If it has run here before.
    pub remains: Option<Listed>,
    /// No source has it any longer.
    pub is_orphan: bool,
    pub rejection: Option<Rejection>,
    pub warnings: Vec<Finding>,
}

impl Arrival {
    /// Nothing can be decided about a pod without knowing what runs of it, so this waits for the runtime to say.
    ///
    /// It also returns a rejection that has to wait.
    pub(super) async fn begin(mut self, context: &PodContext) -> (Lifecycle, Live, Option<Rejection>) {
        let (pod, settings) = (context.pod.clone(), context.node.config.lifecycle);
        context.timeline.note(if self.remains.is_some() { Kind::Resumed } else { Kind::Accepted });
        let (mut lifecycle, live) = match &self.remains {
            None => (Lifecycle::new(pod, settings, clock::now()), Live::default()),
            Some(listed) => loop {
                match actions::gather(context, listed).await {
                    Ok((mut remains, live)) => {
                        context.timeline.recover(&remains);
                        record::recall(context, &mut remains, self.is_orphan);
                        break (Lifecycle::resume(pod, &remains, settings, clock::now()), live);
                    }
                    Err(error) => context.warn(None, "FailedPodSandBoxStatus", error),
                }
                tokio::time::sleep(RETRY).await;
            },
        };
        if lifecycle.has_volumes() {
            volumes::adopt(context).await;
        }
        self.warnings.iter().for_each(|warning| context.warn(None, UNSUPPORTED_FIELD, warning.to_string()));
        // The kubelet has given a running container what this node could not, so it need not stop for that.
        let deferred = self.rejection.take_if(|it| it.reason == UNSUPPORTED_FIELD && live.has_runs());
        if let Some(Rejection { reason, detail }) = &deferred {
            context.warn(
                None,
                reason,
                format!("the pod runs on, but fails once it has to start a container: {detail}"),
            );
        }
        let rejection = self.rejection.map(Ending::from);
        for ending in rejection.into_iter().chain(self.is_orphan.then_some(Ending::Delete { grace: None })) {
            lifecycle.observe(Input::End(ending), clock::now());
        }
        (lifecycle, live, deferred)
    }
}
