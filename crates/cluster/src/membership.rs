//! The node as the cluster knows it: its object, the status in that, and its lease.

mod csi_node;
mod lease;
mod machine;
mod object;
mod registration;
mod resources;
mod status;
mod volumes;

pub(crate) use csi_node::keep_csi_node;
pub(crate) use lease::keep_lease;
pub use machine::ARCHITECTURE;
pub(crate) use object::NodeObject;
pub(crate) use registration::{initial_placement, register};
pub(crate) use status::Publisher;
