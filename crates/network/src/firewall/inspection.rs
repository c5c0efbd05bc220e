//! Tells beforehand how an instance's firewall would fare on this machine.

use std::path::PathBuf;

use super::rules::{self, Contents};
use super::{accepts, program};
use crate::{Error, Home, Result};

/// Another program's chain that drops by default, and so needs minke's accepts.
pub struct DroppingChain {
    /// With its table's, as in `ip filter FORWARD`.
    pub name: String,
    /// Whether its program lets no other change it.
    pub is_locked: bool,
}

pub fn find_nft() -> Result<PathBuf> {
    program::find("nft").ok_or(Error::ProgramMissing("nft"))
}

/// Loads a cluster's table, and leaves it there. So it is for a thread with a network namespace to throw away.
pub fn try_table(home: Home) -> Result<()> {
    rules::render("minke-trial", Some(&home), &Contents::default()).load()
}

/// It changes nothing.
pub fn dropping_chains() -> Result<Vec<DroppingChain>> {
    accepts::dropping_chains()
}
