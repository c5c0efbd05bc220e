//! Turns a policy into a program: pick the architecture, search for the call number, then test the arguments.
//!
//! Neighbouring numbers that are treated alike form one range, which keeps the program short and quick to load.

use std::collections::{BTreeMap, BTreeSet};

use oci_spec::runtime::{LinuxSeccomp, LinuxSeccompFilterFlag, LinuxSeccompOperator};

use crate::abi::{Abi, X32_BIT};
use crate::assembler::{Assembler, Instruction, Target, Test};
use crate::policy::{Action, Condition, Policy, Rule};
use crate::{Error, Result};

/// The kernel's `BPF_MAXINSNS`.
const MAX_INSTRUCTIONS: usize = 4096;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;
const LOW_HALF: u32 = if cfg!(target_endian = "little") { 0 } else { 4 };
const HIGH_HALF: u32 = 4 - LOW_HALF;

/// The number of a call that a tracer has cancelled.
const CANCELLED: u32 = u32::MAX;

/// What `seccomp(SECCOMP_SET_MODE_FILTER)` takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub instructions: Vec<Instruction>,
    /// `SECCOMP_FILTER_FLAG_*` bits.
    pub flags: u32,
    /// Names that the profile forbids and no architecture knows: misspelt, or too new. Worth a warning.
    pub unknown_restricted: Vec<String>,
}

pub fn compile(profile: &LinuxSeccomp) -> Result<Filter> {
    let policy = Policy::new(profile)?;
    let mut code = Assembler::default();
    let arches: BTreeSet<_> = policy.abis.iter().map(|abi| abi.audit_arch()).collect();
    let searches: Vec<_> = arches.into_iter().map(|arch| (arch, judge_call(&mut code, &policy, arch))).collect();
    let pick = searches
        .into_iter()
        .fold(Action::KILL.into(), |other, (arch, search)| code.branch(Test::Equal, arch, search, other));
    let start = code.load(ARCH, u32::MAX, pick);

    let instructions = code.finish(start);
    if instructions.len() > MAX_INSTRUCTIONS {
        return Err(Error::TooLarge(MAX_INSTRUCTIONS));
    }
    Ok(Filter { instructions, flags: flags(profile)?, unknown_restricted: policy.unknown_restricted })
}

fn flags(profile: &LinuxSeccomp) -> Result<u32> {
    use LinuxSeccompFilterFlag::*;
    // As in runc and crun, a filter does not by default switch on the costly store bypass mitigation of older kernels.
    let flags = profile.flags().as_deref().unwrap_or(&[SeccompFilterFlagSpecAllow]);
    flags.iter().try_fold(0, |bits, flag| match flag {
        SeccompFilterFlagTsync => Ok(bits | 1),
        SeccompFilterFlagLog => Ok(bits | 2),
        SeccompFilterFlagSpecAllow => Ok(bits | 4),
        SeccompFilterFlagWaitKillableRecv => Err(Error::NeedsListener(flag.to_string())),
    })
}

impl From<Action> for Target {
    fn from(action: Action) -> Self {
        Self::Return(action.0)
    }
}

fn judge_call(code: &mut Assembler, policy: &Policy, arch: u32) -> Target {
    let default = Target::from(policy.default);
    let unknown = |abi| if policy.abis.contains(&abi) { policy.newer.into() } else { Action::KILL.into() };
    // Each entry holds from its number up to the next entry's.
    let mut ranges = BTreeMap::from([(0, policy.newer.into()), (CANCELLED, default)]);
    if arch == Abi::X86_64.audit_arch() {
        ranges.extend([(0, unknown(Abi::X86_64)), (X32_BIT, unknown(Abi::X32))]);
    }
    for &abi in policy.abis.iter().filter(|abi| abi.audit_arch() == arch) {
        for known in abi.known_numbers() {
            ranges.extend([(known.start, default), (known.end, policy.newer.into())]);
        }
        for rules in policy.rules_by_number(abi).chunk_by(|a, b| a.0 == b.0) {
            let number = rules[0].0;
            let judge = rules.iter().rfold(default, |next, (_, rule)| judge_arguments(code, abi, rule, next));
            ranges.insert(number, judge);
            ranges.entry(number + 1).or_insert(default);
        }
    }
    let mut ranges: Vec<_> = ranges.into_iter().collect();
    ranges.dedup_by_key(|(_, target)| *target);
    let search = search(code, &ranges);
    code.load(NUMBER, u32::MAX, search)
}

/// A binary search for the loaded number among `ranges`, of which there is at least one.
fn search(code: &mut Assembler, ranges: &[(u32, Target)]) -> Target {
    if let [(_, only)] = ranges {
        return *only;
    }
    let (lower, upper) = ranges.split_at(ranges.len() / 2);
    let (at_least, below) = (search(code, upper), search(code, lower));
    code.branch(Test::AtLeast, upper[0].0, at_least, below)
}

fn judge_arguments(code: &mut Assembler, abi: Abi, rule: &Rule, otherwise: Target) -> Target {
    rule.conditions.iter().rfold(rule.action.into(), |holds, condition| test(code, abi, condition, holds, otherwise))
}

/// BPF has 32-bit words, so the high halves are compared first, and the low ones only if those are equal.
fn test(code: &mut Assembler, abi: Abi, condition: &Condition, holds: Target, fails: Target) -> Target {
    use LinuxSeccompOperator::*;
    let (test, yes, no) = match condition.operator {
        ScmpCmpEq | ScmpCmpMaskedEq => (Test::Equal, holds, fails),
        ScmpCmpNe => (Test::Equal, fails, holds),
        ScmpCmpGt => (Test::Greater, holds, fails),
        ScmpCmpLe => (Test::Greater, fails, holds),
        ScmpCmpGe => (Test::AtLeast, holds, fails),
        ScmpCmpLt => (Test::AtLeast, fails, holds),
    };
    let offset = ARGUMENTS + 8 * condition.argument as u32;
    let low = code.branch(test, condition.value as u32, yes, no);
    let low = code.load(offset + LOW_HALF, condition.mask as u32, low);

    let (high_mask, high_value) = ((condition.mask >> 32) as u32, (condition.value >> 32) as u32);
    if !abi.is_64_bit() || high_mask == 0 {
        return low;
    }
    let mut high = code.branch(Test::Equal, high_value, low, no);
    if !matches!(test, Test::Equal) {
        high = code.branch(Test::Greater, high_value, yes, high);
    }
    code.load(offset + HIGH_HALF, high_mask, high)
}
