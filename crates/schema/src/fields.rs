//! Holds manifests and pods to the field table.

mod check;
mod unknown;

pub(crate) use check::check;
pub(crate) use minke_fields::Struct;
pub use minke_fields::describe;
pub use unknown::unknown_pod_fields;
