//! The node as the cluster knows it: its object, the status in that, and its lease.

mod lease;
mod machine;
mod object;
mod registration;
mod resources;
mod status;

pub(crate) use lease::keep_lease;
pub use machine::ARCHITECTURE;
pub(crate) use object::NodeObject;
pub(crate) use registration::{initial_placement, register};
pub(crate) use status::Publisher;
