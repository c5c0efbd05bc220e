//! Limits on how often something is done, and on how much of it at once.

mod queue;
mod rate;

pub use queue::Queue;
pub use rate::{Rate, Throttle};
