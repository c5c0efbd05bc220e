//! Topology spread constraints.

use std::collections::BTreeMap;

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use super::decision::Question;
use super::filters::{Objection, firm, for_room};
use super::node::Node;
use super::tenant::Tenant;
use crate::framework::Object;

pub(super) struct Constraint {
    topology_key: String,
    max_skew: i64,
    min_domains: u64,
    selector: LabelSelector,
    /// Labels in which a pod must also be like the candidate.
    alike: Vec<String>,
    honours_affinity: bool,
    honours_taints: bool,
}

impl Constraint {
    /// Those whose `whenUnsatisfiable` is `when`.
    pub(super) fn all(pod: &Value, when: &str) -> Vec<Self> {
        let all = pod["spec"]["topologySpreadConstraints"].items().iter().filter(|it| it["whenUnsatisfiable"] == when);
        let of = |constraint: &Value| Self {
            topology_key: constraint["topologyKey"].text().into(),
            max_skew: constraint["maxSkew"].as_i64().unwrap_or(1),
            min_domains: constraint["minDomains"].as_u64().unwrap_or(1),
            selector: LabelSelector::of(&constraint["labelSelector"]),
            alike: constraint["matchLabelKeys"].texts().map(String::from).collect(),
            honours_affinity: constraint["nodeAffinityPolicy"] != "Ignore",
            honours_taints: constraint["nodeTaintsPolicy"] == "Honor",
        };
        all.map(of).collect()
    }

    /// An empty selector counts no pod.
    fn counts(&self, pod: &Object, candidate: &Object) -> bool {
        !self.selector.is_empty()
            && pod.key.namespace() == candidate.key.namespace()
            && !pod.is_deleting()
            && pod.matches(&self.selector)
            && self.alike.iter().all(|key| candidate.label(key).is_none_or(|own| pod.label(key) == Some(own)))
    }
}

/// For each constraint, how many of its pods each domain has.
pub(super) struct Spread<'a>(Vec<Counts<'a>>);

struct Counts<'a> {
    constraint: &'a Constraint,
    by_domain: BTreeMap<&'a str, i64>,
    /// The most that a domain may have before the candidate comes.
    limit: i64,
}

impl<'a> Spread<'a> {
    pub(super) fn of(question: &'a Question, constraints: &'a [Constraint], others: &[&Tenant]) -> Self {
        let (spec, own) = (question.candidate.spec(), &question.candidate.tenant.object);
        let has_keys = |node: &&&Node| constraints.iter().all(|each| node.label(&each.topology_key).is_some());
        let labelled = Vec::from_iter(question.nodes.iter().filter(has_keys));
        let count = |constraint: &'a Constraint| {
            let is_eligible = |node: &Node| {
                (!constraint.honours_affinity || node.is_selected_by(spec))
                    && (!constraint.honours_taints || node.is_tolerated_by(spec))
            };
            let eligible = labelled.iter().filter(|node| is_eligible(node));
            let domains = eligible.filter_map(|node| Some((node.name.as_str(), node.label(&constraint.topology_key)?)));
            let domains = BTreeMap::from_iter(domains);
            let mut by_domain = BTreeMap::from_iter(domains.values().map(|domain| (*domain, 0)));
            for other in others.iter().filter(|other| constraint.counts(&other.object, own)) {
                if let Some(count) = domains.get(&*other.node).and_then(|domain| by_domain.get_mut(domain)) {
                    *count += 1;
                }
            }
            let least = by_domain.values().copied().min().filter(|_| by_domain.len() as u64 >= constraint.min_domains);
            let limit = constraint.max_skew.saturating_add(least.unwrap_or(0) - i64::from(constraint.counts(own, own)));
            Counts { constraint, by_domain, limit }
        };
        Self(constraints.iter().map(count).collect())
    }

    pub(super) fn check(&self, node: &Node) -> Result<(), Objection> {
        const REASON: &str = "node(s) didn't match pod topology spread constraints";
        self.0.iter().try_for_each(|counts| match counts.at(node) {
            Some(count) => for_room(count > counts.limit, REASON),
            None => firm(true, &format!("{REASON} (missing required label)")),
        })
    }

    /// How many counted pods share the node's domains. None if it lacks one of the labels.
    pub(super) fn crowding(&self, node: &Node) -> Option<i64> {
        self.0.iter().map(|counts| counts.at(node)).sum()
    }
}

impl Counts<'_> {
    fn at(&self, node: &Node) -> Option<i64> {
        Some(self.by_domain.get(node.label(&self.constraint.topology_key)?).copied().unwrap_or(0))
    }
}
