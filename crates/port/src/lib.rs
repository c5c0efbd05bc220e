//! The node's HTTP ports.
