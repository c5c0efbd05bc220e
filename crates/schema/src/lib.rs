//! Reads manifests, and gives objects their defaults and validation.
//!
//! An object passes through these modules in turn:
//!
//! | Module | Step | Knows of |
//! |---|---|---|
//! | `syntax` | bytes to JSON values, with the position of each | lines, not Kubernetes |
//! | `fields` | field names and types, against a generated table | field paths, not files |
//! | `defaults`, `validation` | what an API server does to a new object | field paths, not files |
//!
//! `manifests` drives them, and turns field paths into files and lines.

mod defaults;
mod field_path;
mod fields;
mod manifests;
mod resources;
mod spelling;
mod syntax;
mod validation;

pub use fields::{describe, unknown_pod_fields};
pub use manifests::{Manifest, Manifests, Origin, Problem, Problems, parse, parse_document, parse_static_pod, read};
pub use minke_fields::{Quantity, QuantityError};
pub use minke_model::formats::{dns_subdomain, label_value, qualified_name, sysctl_name};
pub use resources::{QosClass, Resources, pod_limits, pod_requests};
pub use spelling::nearest;
pub use syntax::Position;
