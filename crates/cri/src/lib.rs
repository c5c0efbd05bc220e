//! The Container Runtime Interface: all that a node knows of its runtime.
//!
//! `runtime` is the trait, `messages` are what its calls take and give, and `log` reads containers' logs.

mod error;
mod log;
mod messages;
mod runtime;

pub use error::{Error, ErrorKind, Result};
pub use log::{LogRecord, Stream};
pub use messages::*;
pub use runtime::{Events, Runtime};
