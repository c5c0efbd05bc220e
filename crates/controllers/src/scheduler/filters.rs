//! Why a node will not do for a pod. The reasons and their order are those that users and tools know.

use std::collections::BTreeMap;

use minke_model::placement;
use serde_json::json;

use super::affinity::Peers;
use super::decision::Question;
use super::node::Node;
use super::spread::Spread;
use super::tenant::Tenant;

pub(super) struct Objection {
    pub reasons: Vec<String>,
    /// Whether removing pods from the node might answer it.
    pub is_about_room: bool,
}

/// An objection that no preemption can answer.
pub(super) fn firm(objects: bool, reason: &str) -> Result<(), Objection> {
    if objects { Err(Objection { reasons: vec![reason.into()], is_about_room: false }) } else { Ok(()) }
}

pub(super) fn for_room(objects: bool, reason: &str) -> Result<(), Objection> {
    firm(objects, reason).map_err(|objection| Objection { is_about_room: true, ..objection })
}

/// How a set of pods stands in the candidate's way. It is taken once, for all nodes.
pub(super) struct Census<'a> {
    pub question: &'a Question<'a>,
    pub others: &'a [&'a Tenant],
    by_node: BTreeMap<&'a str, Vec<&'a Tenant>>,
    peers: Peers<'a>,
    spread: Spread<'a>,
    is_claim_taken: bool,
}

impl<'a> Census<'a> {
    pub(super) fn take(question: &'a Question<'a>, others: &'a [&'a Tenant]) -> Self {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        others.iter().for_each(|tenant| by_node.entry(&*tenant.node).or_default().push(*tenant));
        let (peers, spread) = (Peers::of(question, others), Spread::of(question, &question.candidate.spread, others));
        let is_claim_taken = others.iter().any(|other| question.storage.is_taken_by(other));
        Self { question, others, by_node, peers, spread, is_claim_taken }
    }

    pub(super) fn tenants_of(&self, node: &Node) -> &[&'a Tenant] {
        self.by_node.get(node.name.as_str()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn used(&self, node: &Node, resource: &str) -> i64 {
        self.tenants_of(node).iter().fold(0, |sum, tenant| sum.saturating_add(tenant.requests.get(resource)))
    }

    pub(super) fn check(&self, node: &Node) -> Result<(), Objection> {
        let (spec, own) = (self.question.candidate.spec(), &self.question.candidate.tenant);
        let cordon = || json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
        let is_shut_out = node.is_cordoned && placement::toleration(&spec["tolerations"], &cordon()).is_none();
        firm(is_shut_out, "node(s) were unschedulable")?;
        firm(!node.is_tolerated_by(spec), "node(s) had untolerated taint(s)")?;
        firm(!node.is_selected_by(spec), "node(s) didn't match Pod's node affinity/selector")?;
        let is_port_taken = self.tenants_of(node).iter().any(|other| other.shares_a_port_with(own));
        for_room(is_port_taken, "node(s) didn't have free ports for the requested pod ports")?;
        self.check_fit(node)?;
        for_room(
            self.is_claim_taken,
            "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
             another pod",
        )?;
        firm(!self.question.storage.is_within_reach(node), "node(s) didn't match PersistentVolume's node affinity")?;
        let lacks_a_volume = self.question.storage.preparations(node).is_none();
        firm(lacks_a_volume, "node(s) didn't find available persistent volumes to bind")?;
        self.spread.check(node)?;
        self.peers.check(node)
    }

    fn check_fit(&self, node: &Node) -> Result<(), Objection> {
        let mut objection = Objection { reasons: Vec::new(), is_about_room: true };
        if self.tenants_of(node).len() as i64 >= node.allocatable.get("pods") {
            objection.reasons.push("Too many pods".into());
        }
        for (resource, wanted) in self.question.candidate.tenant.requests.iter() {
            let allocatable = node.allocatable.get(resource);
            if wanted > allocatable || wanted > allocatable.saturating_sub(self.used(node, resource)) {
                objection.reasons.push(format!("Insufficient {resource}"));
                objection.is_about_room &= wanted <= allocatable;
            }
        }
        if objection.reasons.is_empty() { Ok(()) } else { Err(objection) }
    }
}
