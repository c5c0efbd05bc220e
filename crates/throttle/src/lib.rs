//! Limits on how often something is done, and on how much of it at once.
//!
//! A `rate` spaces calls out, a `queue` bounds those under way, and `doubling` is the wait after a failure.

mod doubling;
mod queue;
mod rate;

pub use doubling::doubled;
pub use queue::Queue;
pub use rate::{Rate, Throttle};
