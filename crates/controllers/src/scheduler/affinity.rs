//! Pods that must be, or would rather be, near to or far from other pods.

use std::collections::BTreeSet;

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use super::decision::{Question, Surroundings};
use super::filters::{Objection, firm, for_room};
use super::node::Node;
use super::tenant::{Hold, Tenant};
use crate::framework::Object;

/// Some pods, and the node label that says what is near them.
pub(super) struct Term {
    /// None selects no pod.
    pods: Option<LabelSelector>,
    namespaces: Vec<String>,
    more_namespaces: Option<LabelSelector>,
    topology_key: String,
}

/// A node label and its value.
pub(super) type Domain<'a> = (&'a str, &'a str);

impl Term {
    pub(super) fn of(term: &Value, pod: &Value) -> Self {
        let selector = |field: &str| Some(&term[field]).filter(|it| !it.is_null()).map(LabelSelector::of);
        let (pods, more_namespaces) = (selector("labelSelector"), selector("namespaceSelector"));
        let mut namespaces = Vec::from_iter(term["namespaces"].texts().map(String::from));
        if namespaces.is_empty() && more_namespaces.is_none() {
            namespaces.push(pod.namespace().into());
        }
        Self { pods, namespaces, more_namespaces, topology_key: term["topologyKey"].text().into() }
    }

    /// `side` is `podAffinity` or `podAntiAffinity`.
    pub(super) fn required(pod: &Value, side: &str) -> Vec<Self> {
        let terms = pod["spec"]["affinity"][side]["requiredDuringSchedulingIgnoredDuringExecution"].items();
        terms.iter().map(|term| Self::of(term, pod)).collect()
    }

    pub(super) fn selects(&self, pod: &Object, surroundings: &dyn Surroundings) -> bool {
        let namespace = pod.key.namespace();
        let has_labels = |wanted| surroundings.namespace(namespace).is_some_and(|it| it.matches(wanted));
        self.pods.as_ref().is_some_and(|selector| pod.matches(selector))
            && (self.namespaces.iter().any(|name| name == namespace)
                || self.more_namespaces.as_ref().is_some_and(|wanted| wanted.is_empty() || has_labels(wanted)))
    }

    pub(super) fn domain<'a>(&'a self, node: &'a Node) -> Option<Domain<'a>> {
        Some((&self.topology_key, node.label(&self.topology_key)?))
    }
}

/// Where the pods are that the required terms speak of.
pub(super) struct Peers<'a> {
    attracts: &'a [Term],
    /// Domains with a pod that all of the candidate's affinity terms select.
    wanted: BTreeSet<Domain<'a>>,
    /// The first of a group that is drawn to itself has to go somewhere.
    is_first: bool,
    shunned: BTreeSet<Domain<'a>>,
    /// Domains with a pod that shuns the candidate.
    closed: BTreeSet<Domain<'a>>,
}

impl<'a> Peers<'a> {
    pub(super) fn of(question: &'a Question, others: &[&'a Tenant]) -> Self {
        let (own, attracts) = (&question.candidate.tenant, question.candidate.attracts.as_slice());
        let selects = |term: &Term, pod: &Tenant| term.selects(&pod.object, question.surroundings);
        let is_wanted = |pod: &Tenant| attracts.iter().all(|term| selects(term, pod));
        let [mut wanted, mut shunned, mut closed] = [const { BTreeSet::new() }; 3];
        for other in others {
            let Some(node) = question.node_of(other) else { continue };
            // One that is only nominated may never come.
            if other.hold != Hold::Nominated && is_wanted(other) {
                wanted.extend(attracts.iter().filter_map(|term| term.domain(node)));
            }
            shunned.extend(own.repels.iter().filter(|term| selects(term, other)).filter_map(|term| term.domain(node)));
            closed.extend(other.repels.iter().filter(|term| selects(term, own)).filter_map(|term| term.domain(node)));
        }
        Self { attracts, is_first: wanted.is_empty() && is_wanted(own), wanted, shunned, closed }
    }

    pub(super) fn check(&self, node: &Node) -> Result<(), Objection> {
        let is_met = |term: &Term| term.domain(node).is_some_and(|it| self.is_first || self.wanted.contains(&it));
        firm(!self.attracts.iter().all(is_met), "node(s) didn't match pod affinity rules")?;
        let is_among = |domains: &BTreeSet<Domain>| {
            !domains.is_empty() && node.labels.entries().any(|(key, value)| domains.contains(&(key, value.text())))
        };
        for_room(is_among(&self.shunned), "node(s) didn't match pod anti-affinity rules")?;
        for_room(is_among(&self.closed), "node(s) didn't satisfy existing pods anti-affinity rules")
    }
}
