//! The node's side of the Container Storage Interface.
//!
//! `drivers` holds those that have registered, and each `driver` takes the calls of the `protocol`. A volume's
//! `places` on disk are the kubelet's, and are all that is needed to undo what was done to it.

mod driver;
mod drivers;
mod places;
pub mod protocol;

pub use driver::{Capabilities, Driver, Error};
pub use drivers::{Drivers, PLUGIN_KIND, Registered};
pub use minke_grpc::Code;
pub use minke_model::VolumeId;
pub use places::{Publication, Stage};
