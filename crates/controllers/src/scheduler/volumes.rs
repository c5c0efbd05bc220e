//! A pod waits until its claims are bound, and goes where their volumes are.

use std::collections::BTreeSet;

use minke_model::Json;
use serde_json::Value;

use super::decision::Surroundings;
use super::node::Node;
use super::tenant::Tenant;
use crate::framework::Key;
use crate::pods::controller_of;

/// The names of a pod's claims, and whether each is made for it from a template.
pub(super) fn claims(pod: &Value) -> impl Iterator<Item = (String, bool)> {
    pod["spec"]["volumes"].items().iter().filter_map(|volume| match volume["ephemeral"] {
        Value::Null => Some((volume["persistentVolumeClaim"]["claimName"].as_str()?.into(), false)),
        _ => Some((format!("{}-{}", pod.name(), volume["name"].text()), true)),
    })
}

#[derive(Default)]
pub(super) struct Storage {
    namespace: String,
    /// Claims that only one pod may use.
    exclusive: BTreeSet<String>,
    /// For each volume that only some nodes can reach, the terms that select those.
    reaches: Vec<Value>,
}

impl Storage {
    /// Or else why no node will do.
    pub(super) fn of(pod: &Value, surroundings: &dyn Surroundings) -> Result<Self, String> {
        let (mut storage, mut is_unbound) = (Self { namespace: pod.namespace().into(), ..Self::default() }, false);
        for (name, is_ephemeral) in claims(pod) {
            let named = format!("persistentvolumeclaim {name:?}");
            let claim = surroundings.claim(&Key::new(pod.namespace(), &name)).ok_or_else(|| match is_ephemeral {
                true => format!("waiting for ephemeral volume controller to create the {named}"),
                false => format!("{named} not found"),
            })?;
            if claim.is_deleting() {
                return Err(format!("{named} is being deleted"));
            }
            if is_ephemeral && controller_of(&claim).is_none_or(|owner| owner["uid"] != pod.uid()) {
                return Err(format!("{named} was not created for this pod"));
            }
            let (phase, volume) = (claim["status"]["phase"].text(), claim["spec"]["volumeName"].text());
            if !matches!(phase, "Bound" | "Lost") {
                is_unbound = true;
                continue;
            }
            let lost = || format!("{named} bound to non-existent persistentvolume {volume:?}");
            let volume = surroundings.volume(volume).filter(|_| phase == "Bound").ok_or_else(lost)?;
            let terms = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
            storage.reaches.extend((!terms.is_null()).then(|| terms.clone()));
            if claim["spec"]["accessModes"].texts().any(|mode| mode == "ReadWriteOncePod") {
                storage.exclusive.insert(name);
            }
        }
        if is_unbound { Err("pod has unbound immediate PersistentVolumeClaims".into()) } else { Ok(storage) }
    }

    pub(super) fn is_taken_by(&self, other: &Tenant) -> bool {
        other.claims.iter().any(|name| self.exclusive.contains(name)) && other.object.key.namespace() == self.namespace
    }

    pub(super) fn is_within_reach(&self, node: &Node) -> bool {
        self.reaches.iter().all(|terms| terms.items().iter().any(|term| node.meets(term)))
    }
}
