//! Delays the machine's shutdown until the node's pods have stopped, in the order of their priority.
//!
//! | Module | Job |
//! |---|---|
//! | `source` | what a platform must provide: word of a shutdown, and a way to delay it |
//! | `logind` | the source on a machine with systemd |
//! | `node` | what is asked of the node |
//! | `plan` | which pods stop together, and how long they get |
//! | `sequence` | one shutdown, from its first stage to its last status |
//! | `steward` | starts and cancels that as the source says, and holds the delay in between |

mod logind;
mod node;
mod plan;
mod sequence;
mod source;
mod steward;

pub use logind::Logind;
pub use node::{Node, Pod};
pub use plan::{Plan, Stage};
pub use sequence::shut_down;
pub use source::{Delay, News, Source};
pub use steward::Steward;
