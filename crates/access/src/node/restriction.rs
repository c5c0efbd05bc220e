//! What a node may write: only to its own objects, and nothing that would draw pods or Secrets to it.

use minke_model::placement::is_reserved_label;
use minke_model::{Attempt, Json, Operation, Status, pod};
use serde_json::Value;

use super::LEASE_NAMESPACE;
use crate::{Access, Question, tokens};

/// What a node reports of a volume that it has grown.
const CLAIM_STATUS: [&str; 4] = ["capacity", "conditions", "allocatedResources", "allocatedResourceStatuses"];

/// An error completes "node X may not".
type Verdict = Result<(), String>;

fn unless(holds: bool, what: &str) -> Verdict {
    if holds { Ok(()) } else { Err(what.into()) }
}

impl Access {
    pub(crate) fn restrict_node(&self, attempt: &Attempt, object: &Value) -> Result<(), Status> {
        let Some(node) = super::name_of(attempt.user) else { return Ok(()) };
        let Attempt { operation, subresource, namespace, old, .. } = *attempt;
        let name = if attempt.name.is_empty() { object.name() } else { attempt.name };
        let is_here = |pod: &Value| unless(pod["spec"]["nodeName"] == node, "touch a pod that is not bound to it");
        let verdict = match (&*attempt.kind.resource, subresource, operation) {
            (_, _, Operation::Connect) => Ok(()),
            ("pods", "", Operation::Create) => is_here(object).and_then(|()| self.mirror_pod(node, object)),
            ("pods", "", Operation::Delete) => is_here(old),
            ("pods", "status", _) => is_here(old).and_then(|()| pod_status(object, old)),
            ("pods", "eviction", _) => {
                is_here(&self.store.read("pods", namespace, name).ok_or_else(|| Status::not_found("pods", name))?)
            }
            ("pods", ..) => unless(false, "change a pod, other than its status"),
            ("nodes", ..) => unless(name == node, "change another Node").and_then(|()| own_node(object, old)),
            ("serviceaccounts", "token", _) => {
                let bound = &object["spec"]["boundObjectRef"];
                let is_bound = bound["kind"] == "Pod" && !bound["uid"].text().is_empty();
                let name = bound["name"].text();
                let pod = match is_bound {
                    true => self.store.read("pods", namespace, name).ok_or_else(|| Status::not_found("pods", name))?,
                    false => Value::Null,
                };
                unless(is_bound, "ask for a token that is not bound to a pod by its uid")
                    .and_then(|()| is_here(&pod))
                    .and_then(|()| self.audiences(attempt, object, &pod))
            }
            ("persistentvolumeclaims", ..) => unless(
                subresource == "status" && claim_without_growth(object) == claim_without_growth(old),
                "change a claim, other than its size and conditions",
            ),
            ("leases.coordination.k8s.io", ..) => {
                unless(namespace == LEASE_NAMESPACE && name == node, "use another Lease")
            }
            ("csinodes.storage.k8s.io", ..) => unless(name == node, "change another CSINode"),
            _ => Ok(()),
        };
        verdict.map_err(|what| {
            Status::forbidden(&attempt.kind.resource, name, format_args!("node {node:?} may not {what}"))
        })
    }

    fn mirror_pod(&self, node: &str, object: &Value) -> Verdict {
        unless(pod::is_mirror(object), "create a pod that is not a mirror pod")?;
        let uid = self.store.read("nodes", "", node).map(|node| node["metadata"]["uid"].clone());
        let is_own = |owner: &Value| {
            [&owner["apiVersion"], &owner["kind"], &owner["name"]] == ["v1", "Node", node]
                && uid.as_ref() == Some(&owner["uid"])
                && owner["controller"] == true
                && owner["blockOwnerDeletion"] != true
        };
        let is_owned = matches!(object["metadata"]["ownerReferences"].items(), [owner] if is_own(owner));
        unless(is_owned, "create a pod whose one owner and controller is not its Node")?;
        let spec = &object["spec"];
        let is_claim = |volume: &Value| !volume["persistentVolumeClaim"].is_null() || !volume["ephemeral"].is_null();
        let names_an_object = !spec["serviceAccountName"].text().is_empty()
            || pod::secrets(spec).chain(pod::pull_secrets(spec)).chain(pod::config_maps(spec)).next().is_some()
            || pod::projections(spec).any(|source| source["downwardAPI"].is_null())
            || spec["volumes"].items().iter().any(is_claim)
            || !spec["resourceClaims"].items().is_empty();
        unless(!names_an_object, "create a pod that names a service account, a Secret, a ConfigMap or a claim")
    }

