//! What a node may ask for: its own objects, and what its pods need.

mod needs;
mod restriction;

use minke_model::User;
use minke_store::Store;

use crate::Question;

const LEASE_NAMESPACE: &str = "kube-node-lease";

/// The node that a user is, if any.
pub(crate) fn name_of(user: &User) -> Option<&str> {
    user.name.strip_prefix("system:node:").filter(|_| user.is_in("system:nodes"))
}

/// Where it allows a write of any object, `restriction` narrows that. A refusal's reason may be empty.
pub(crate) fn authorize(store: &Store, node: &str, question: &Question) -> Result<(), String> {
    let Question { verb, group, resource, subresource, namespace, name, .. } = *question;
    let only = |holds: bool, what: &str| if holds { Ok(()) } else { Err(format!("node '{node}' may only {what}")) };
    let is_selected = || question.fields.and_then(|fields| fields.exactly("spec.nodeName")) == Some(node);
    let if_needed = || match name {
        "" => only(false, "ask for these by name"),
        _ if needs::is_needed(store, node, resource, namespace, name) => Ok(()),
        _ => Err(format!("no relationship found between node '{node}' and this object")),
    };
    if node.is_empty() {
        return Err("the node's user name has no node in it".into());
    }
    match (group, resource, subresource, verb) {
        ("", "pods", "", "list" | "watch") if is_selected() => Ok(()),
        ("", "pods", "", "list" | "watch") if name.is_empty() => only(false, "list the pods with its spec.nodeName"),
        ("", "pods" | "secrets" | "configmaps", "", "get" | "list" | "watch")
        | ("", "serviceaccounts" | "persistentvolumes" | "persistentvolumeclaims", "", "get")
        | ("", "serviceaccounts", "token", "create")
        | ("", "persistentvolumeclaims", "status", "update" | "patch")
        | ("resource.k8s.io", "resourceclaims", "", "get")
        | ("storage.k8s.io", "volumeattachments", "", "get") => if_needed(),

        ("", "nodes", "", "get" | "list" | "watch") => only(name == node, "read its own Node"),
        ("coordination.k8s.io", "leases", "", "get" | "create" | "update" | "patch" | "delete") => {
            only(namespace == LEASE_NAMESPACE && (verb == "create" || name == node), "use its own Lease")
        }
        ("storage.k8s.io", "csinodes", "", "get" | "create" | "update" | "patch" | "delete") => {
            only(verb == "create" || name == node, "use its own CSINode")
        }
        ("resource.k8s.io", "resourceslices", "", "list" | "watch" | "deletecollection") => {
            only(is_selected(), "use the ResourceSlices with its spec.nodeName")
        }

        ("", "nodes" | "events", "", "create" | "update" | "patch")
        | ("", "nodes" | "pods", "status", "update" | "patch")
        | ("", "pods", "", "create" | "delete")
        | ("", "pods", "eviction", "create")
        | ("", "endpoints", "", "get")
        | ("", "services", "", "get" | "list" | "watch")
        | ("node.k8s.io", "runtimeclasses", "", "get" | "list" | "watch")
        | ("storage.k8s.io", "csidrivers", "", "get" | "list" | "watch")
        | ("authentication.k8s.io", "tokenreviews", "", "create")
        | ("authorization.k8s.io", "subjectaccessreviews" | "localsubjectaccessreviews", "", "create") => Ok(()),
        _ => Err(String::new()),
    }
}
