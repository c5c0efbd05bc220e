//! What to do with one pod. It does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use minke_model::Json;
use serde_json::Value;

use super::filters::{Census, Objection};
use super::node::Node;
use super::tenant::{Candidate, Hold, Tenant};
use super::volumes::{Preparation, Storage};
use super::{preemption, scores};
use crate::framework::{Key, Object};

/// What only some decisions need to look up.
pub(super) trait Surroundings {
    fn namespace(&self, name: &str) -> Option<Arc<Object>>;
    fn claim(&self, key: &Key) -> Option<Value>;
    fn volume(&self, name: &str) -> Option<Value>;
    fn volumes(&self) -> Vec<Value>;
    fn storage_class(&self, name: &str) -> Option<Value>;
    fn budgets(&self) -> Vec<Value>;
}

#[derive(Debug)]
pub(super) enum Decision {
    Bind(String),
    /// It holds its room on this node until its claims have volumes there.
    Prepare(String, Vec<Preparation>),
    Refuse(Refusal),
}

#[derive(Debug, Default)]
pub(super) struct Refusal {
    pub message: String,
    /// The node that will have room once some pods have gone.
    pub nomination: Option<String>,
    pub victims: Vec<Arc<Object>>,
}

/// All that stays the same while one pod is decided on.
pub(super) struct Question<'a> {
    pub candidate: &'a Candidate<'a>,
    /// In order of name.
    pub nodes: &'a [&'a Node],
    pub storage: Storage,
    pub surroundings: &'a dyn Surroundings,
}

impl<'a> Question<'a> {
    pub(super) fn node_of(&self, tenant: &Tenant) -> Option<&'a Node> {
        let index = self.nodes.binary_search_by(|node| node.name.as_str().cmp(&tenant.node)).ok()?;
        Some(self.nodes[index])
    }

    fn settle_on(&self, node: &Node) -> Decision {
        match self.storage.is_bound() {
            true => Decision::Bind(node.name.clone()),
            false => Decision::Prepare(node.name.clone(), self.storage.preparations(node).unwrap_or_default()),
        }
    }
}

pub(super) fn decide(
    candidate: &Candidate,
    nodes: &[&Node],
    tenants: &[&Tenant],
    surroundings: &dyn Surroundings,
) -> Decision {
    let refuse = |message| Decision::Refuse(Refusal { message, ..Refusal::default() });
    if nodes.is_empty() {
        return refuse("no nodes available to schedule pods".into());
    }
    let storage = match Storage::of(candidate.pod, surroundings) {
        Ok(_) if !candidate.spec()["resourceClaims"].items().is_empty() => {
            Err("resource claims are not supported".into())
        }
        storage => storage,
    };
    let question = match storage {
        Ok(storage) => Question { candidate, nodes, storage, surroundings },
        Err(why) => {
            let (count, unhelpful) = (nodes.len(), tally(nodes.iter().map(|_| preemption::UNHELPFUL), nodes.len()));
            return refuse(format!("0/{count} nodes are available: {why}. preemption: {unhelpful}"));
        }
    };
    let own = &candidate.tenant;
    let counts = |other: &&Tenant| {
        other.object.key != own.object.key && (other.hold != Hold::Nominated || other.priority >= own.priority)
    };
    let others = Vec::from_iter(tenants.iter().copied().filter(counts));
    let census = Census::take(&question, &others);
    let (mut fitting, mut objections) = (Vec::new(), Vec::<(&Node, Objection)>::new());
    for node in nodes {
        match census.check(node) {
            Ok(()) if node.name == *own.node => return question.settle_on(node),
            Ok(()) => fitting.push(*node),
            Err(objection) => objections.push((node, objection)),
        }
    }
    if let Some(best) = scores::best(&census, &fitting) {
        return question.settle_on(best);
    }
    let why = tally(objections.iter().flat_map(|(_, it)| &it.reasons).map(String::as_str), nodes.len());
    let mut refusal = preemption::attempt(&census, &objections);
    refusal.message = if refusal.message.is_empty() { why } else { format!("{why} preemption: {}", refusal.message) };
    Decision::Refuse(refusal)
}

/// As in `0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu.`
pub(super) fn tally<'a>(reasons: impl Iterator<Item = &'a str>, nodes: usize) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    reasons.for_each(|reason| *counts.entry(reason).or_default() += 1);
    let mut counts = Vec::from_iter(counts.iter().map(|(reason, count)| format!("{count} {reason}")));
    counts.sort();
    format!("0/{nodes} nodes are available: {}.", counts.join(", "))
}
