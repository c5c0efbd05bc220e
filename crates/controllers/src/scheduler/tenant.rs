//! A pod, as far as the scheduler cares: what it holds on a node, and what it asks of one.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use minke_model::{Json, time};
use minke_schema::{Resources, pod_requests};
use serde_json::Value;

use super::affinity::Term;
use super::node::Amounts;
use super::spread::Constraint;
use crate::framework::{Object, Rank};
use crate::{pods, storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Bound,
    /// Its binding is on its way.
    Assumed,
    /// Others are making way for it, or its volumes are being made. It holds the room only against pods of no higher priority.
    Nominated,
}

pub(super) struct Tenant {
    pub object: Arc<Object>,
    pub node: Box<str>,
    pub hold: Hold,
    pub priority: i64,
    /// In seconds. One that has yet to start is the youngest.
    pub started: i64,
    pub requests: Amounts,
    pub ports: Vec<HostPort>,
    pub claims: Vec<String>,
    /// Its required anti-affinity, which binds later pods too.
    pub repels: Vec<Term>,
    pub is_preempted: bool,
}

impl Tenant {
    /// On no node yet.
    pub(super) fn new(object: &Arc<Object>, pod: &Value) -> Self {
        let ports = pods::lasting_containers(pod).flat_map(|container| container["ports"].items());
        let mut ports = Vec::from_iter(ports.filter_map(HostPort::of));
        ports.sort();
        Self {
            object: object.clone(),
            node: Box::default(),
            hold: Hold::Nominated,
            priority: pod["spec"]["priority"].as_i64().unwrap_or(0),
            started: time::read(&pod["status"]["startTime"]).map_or(i64::MAX, |time| time.as_second()),
            requests: requests(pod),
            ports,
            claims: storage::claims_of(pod).map(|(name, _)| name).collect(),
            repels: Term::required(pod, "podAntiAffinity"),
            is_preempted: pod.is_deleting() && pod.condition("DisruptionTarget")["reason"] == "PreemptionByScheduler",
        }
    }

    /// Whether two versions of a pod stand in other pods' way alike.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.node == other.node
            && self.requests == other.requests
            && self.object.has_labels_of(&other.object)
            && self.object.is_deleting() == other.object.is_deleting()
    }

    pub(super) fn shares_a_port_with(&self, other: &Self) -> bool {
        other.ports.iter().any(|wanted| {
            let first = self.ports.partition_point(|held| held.number < wanted.number);
            self.ports[first..].iter().take_while(|held| held.number == wanted.number).any(|it| it.clashes(wanted))
        })
    }
}

/// The highest priority first, and among equals the oldest.
pub(super) fn rank(pod: &Value) -> Rank {
    let created = time::read(&pod["metadata"]["creationTimestamp"]).map_or(0, |time| time.as_second());
    (pod["spec"]["priority"].as_i64().unwrap_or(0).saturating_neg(), created)
}

/// During a resize a container holds the most of what it has and what it asks for, unless that can never be granted.
fn requests(pod: &Value) -> Amounts {
    let is_infeasible = pod.condition("PodResizePending")["reason"] == "Infeasible";
    let mut spec = pod["spec"].clone();
    for (containers, statuses) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        let statuses = pod["status"][statuses].items().iter().filter(|status| !status["resources"].is_null());
        let statuses = BTreeMap::from_iter(statuses.map(|status| (status["name"].text(), status)));
        for container in spec.items_mut(containers) {
            let Some(status) = statuses.get(container["name"].text()) else { continue };
            let requests = container.at("resources").at("requests");
            let asked = Some(requests.take()).filter(|_| !is_infeasible).unwrap_or_default();
            let lists = [&asked, &status["resources"]["requests"], &status["allocatedResources"]].map(Resources::of);
            for (name, _) in lists.iter().flat_map(Resources::iter) {
                let most = lists.iter().filter_map(|list| list.get(name)).max();
                requests.put(name, most.map(|amount| amount.to_string()).into());
            }
        }
    }
    Amounts::of(&pod_requests(&spec))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HostPort {
    number: u64,
    protocol: Box<str>,
    /// None is every address.
    address: Option<IpAddr>,
}

impl HostPort {
    fn of(port: &Value) -> Option<Self> {
        Some(Self {
            number: port["hostPort"].as_u64().filter(|number| *number > 0)?,
            protocol: port["protocol"].as_str().unwrap_or("TCP").into(),
            address: port["hostIP"].text().parse().ok().filter(|address: &IpAddr| !address.is_unspecified()),
        })
    }

    fn clashes(&self, other: &Self) -> bool {
        self.protocol == other.protocol && self.address.zip(other.address).is_none_or(|(own, others)| own == others)
    }
}

/// The pod that is being placed.
pub(super) struct Candidate<'a> {
    pub pod: &'a Value,
    /// Its node is the one that it has been nominated for, if any.
    pub tenant: Tenant,
    pub attracts: Vec<Term>,
    pub spread: Vec<Constraint>,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(object: &Arc<Object>, pod: &'a Value, nomination: &str) -> Self {
        let tenant = Tenant { node: nomination.into(), ..Tenant::new(object, pod) };
        Self {
            pod,
            tenant,
            attracts: Term::required(pod, "podAffinity"),
            spread: Constraint::all(pod, "DoNotSchedule"),
        }
    }

    pub(super) fn spec(&self) -> &'a Value {
        &self.pod["spec"]
    }

    pub(super) fn minds_peers(&self) -> bool {
        !(self.attracts.is_empty() && self.spread.is_empty() && self.tenant.repels.is_empty())
    }
}
