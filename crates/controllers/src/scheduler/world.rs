//! What holds room on which node, and which pods wait for what.

use std::collections::BTreeMap;
use std::sync::Arc;

use minke_model::Json;
use serde_json::Value;

use super::decision::{Decision, Refusal};
use super::node::Node;
use super::tenant::{self, Candidate, Hold, Tenant};
use crate::framework::{Key, Object, Rank};
use crate::pods;

/// Which of the waiting pods a change may have helped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wake {
    None,
    /// Those that must be near or far from other pods.
    ForPeers,
    ForVolumes,
    All,
}

struct Waiting {
    rank: Rank,
    minds_peers: bool,
    has_claims: bool,
}

#[derive(Default)]
pub(super) struct World {
    nodes: BTreeMap<Key, Node>,
    tenants: BTreeMap<Key, Tenant>,
    waiting: BTreeMap<Key, Waiting>,
}

impl World {
    pub(super) fn nodes(&self) -> Vec<&Node> {
        self.nodes.values().collect()
    }

    pub(super) fn tenants(&self) -> Vec<&Tenant> {
        self.tenants.values().collect()
    }

    pub(super) fn has_placed(&self, key: &Key) -> bool {
        self.tenants.get(key).is_some_and(|tenant| tenant.hold != Hold::Nominated)
    }

    pub(super) fn nomination(&self, key: &Key) -> &str {
        self.tenants.get(key).map_or("", |tenant| &tenant.node)
    }

    pub(super) fn woken(&self, wake: Wake) -> impl Iterator<Item = (&Key, Rank)> {
        let is_woken = move |(_, waiting): &(&Key, &Waiting)| match wake {
            Wake::ForPeers => waiting.minds_peers,
            Wake::ForVolumes => waiting.has_claims,
            Wake::None | Wake::All => true,
        };
        let all = self.waiting.iter().take_while(move |_| wake != Wake::None);
        all.filter(is_woken).map(|(key, waiting)| (key, waiting.rank))
    }

    pub(super) fn see_node(&mut self, key: &Key, new: Option<&Arc<Object>>) -> Wake {
        let new = new.map(|node| Node::of(&node.value()));
        if self.nodes.get(key) == new.as_ref() {
            return Wake::None;
        }
        match new {
            Some(node) => self.nodes.insert(key.clone(), node),
            None => self.nodes.remove(key),
        };
        Wake::All
    }

    /// `pod` is null if it has gone.
    pub(super) fn see_pod(&mut self, object: &Arc<Object>, pod: &Value) -> Wake {
        let key = &object.key;
        // A decision may be ahead of the news, and be about a newer pod of this name.
        let known = self.tenants.get(key);
        if known.is_some_and(|known| known.object.uid != object.uid) {
            return Wake::None;
        }
        let is_waiting = self.waiting.contains_key(key);
        let place = match (pods::node_of(pod), pod["status"]["nominatedNodeName"].text()) {
            _ if pod.is_null() || pods::is_finished(pod) => None,
            ("", _) if pod.is_deleting() => None,
            ("", _) if known.is_some() || is_waiting => known.map(|known| (&*known.node, known.hold)),
            ("", "") => None,
            ("", nominated) => Some((nominated, Hold::Nominated)),
            (node, _) => Some((node, Hold::Bound)),
        };
        let new = place.map(|(node, hold)| Tenant { node: node.into(), hold, ..Tenant::new(object, pod) });
        if !super::is_pending(pod) {
            self.waiting.remove(key);
        }
        self.place(key, new)
    }

    /// Takes a decision to hold from now on, though it has yet to be written.
    pub(super) fn assume(&mut self, candidate: Candidate, decision: &Decision) -> Wake {
        let (key, rank) = (candidate.tenant.object.key.clone(), tenant::rank(candidate.pod));
        let place = match decision {
            Decision::Bind(node) => Some((node, Hold::Assumed)),
            Decision::Prepare(node, _) => Some((node, Hold::Nominated)),
            Decision::Refuse(Refusal { nomination, .. }) => nomination.as_ref().map(|node| (node, Hold::Nominated)),
        };
        if matches!(decision, Decision::Bind(_)) {
            self.waiting.remove(&key);
        } else {
            let (minds_peers, has_claims) = (candidate.minds_peers(), !candidate.tenant.claims.is_empty());
            self.waiting.insert(key.clone(), Waiting { rank, minds_peers, has_claims });
        }
        self.place(&key, place.map(|(node, hold)| Tenant { node: node.as_str().into(), hold, ..candidate.tenant }))
    }

    pub(super) fn forget_assumption(&mut self, key: &Key) -> Wake {
        let is_assumed = self.tenants.get(key).is_some_and(|tenant| tenant.hold == Hold::Assumed);
        if is_assumed { self.place(key, None) } else { Wake::None }
    }

    fn place(&mut self, key: &Key, new: Option<Tenant>) -> Wake {
        let wake = match (self.tenants.remove(key), &new) {
            (None, None) => Wake::None,
            (None, Some(_)) => Wake::ForPeers,
            (Some(old), Some(new)) if old.is_like(new) && old.hold == new.hold => Wake::None,
            (Some(old), Some(new)) if old.is_like(new) => Wake::ForPeers,
            (Some(_), _) => Wake::All,
        };
        self.tenants.extend(new.map(|new| (key.clone(), new)));
        wake
    }
}
