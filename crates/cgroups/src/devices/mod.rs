//! Which devices a cgroup's processes may use.
//!
//! Rules apply in order: for each of reading, writing and making a node, the last rule that matches decides. What no
//! rule matches is denied.

mod v1;
mod v2;

use std::str::FromStr;

pub use v2::device_program;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceRule {
    pub allow: bool,
    pub kind: DeviceKind,
    /// `None` matches every number.
    pub major: Option<u32>,
    pub minor: Option<u32>,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    All,
    Char,
    Block,
}

/// Parses from OCI's letters, such as "rwm".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
    pub mknod: bool,
}

impl Access {
    pub const ALL: Self = Self { read: true, write: true, mknod: true };

    /// As the kernel's `BPF_DEVCG_ACC_*` flags.
    fn bits(self) -> u32 {
        u32::from(self.mknod) | u32::from(self.read) << 1 | u32::from(self.write) << 2
    }
}

impl FromStr for Access {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        if letters.is_empty() || letters.contains(|letter| !"rwm".contains(letter)) {
            return Err(Error::invalid("device access", letters, "it must be one or more of r, w and m"));
        }
        Ok(Self { read: letters.contains('r'), write: letters.contains('w'), mknod: letters.contains('m') })
    }
}

/// Whether devices are allowed by default, and the rules that still matter: those after the last that covers all.
fn default_and_exceptions(rules: &[DeviceRule]) -> (bool, &[DeviceRule]) {
    let covers_all = |rule: &DeviceRule| {
        (rule.kind, rule.major, rule.minor, rule.access) == (DeviceKind::All, None, None, Access::ALL)
    };
    match rules.iter().rposition(covers_all) {
        Some(last) => (rules[last].allow, &rules[last + 1..]),
        None => (false, rules),
    }
}
