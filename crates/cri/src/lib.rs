//! The Container Runtime Interface: all that a node knows of its runtime.

mod error;
mod log;
mod messages;
mod runtime;

pub use error::{Error, ErrorKind, Result};
pub use log::{LogRecord, Stream};
pub use messages::*;
pub use runtime::{Events, Runtime};
