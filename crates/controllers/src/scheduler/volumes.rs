//! A pod goes where its volumes are. For a claim that waits for its first pod, it goes where one is or can be made.

use std::collections::BTreeSet;

use minke_model::Json;
use minke_model::classes::STORAGE;
use serde_json::Value;

use super::decision::Surroundings;
use super::node::Node;
use super::tenant::Tenant;
use crate::framework::Key;
use crate::storage::{SELECTED_NODE, annotation, claims_of, has_been_bound, is_made_for, matching};

/// A write that leads to a claim's being bound.
#[derive(Debug)]
pub(super) enum Preparation {
    Reserve {
        volume: Value,
        claim: Value,
    },
    /// Tells the claim's provisioner the node.
    SelectNode {
        claim: Value,
    },
}

#[derive(Default)]
pub(super) struct Storage {
    namespace: String,
    /// Claims that only one pod may use.
    exclusive: BTreeSet<String>,
    bound: Vec<Value>,
    /// The claims that wait for a pod, with their classes, from the smallest.
    delayed: Vec<(Value, Value)>,
    /// All volumes, if one may have to be chosen.
    stock: Vec<Value>,
}

impl Storage {
    /// Or else why no node will do.
    pub(super) fn of(pod: &Value, surroundings: &dyn Surroundings) -> Result<Self, String> {
        let (mut storage, mut is_unbound) = (Self { namespace: pod.namespace().into(), ..Self::default() }, false);
        let mut seen = BTreeSet::new();
        for (name, is_ephemeral) in claims_of(pod).filter(|(name, _)| seen.insert(name.clone())) {
            let named = format!("persistentvolumeclaim {name:?}");
            let claim = surroundings.claim(&Key::new(pod.namespace(), &name)).ok_or_else(|| match is_ephemeral {
                true => format!("waiting for ephemeral volume controller to create the {named}"),
                false => format!("{named} not found"),
            })?;
            if claim.is_deleting() {
                return Err(format!("{named} is being deleted"));
            }
            if is_ephemeral && !is_made_for(&claim, pod) {
                return Err(format!("{named} was not created for this pod"));
            }
            if claim["spec"]["accessModes"].texts().any(|mode| mode == "ReadWriteOncePod") {
                storage.exclusive.insert(name);
            }
            let (phase, volume) = (claim["status"]["phase"].text(), claim["spec"]["volumeName"].text());
            if matches!(phase, "Bound" | "Lost") {
                let lost = || format!("{named} bound to non-existent persistentvolume {volume:?}");
                storage.bound.push(surroundings.volume(volume).filter(|_| phase == "Bound").ok_or_else(lost)?);
                continue;
            }
            let class = STORAGE.named_by(&claim).and_then(|name| surroundings.storage_class(name));
            // One that has just been given its volume is a moment from being bound.
            let is_chosen_by_hand = !volume.is_empty() && !has_been_bound(&claim);
            match class.filter(|class| matching::waits_for_a_pod(class) && !is_chosen_by_hand) {
                Some(class) => storage.delayed.push((claim, class)),
                None => is_unbound = true,
            }
        }
        if is_unbound {
            return Err("pod has unbound immediate PersistentVolumeClaims".into());
        }
        storage.delayed.sort_by_key(|(claim, _)| matching::requested(claim));
        if storage.delayed.iter().any(|(claim, _)| annotation(claim, SELECTED_NODE).is_empty()) {
            storage.stock = surroundings.volumes();
        }
        Ok(storage)
    }

    pub(super) fn is_taken_by(&self, other: &Tenant) -> bool {
        other.claims.iter().any(|name| self.exclusive.contains(name)) && other.object.key.namespace() == self.namespace
    }

    pub(super) fn is_within_reach(&self, node: &Node) -> bool {
        self.bound.iter().all(|volume| reaches(node, volume))
    }

    pub(super) fn is_bound(&self) -> bool {
        self.delayed.is_empty()
    }

    /// What has yet to be written for every claim to get a volume on this node. `None` if one cannot.
    pub(super) fn preparations(&self, node: &Node) -> Option<Vec<Preparation>> {
        let (mut all, mut chosen) = (Vec::new(), BTreeSet::new());
        for (claim, class) in &self.delayed {
            let selected = annotation(claim, SELECTED_NODE);
            let free = self.stock.iter().filter(|volume| !chosen.contains(volume.name()) && reaches(node, volume));
            let is_possible = if !selected.is_empty() {
                selected == node.name
            } else if let Some(volume) = matching::reserved(self.stock.iter(), claim) {
                reaches(node, volume)
            } else if let Some(volume) = matching::best(free, claim) {
                all.push(Preparation::Reserve { volume: volume.clone(), claim: claim.clone() });
                chosen.insert(volume.name())
            } else {
                all.push(Preparation::SelectNode { claim: claim.clone() });
                class["provisioner"] != matching::NO_PROVISIONER && matching::allows(class, &node.labels)
            };
            is_possible.then_some(())?;
        }
        Some(all)
    }
}

fn reaches(node: &Node, volume: &Value) -> bool {
    let terms = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
    terms.is_null() || terms.items().iter().any(|term| node.meets(term))
}
