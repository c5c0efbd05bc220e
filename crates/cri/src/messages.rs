//! The messages of CRI v1 that minke uses, with their wire numbers. Times are nanoseconds since the Unix epoch.
//!
//! An enumeration is stored as its number: read it with the method of the field's name, and set it with `.into()`.

mod container;
mod image;
mod runtime;
mod sandbox;
mod security;
mod stats;
mod streams;

pub use container::*;
pub use image::*;
pub use runtime::*;
pub use sandbox::*;
pub use security::*;
pub use stats::*;
pub use streams::*;
