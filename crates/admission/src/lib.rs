//! The built-in checks on a write that look at other objects. Each reads the store, and none writes.
//!
//! | Module | Sets | Refuses |
//! |---|---|---|
//! | `namespaces` | | objects in a namespace that is absent or ending |
//! | `limits` | containers' requests and limits | pods and claims outside a LimitRange |
//! | `accounts` | a pod's account, token and pull secrets | an absent account |
//! | `pod_security` | | pods that their namespace's labels forbid |
//! | `priority` | a pod's priority | an absent class; a second default one |
//! | `taints` | pods' default tolerations; a new Node's taint | |
//! | `runtime_class` | a pod's overhead and placement | an absent class |
//! | `classes` | the class of a claim or an Ingress | growth that a claim's class does not allow |
//! | `protection` | the finalizer of a claim or a volume | |

mod accounts;
mod classes;
mod limits;
mod namespaces;
mod pod_security;
mod priority;
mod protection;
mod runtime_class;
mod taints;

use minke_model::Operation::{Create, Update};
use minke_model::classes::{INGRESS, STORAGE};
use minke_model::{Attempt, Findings, Json, Status};
use minke_store::Store;
use serde_json::Value;

/// An error says why the write is forbidden.
type Verdict = Result<(), String>;

pub struct Admission {
    store: Store,
}

impl Admission {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    /// It may be run again on what it has changed.
    pub fn mutate(&self, attempt: &Attempt, object: &mut Value, _: &Findings) -> Result<(), Status> {
        namespaces::admit(&self.store, attempt, object)?;
        self.fill_in(attempt, object).map_err(|cause| forbidden(attempt, object, cause))
    }

    fn fill_in(&self, attempt: &Attempt, object: &mut Value) -> Verdict {
        let (store, namespace) = (&self.store, attempt.namespace);
        match (&*attempt.kind.resource, attempt.subresource, attempt.operation) {
            ("pods", "", Create) => {
                limits::set_defaults(store, namespace, object);
                accounts::assign(store, namespace, object)?;
                priority::assign(store, object.at("spec"))?;
                taints::tolerate_outages(object.at("spec"));
                runtime_class::apply(store, object.at("spec"))?;
            }
            ("pods", "", Update) => {
                priority::keep(object.at("spec"), &attempt.old["spec"]);
                taints::tolerate_outages(object.at("spec"));
            }
            ("pods", "resize", Update) => limits::set_defaults(store, namespace, object),
            ("certificatesigningrequests.certificates.k8s.io", "", Create) => {
                let requester = attempt.user.to_json();
                for field in ["username", "uid", "groups", "extra"] {
                    object.at("spec").put(field, requester[field].clone());
                }
            }
            ("nodes", "", Create) => taints::mark_not_ready(object.at("spec")),
            ("persistentvolumeclaims", "", Create) => {
                classes::assign(store, &STORAGE, object);
                protection::add(object, protection::OF_CLAIM);
            }
            ("persistentvolumes", "", Create) => protection::add(object, protection::OF_VOLUME),
            ("ingresses.networking.k8s.io", "", Create) => classes::assign(store, &INGRESS, object),
            _ => {}
        }
        Ok(())
    }

    pub fn validate(&self, attempt: &Attempt, object: &Value, findings: &Findings) -> Result<(), Status> {
        // Again, since webhooks may have taken long.
        let namespace = namespaces::admit(&self.store, attempt, object)?;
        if matches!(attempt.operation, Create | Update) {
            self.check(attempt, object).map_err(|cause| forbidden(attempt, object, cause))?;
            pod_security::admit(&self.store, attempt, object, &namespace, findings)?;
            limits::warn_of_quotas(&self.store, attempt, findings);
        }
        Ok(())
    }

    /// The one check that is made once more after the webhooks, or an object could outlive its namespace.
    pub fn check_namespace(&self, attempt: &Attempt, object: &Value) -> Result<(), Status> {
        namespaces::admit(&self.store, attempt, object).map(drop)
    }

    fn check(&self, attempt: &Attempt, object: &Value) -> Verdict {
        let (store, namespace) = (&self.store, attempt.namespace);
        match (&*attempt.kind.resource, attempt.subresource, attempt.operation) {
            ("pods", "", Create) => {
                limits::check_pod(store, namespace, &object["spec"])?;
                accounts::check(store, namespace, object)?;
                runtime_class::check(store, &object["spec"])
            }
            ("pods", "resize", _) => limits::check_pod(store, namespace, &object["spec"]),
            ("pods", "ephemeralcontainers", _) => accounts::check(store, namespace, object),
            ("persistentvolumeclaims", "", _) if !attempt.old.is_deleting() => {
                limits::check_claim(store, namespace, &object["spec"])?;
                classes::check_growth(store, object, attempt.old)
            }
            (priority::CLASSES, "", _) => priority::check_class(store, object),
            _ => Ok(()),
        }
    }
}

fn forbidden(attempt: &Attempt, object: &Value, cause: String) -> Status {
    let names = [attempt.name, object.name(), object["metadata"]["generateName"].text()];
    Status::forbidden(
        &attempt.kind.resource,
        names.into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown"),
        cause,
    )
}
