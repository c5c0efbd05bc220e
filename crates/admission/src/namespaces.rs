//! Nothing is made in a namespace that is absent or being deleted, and the system's namespaces stay.

use minke_model::{Attempt, Operation, Status};
use minke_store::Store;
use serde_json::{Value, json};

use crate::forbidden;

const PERMANENT: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Returns the namespace that the object is in, or null.
pub(crate) fn admit(store: &Store, attempt: &Attempt, object: &Value) -> Result<Value, Status> {
    let Attempt { kind, namespace: name, operation, .. } = *attempt;
    if kind.resource == "namespaces" && operation == Operation::Delete && PERMANENT.contains(&attempt.name) {
        return Err(forbidden(attempt, object, "this namespace may not be deleted".into()));
    }
    // A review must not show whether a namespace exists.
    if !kind.is_namespaced || operation == Operation::Delete || kind.group == "authorization.k8s.io" {
        return Ok(Value::Null);
    }
    let namespace = store.read("namespaces", "", name);
    match namespace {
        // What has outlived its namespace must still be able to lose its finalizers.
        _ if operation != Operation::Create => Ok(namespace.unwrap_or_default()),
        None => Err(Status::not_found("namespaces", name)),
        Some(namespace) if namespace["status"]["phase"] == "Terminating" => {
            let message = format!("namespace {name} is being terminated");
            let causes = json!([{"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"}]);
            let cause = format!("unable to create new content in namespace {name} because it is being terminated");
            Err(forbidden(attempt, object, cause).with("causes", causes))
        }
        Some(namespace) => Ok(namespace),
    }
}
