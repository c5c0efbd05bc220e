//! Reads manifests, and gives objects their defaults and validation.

mod quantity;
mod resources;

pub use quantity::{Quantity, QuantityError};
pub use resources::{QosClass, Resources, pod_limits, pod_requests};
