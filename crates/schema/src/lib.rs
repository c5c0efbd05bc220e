//! Reads manifests, and gives objects their defaults and validation.
//!
//! Once `minke_yaml` has read it, an object passes through these modules in turn:
//!
//! | Module | Step | Knows of |
//! |---|---|---|
//! | `fields` | field names and types, against a generated table | field paths, not files |
//! | `defaults`, `gated`, `validation` | what is done to a new pod, ConfigMap or Secret, here and in the API | field paths, not files |
//!
//! `manifests` drives them, and turns each `field_path` into a file and a line. `spelling` finds what a wrong name
//! meant, and `resources` sums what a pod requests.

pub mod defaults;
mod field_path;
mod fields;
mod gated;
mod manifests;
mod resources;
mod spelling;
pub mod validation;

pub use fields::{describe, unknown_pod_fields};
pub use gated::{Gated, take_gated};
pub use manifests::{
    Manifest, Manifests, Origin, Problem, Problems, parse, parse_document, parse_static_pod, parse_static_pod_loosely,
    read, read_objects,
};
pub use minke_fields::{Quantity, QuantityError};
pub use minke_model::formats::{dns_subdomain, label_value, qualified_name, sysctl_name};
pub use minke_yaml::{Position, write_yaml};
pub use resources::{Demands, QosClass, Resources, is_sidecar, pod_limits, pod_requests};
pub use spelling::nearest;

/// The fields of a pod's spec that hold containers.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
