//! How a pod comes to its owner: new, or to be taken up from an earlier process of the node.

use std::time::Duration;

use minke_lifecycle::{Ending, Input, Lifecycle};

use crate::actions::{self, Listed, Live};
use crate::admission::Rejection;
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
    pub(super) async fn begin(self, context: &PodContext) -> (Lifecycle, Live) {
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
        self.warnings.iter().for_each(|warning| context.warn(None, "UnsupportedField", warning.to_string()));
        let rejection = self.rejection.map(|Rejection { reason, detail }| Ending::Reject {
            reason,
            message: format!("Pod was rejected: {detail}"),
        });
        for ending in rejection.into_iter().chain(self.is_orphan.then_some(Ending::Delete { grace: None })) {
            lifecycle.observe(Input::End(ending), clock::now());
        }
        (lifecycle, live)
    }
}
