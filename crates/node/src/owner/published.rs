//! What the sink was last told, so that it hears only of changes.

use k8s_openapi::api::core::v1::PodStatus;
use minke_lifecycle::{Host, Lifecycle, Wait};
use minke_schema::QosClass;

use crate::context::PodContext;
use crate::pod::PodExt;

#[derive(Default)]
pub(super) struct Published {
    status: PodStatus,
    waits: Vec<Option<Wait>>,
}

impl Published {
    pub(super) fn update(&mut self, lifecycle: &Lifecycle, context: &PodContext) {
        let (node, pod) = (&context.node, &context.pod);
        let mut status = lifecycle.status(Host { ips: &[node.config.address], runtime: node.runtime.name() });
        // A pod's class never changes.
        status.qos_class = self.status.qos_class.clone().or_else(|| Some(QosClass::of(pod.spec()).as_str().into()));
        if status != self.status {
            node.sink.status(pod, &status);
            self.status = status;
        }
        for (index, (container, wait)) in lifecycle.waits().enumerate() {
            if index == self.waits.len() {
                self.waits.push(None);
            }
            if wait != self.waits[index] {
                node.sink.waiting(pod, container, wait.as_ref());
                self.waits[index] = wait;
            }
        }
    }
}
