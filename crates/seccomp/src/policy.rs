//! What a profile means: its rules checked, simplified and sorted by call number.

use std::borrow::Cow;
use std::collections::BTreeSet;

use oci_spec::runtime::{LinuxSeccomp, LinuxSeccompAction, LinuxSeccompArg, LinuxSeccompOperator, LinuxSyscall};

use crate::abi::Abi;
use crate::{Error, Result};

const ARGUMENTS: usize = 6;
/// The same on every architecture that has a table here.
pub(crate) const ENOSYS: u32 = 38;

/// A filter's return value: a `SECCOMP_RET_*` kind and 16 bits of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Action(pub(crate) u32);

impl Action {
    pub(crate) const KILL: Self = Self(0);
    const NO_SUCH_CALL: Self = Self(0x0005_0000 | ENOSYS);
    const LOG: Self = Self(0x7ffc_0000);

    fn new(action: LinuxSeccompAction, errno: Option<u32>) -> Result<Self> {
        use LinuxSeccompAction::{ScmpActErrno, ScmpActNotify, ScmpActTrace};
        match (action, errno) {
            (ScmpActNotify, _) => Err(Error::NeedsListener(action.to_string())),
            (ScmpActErrno | ScmpActTrace, Some(errno @ 0x1_0000..)) => Err(Error::ErrnoTooLarge(errno)),
            (ScmpActErrno | ScmpActTrace, _) | (_, None) => Ok(Self(action.as_u32(errno))),
            (_, Some(_)) => Err(Error::ErrnoNotTaken(action)),
        }
    }

    /// The kernel's own ranking of the kinds, strictest first.
    fn leniency(self) -> i32 {
        self.0.cast_signed() >> 16
    }

    fn lets_call_run(self) -> bool {
        self.leniency() >= Self::LOG.leniency()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Condition {
    pub(crate) argument: usize,
    pub(crate) operator: LinuxSeccompOperator,
    /// Applied to the argument before it is compared.
    pub(crate) mask: u64,
    pub(crate) value: u64,
}

impl Condition {
    fn new(arg: &LinuxSeccompArg) -> Result<Self> {
        if arg.index() >= ARGUMENTS {
            return Err(Error::NoSuchArgument(arg.index()));
        }
        let (mask, value) = match arg.op() {
            LinuxSeccompOperator::ScmpCmpMaskedEq => (arg.value(), arg.value_two().unwrap_or(0) & arg.value()),
            _ => (u64::MAX, arg.value()),
        };
        Ok(Self { argument: arg.index(), operator: arg.op(), mask, value })
    }
}

/// Applies when all its conditions hold.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) conditions: Vec<Condition>,
    pub(crate) action: Action,
}

pub(crate) struct Policy<'a> {
    pub(crate) abis: BTreeSet<Abi>,
    pub(crate) default: Action,
    /// For a number beyond the tables.
    pub(crate) newer: Action,
    pub(crate) unknown_restricted: Vec<String>,
    rules: Vec<(&'a [String], Rule)>,
}

impl<'a> Policy<'a> {
    pub(crate) fn new(profile: &'a LinuxSeccomp) -> Result<Self> {
        let native = Abi::of_this_machine().first().copied().ok_or(Error::UnknownMachine)?;
        let listed = profile.architectures().iter().flatten().filter_map(|&arch| Abi::from_oci(arch));
        let default = Action::new(profile.default_action(), profile.default_errno_ret())?;

        let mut rules = Vec::new();
        let mut unknown_restricted = Vec::new();
        for entry in profile.syscalls().iter().flatten() {
            let action = Action::new(entry.action(), entry.errno_ret())?;
            let alternatives = alternatives(entry)?;
            if action != default {
                rules.extend(
                    alternatives.into_iter().map(|conditions| (&entry.names()[..], Rule { conditions, action })),
                );
            }
            if default.lets_call_run() && !action.lets_call_run() {
                unknown_restricted.extend(entry.names().iter().filter(|name| !Abi::any_has(name)).cloned());
            }
        }

        // The C library falls back to an older call on ENOSYS, but not on EPERM. And a restricted name that we do
        // not know may be any of the newer calls, so then none of them can run.
        let hides_newer = default.leniency() == Action::NO_SUCH_CALL.leniency() || !unknown_restricted.is_empty();
        let newer = if hides_newer { Action::NO_SUCH_CALL } else { default };
        Ok(Self { abis: listed.chain([native]).collect(), default, newer, unknown_restricted, rules })
    }

    /// Call numbers in rising order, each with the rules to try in turn before falling back to the default.
    pub(crate) fn rules_by_number(&self, abi: Abi) -> Vec<(u32, Cow<'_, Rule>)> {
        let mut found = Vec::new();
        for (names, rule) in &self.rules {
            for name in *names {
                found.extend(abi.number(name).map(|number| (number, Cow::Borrowed(rule))));
                if let Some((number, selector)) = abi.multiplexer(name) {
                    found.push((number, Cow::Owned(multiplexed(rule, selector))));
                }
            }
        }
        // A rule without conditions comes first, and then nothing after it matters.
        found.sort_by_key(|(number, rule)| (*number, (!rule.conditions.is_empty()).then(|| rule.action.leniency())));
        found.dedup_by(|later, earlier| later.0 == earlier.0 && earlier.1.conditions.is_empty());
        found
    }
}

/// The sets of conditions of which any one makes `entry` apply.
fn alternatives(entry: &LinuxSyscall) -> Result<Vec<Vec<Condition>>> {
    let conditions = entry.args().iter().flatten().map(Condition::new).collect::<Result<Vec<_>>>()?;
    let arguments: BTreeSet<_> = conditions.iter().map(|condition| condition.argument).collect();
    if arguments.len() == conditions.len() {
        return Ok(vec![conditions]);
    }
    Ok(conditions.into_iter().map(|condition| vec![condition]).collect())
}

/// A multiplexer's real arguments are in memory, where a filter cannot see them, so the selector alone decides.
fn multiplexed(rule: &Rule, selector: u32) -> Rule {
    // `ipc` keeps a version in the upper bits.
    let selects =
        Condition { argument: 0, operator: LinuxSeccompOperator::ScmpCmpEq, mask: 0xffff, value: selector.into() };
    Rule { conditions: vec![selects], action: rule.action }
}
