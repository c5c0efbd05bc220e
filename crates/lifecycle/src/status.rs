//! The pod's status, derived from the same state that the decisions come from.

mod conditions;
mod containers;

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{HostIP, PodIP, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub(crate) use self::conditions::Transitions;
pub use self::conditions::{TRANSIENT_CONDITIONS, is_own_condition};
use crate::Lifecycle;
use crate::container::Container;
use crate::container::spec::Role;
use crate::pod::Verdict;

/// What a status says about the node.
#[derive(Clone, Copy, Debug)]
pub struct Host<'a> {
    /// The node's addresses, the primary one first.
    pub ips: &'a [IpAddr],
    /// The scheme of container ids, as in `minke://<id>`.
    pub runtime: &'a str,
    /// Whether the runtime can make a mount read-only with all that is mounted below it.
    pub has_recursive_read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl Lifecycle {
    /// The status as of the last [`decide`](Self::decide). It is equal to the one before unless something changed.
    ///
    /// The QoS class, resource claims and conditions written by others are carried over from the pod's object.
    pub fn status(&self, host: Host) -> PodStatus {
        let derived = self.derive_status(host);
        let Some(settled) = self.settled.as_deref().cloned() else { return derived };
        if containers::shows_any_running(&settled) {
            // A controller wrote it, over containers that had yet to be stopped.
            return PodStatus { reason: settled.reason, message: settled.message, ..derived };
        }
        let conditions = Some(self.settled_conditions(&settled));
        PodStatus { observed_generation: derived.observed_generation, conditions, ..settled }
    }

    fn derive_status(&self, host: Host) -> PodStatus {
        let given = self.pod.status.as_ref();
        let verdict = self.verdict.as_ref().filter(|_| self.stage.is_final());
        let (reason, message) = verdict.map(Verdict::describe).unzip();
        let on_host_network = self.pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
        let pod_ips = if on_host_network { host.ips } else { &self.sandbox.ips };
        PodStatus {
            phase: Some(format!("{:?}", self.phase())),
            reason: reason.map(str::to_owned),
            message: message.map(str::to_owned),
            observed_generation: self.pod.metadata.generation,
            conditions: Some(self.conditions(verdict)),
            init_container_statuses: self.container_statuses(Role::precedes_apps, host),
            container_statuses: self.container_statuses(|role| role == Role::App, host),
            ephemeral_container_statuses: self.container_statuses(|role| role == Role::Ephemeral, host),
            start_time: Some(Time(self.start_time)),
            host_ip: host.ips.first().map(IpAddr::to_string),
            host_ips: list(host.ips.iter().map(|ip| HostIP { ip: ip.to_string() })),
            pod_ip: pod_ips.first().map(IpAddr::to_string),
            pod_ips: list(pod_ips.iter().map(|ip| PodIP { ip: ip.to_string() })),
            qos_class: given.and_then(|status| status.qos_class.clone()),
            resource_claim_statuses: given.and_then(|status| status.resource_claim_statuses.clone()),
            extended_resource_claim_status: given.and_then(|status| status.extended_resource_claim_status.clone()),
            ..PodStatus::default()
        }
    }

    fn phase(&self) -> Phase {
        if let Some(settled) = &self.settled {
            if settled.phase.as_deref() == Some("Succeeded") { Phase::Succeeded } else { Phase::Failed }
        } else if !self.stage.is_final() {
            // Unlike the condition `Initialized`, the phase goes back while the pod initializes in a new sandbox.
            let is_initializing =
                self.containers.iter().any(|each| each.spec.role.precedes_apps() && !each.cleared_the_way);
            if self.apps().all(containers::has_run) && !is_initializing { Phase::Running } else { Phase::Pending }
        } else if self.apps().all(Container::has_succeeded) && !self.verdict.iter().any(Verdict::fails_the_pod) {
            Phase::Succeeded
        } else {
            Phase::Failed
        }
    }

    /// The init containers and sidecars that the apps wait for. Once an app has run there are none, in any sandbox.
    fn uninitialized(&self) -> impl Iterator<Item = &Container> {
        let initialized_before = self.apps().any(containers::has_run);
        self.containers
            .iter()
            .filter(move |each| each.spec.role.precedes_apps() && !each.cleared_the_way && !initialized_before)
    }
}

/// The API leaves out a list that is empty.
fn list<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}
