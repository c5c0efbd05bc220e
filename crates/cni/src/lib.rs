//! Gives pods their network by calling CNI plugins, of versions 0.1.0 to 1.1.0 of the specification.
//!
//! A `chain` of plugins is read from the configuration directory for each pod, so nothing needs watching. Each `plugin`
//! is told of the `pod` and the path of its `netns`, and the last one's `result` has the addresses. A `record`, written
//! before the first plugin runs, holds all that it takes to undo their work, also after a crash or a reboot.
//! A lock on its `input` shows that a plugin has outlived its runtime.
//! `cni` calls them in order, and sees that every ADD is followed by a DEL.

mod chain;
mod cni;
mod error;
mod input;
mod netns;
mod plugin;
mod pod;
mod record;
mod result;

pub use cni::{Cni, Config};
pub use error::{Error, Result};
pub use pod::{Bandwidth, Dns, HostPort, Pod};

/// The pod's end of its link.
const INTERFACE: &str = "eth0";

/// The specification's rule for the name of a network and the id of a container. Either is then safe in a path.
fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'))
}
