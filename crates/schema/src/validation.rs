//! The rules that Kubernetes 1.34 holds pods, ConfigMaps and Secrets to, for the API and for files alike.
//!
//! Each takes a defaulted object in normal form, and accepts all that upstream does. Clients match on the path and the
//! type of a fault, so those are upstream's, also where it names another field than the one at fault.

mod annotations;
mod checks;
mod container;
mod data;
mod environment;
mod files;
mod handlers;
mod labels;
mod mounts;
mod network;
mod pod;
mod resources;
mod scheduling;
mod security;
mod storage;
mod volumes;
mod windows;

pub use checks::{Checks, NOT_NEGATIVE, PORTS, POSITIVE, PROTOCOLS, quantity, rule};
pub use data::{config_map, secret};
pub use labels::{annotations, label_selector, label_value_or_empty, labels, node_selector, node_selector_term};
pub use pod::{containers, pod, pod_annotations, template};
pub use resources::overhead;
pub use scheduling::{PREFERRED, REQUIRED, pod_affinity_terms, tolerations};
pub use storage::storage_source;
