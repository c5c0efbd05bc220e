//! The built-in kinds: their defaults, validation and columns. Its only I/O is to look a time zone up.
//!
//! | Module | Has |
//! |---|---|
//! | `catalogue` | what discovery says of each kind, and which of them nothing acts on |
//! | `declared` | a kind's rules as a constant |
//! | `metadata`, `checks`, `addresses`, `amounts`, `webhook_client` | the checks that kinds share |
//! | `edits`, `cells` | what their defaults and their tables share |
//! | `services` | Services, and the addresses and ports that they hold |
//! | `pods`, `workloads`, `data` | pods, the kinds that make them, and ConfigMaps and Secrets; files share their rules, so most are in `schema` |
//! | `namespaces`, `nodes`, `events`, `leases`, `limits`, `accounts`, `unstored` | the other kinds that every cluster uses |
//! | `endpoints`, `networking`, `storage`, `devices`, `classes` | those of the network, of storage, of devices and of scheduling |
//! | `rbac`, `certificates`, `admission`, `flow_control`, `api_services` | those that govern the API |
//! | `autoscaling`, `budgets`, `metrics` | those that watch over workloads |

mod accounts;
mod addresses;
mod admission;
mod amounts;
mod api_services;
mod autoscaling;
mod budgets;
mod catalogue;
mod cells;
mod certificates;
mod checks;
mod classes;
mod data;
mod declared;
mod devices;
mod edits;
mod endpoints;
mod events;
mod flow_control;
mod leases;
mod limits;
mod metadata;
mod metrics;
mod namespaces;
mod networking;
mod nodes;
mod pods;
mod rbac;
mod services;
mod storage;
mod unstored;
mod webhook_client;
mod workloads;

use minke_model::Kind;

pub use checks::{Checks, annotations, dns_1035_label, labels, path_segment};
pub use metadata::metadata;
pub use services::{Allocations, ServiceRanges};
pub use webhook_client::webhook_client;

/// The order of discovery, by each group's first word. A name that two groups have means the earlier one to kubectl.
const GROUPS: [&str; 21] = [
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
    "metrics",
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