    /// A token is for the API, or for an audience that the pod or one of its CSI drivers asks for, or that a role grants the node.
    fn audiences(&self, attempt: &Attempt, request: &Value, pod: &Value) -> Verdict {
        let is_allowed = |audience| {
            let verb = "request-serviceaccounts-token-audience";
            let (namespace, name) = (attempt.namespace, attempt.name);
            audience == tokens::ISSUER
                || pod::projections(&pod["spec"]).any(|source| source["serviceAccountToken"]["audience"] == audience)
                || self.is_asked_by_a_driver(pod, audience)
                || self.allows(
                    attempt.user,
                    &Question { verb, resource: audience, namespace, name, ..Question::default() },
                )
        };
        match request["spec"]["audiences"].items() {
            [] => Ok(()),
            [one] => unless(is_allowed(one.text()), "ask for an audience that the pod does not"),
            _ => unless(false, "ask for a token with several audiences"),
        }
    }

    fn is_asked_by_a_driver(&self, pod: &Value, audience: &str) -> bool {
        let source = |volume: &Value| {
            let claim = match volume["persistentVolumeClaim"]["claimName"].as_str() {
                Some(name) => name.to_owned(),
                None if volume["ephemeral"].is_null() => return Some(volume["csi"].clone()),
                None => format!("{}-{}", pod.name(), volume["name"].text()),
            };
            let claim = self.store.read("persistentvolumeclaims", pod.namespace(), &claim)?;
            Some(self.store.read("persistentvolumes", "", claim["spec"]["volumeName"].text())?["spec"]["csi"].clone())
        };
        let sources = pod["spec"]["volumes"].items().iter().filter_map(source);
        let mut drivers =
            sources.filter_map(|csi| self.store.read("csidrivers.storage.k8s.io", "", csi["driver"].as_str()?));
        drivers.any(|driver| driver["spec"]["tokenRequests"].items().iter().any(|it| it["audience"] == audience))
    }
}

fn pod_status(object: &Value, old: &Value) -> Verdict {
    // Labels would put the pod behind a Service, and claims would open them to the node.
    unless(changed_labels(object, old).next().is_none(), "change a pod's labels")?;
    let is_kept = |field| object["status"][field] == old["status"][field];
    unless(is_kept("resourceClaimStatuses") && is_kept("extendedResourceClaimStatus"), "change a pod's resource claims")
}

fn own_node(object: &Value, old: &Value) -> Verdict {
    if object.is_null() {
        return Ok(());
    }
    let source = &object["spec"]["configSource"];
    unless(source.is_null() || *source == old["spec"]["configSource"], "set its configSource")?;
    if !old.is_null() {
        unless(object["spec"]["taints"] == old["spec"]["taints"], "change its taints")?;
        unless(object["metadata"]["ownerReferences"] == old["metadata"]["ownerReferences"], "change its owners")?;
    }
    changed_labels(object, old)
        .find(|key| is_reserved_label(key))
        .map_or(Ok(()), |key| Err(format!("change the label {key}")))
}

fn changed_labels<'a>(object: &'a Value, old: &'a Value) -> impl Iterator<Item = &'a str> {
    let (new, old) = (&object["metadata"]["labels"], &old["metadata"]["labels"]);
    new.entries().chain(old.entries()).map(|(key, _)| key).filter(|key| new[key] != old[key])
}

fn claim_without_growth(claim: &Value) -> Value {
    let mut claim = claim.clone();
    for (part, fields) in [("status", &CLAIM_STATUS[..]), ("metadata", &["resourceVersion", "managedFields"])] {
        let part = claim.or_set(part, serde_json::Map::new());
        fields.iter().for_each(|field| drop(part.remove(field)));
    }
    claim
}
