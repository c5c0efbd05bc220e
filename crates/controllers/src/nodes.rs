//! What the cluster does about its Nodes.
//!
//! ```text
//! heartbeats: silence ─► conditions ─► taints ─► evictions
//! ```

pub(crate) mod evictions;
pub(crate) mod heartbeats;
pub(crate) mod ranges;
pub(crate) mod taints;
