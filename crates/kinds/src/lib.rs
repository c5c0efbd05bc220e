//! The built-in kinds: their defaults, validation and columns. It does no I/O.
//!
//! | Module | Has |
//! |---|---|
//! | `catalogue` | what discovery says of each kind |
//! | `declared` | a kind's rules as a constant |
//! | `metadata`, `checks`, `selectors` | the checks that kinds share |
//! | `services` | Services, and the addresses and ports that they hold |

mod catalogue;
mod checks;
mod declared;
mod metadata;
mod selectors;
mod services;
mod webhook_client;

use minke_model::Kind;

pub use checks::{Checks, annotations, dns_1035_label, labels, path_segment};
pub use metadata::metadata;
pub use services::{Allocations, ServiceRanges};
pub use webhook_client::webhook_client;

/// The order of discovery, by each group's first word. A name that two groups have means the earlier one to kubectl.
const GROUPS: [&str; 20] = [
    "",
    "apiregistration",
    "apps",
    "events",
    "authentication",
    "authorization",
    "autoscaling",
    "batch",
    "certificates",
    "networking",
    "policy",
    "rbac",
    "storage",
    "admissionregistration",
    "scheduling",
    "coordination",
    "node",
    "discovery",
    "resource",
    "flowcontrol",
];

/// Every kind but CustomResourceDefinition, in the order of discovery: by group, the preferred version first.
pub fn built_in() -> Vec<Kind> {
    let mut all = catalogue::kinds();
    all.sort_by_cached_key(|kind| {
        let group = GROUPS.iter().position(|group| Some(*group) == kind.group.split('.').next());
        (group, std::cmp::Reverse(kind.version.clone()), kind.plural.clone())
    });
    all
}
