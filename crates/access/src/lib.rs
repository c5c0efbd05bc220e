//! Who is calling the API, and what they may do.
//!
//! | Step | Modules |
//! |---|---|
//! | who they are | `authentication`, by `certificates` or `tokens`, which are `remembered`; then `impersonation` |
//! | whether they may ask | `authorization`, by `node` or `rbac` |
//! | whether they may write this very object | `rbac::escalation`, `node::restriction`, `signers` |
//!
//! `reviews` answers the same questions for other programs. All of it reads the store, and none of it writes, so a
//! grant or a deletion counts from the next request on.

mod authentication;
mod authorization;
mod certificates;
mod impersonation;
mod node;
mod rbac;
mod remembered;
mod reviews;
mod signers;
mod tokens;

use std::sync::Arc;

use minke_model::{Attempt, Status};
use minke_pki::Pki;
use minke_store::{Derived, Store};
use serde_json::Value;

pub use crate::authentication::remove_credentials;
pub use crate::authorization::Question;
use crate::certificates::Certified;
use crate::rbac::Policy;
pub use crate::rbac::default_objects;
use crate::remembered::Remembered;

/// Its members may do everything, whatever the roles say.
pub const MASTERS: &str = "system:masters";

pub struct Access {
    store: Store,
    pki: Arc<Pki>,
    policy: Derived<Policy>,
    good_certificates: Remembered<Certified>,
    good_tokens: Remembered<()>,
}

impl Access {
    pub fn new(store: Store, pki: Arc<Pki>) -> Self {
        let (good_certificates, good_tokens) = Default::default();
        Self { store, pki, policy: Derived::default(), good_certificates, good_tokens }
    }

    /// The checks that need the object of a create, an update or a delete, also of a subresource.
    pub fn check_write(&self, attempt: &Attempt, object: &Value) -> Result<(), Status> {
        self.restrict_node(attempt, object)?;
        self.check_signer(attempt, object)?;
        self.check_escalation(attempt, object)
    }
}
