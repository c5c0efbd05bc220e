//! What a profile should do to a call, worked out by name and one rule at a time.

use minke_seccomp::Filter;
use oci_spec::runtime::Arch::{self, *};
use oci_spec::runtime::LinuxSeccompOperator::*;
use oci_spec::runtime::{LinuxSeccomp, LinuxSeccompArg, LinuxSyscall};

use crate::interpreter::{Call, ENOSYS, EPERM, KILL};

/// x32 has no table to check against; it and the multiplexed calls of x86 are tested by example.
pub(crate) const ARCHES: [Arch; 5] = [ScmpArchX86_64, ScmpArchX86, ScmpArchAarch64, ScmpArchArm, ScmpArchRiscv64];
pub(crate) const LAST_NUMBER: u32 = syscalls::x86_64::Sysno::last() as u32;

pub(crate) fn native() -> Arch {
    match std::env::consts::ARCH {
        "x86_64" => ScmpArchX86_64,
        "aarch64" => ScmpArchAarch64,
        "riscv64" => ScmpArchRiscv64,
        other => panic!("these tests do not know {other}"),
    }
}

pub(crate) fn name(arch: Arch, number: u32) -> Option<&'static str> {
    let number = number as usize;
    match arch {
        ScmpArchX86_64 => syscalls::x86_64::Sysno::new(number).map(|call| call.name()),
        ScmpArchX86 => syscalls::x86::Sysno::new(number).map(|call| call.name()),
        ScmpArchAarch64 if number == 79 => Some("newfstatat"),
        ScmpArchAarch64 => syscalls::aarch64::Sysno::new(number).map(|call| call.name()),
        ScmpArchArm => syscalls::arm::Sysno::new(number).map(|call| call.name()),
        _ => syscalls::riscv64::Sysno::new(number).map(|call| call.name()),
    }
}

/// Checks every call number of every architecture, and some beyond.
pub(crate) fn check_every_call(profile: &LinuxSeccomp, filter: &Filter, mut argument: impl FnMut() -> u64) {
    for arch in ARCHES {
        for number in 0..LAST_NUMBER + 10 {
            if matches!(name(arch, number), Some("socketcall" | "ipc")) {
                continue;
            }
            for _ in 0..3 {
                let call = Call { arch, number, arguments: std::array::from_fn(|_| argument()) };
                assert_eq!(call.run(filter), judge(profile, call), "{call:?} under {profile:?}");
            }
        }
    }
}

fn judge(profile: &LinuxSeccomp, call: Call) -> u32 {
    if call.arch != native() && !profile.architectures().iter().flatten().any(|&arch| arch == call.arch) {
        return KILL;
    }
    let default = profile.default_action().as_u32(profile.default_errno_ret());
    if call.number > LAST_NUMBER && default >> 16 == EPERM >> 16 {
        return ENOSYS;
    }
    let Some(name) = name(call.arch, call.number) else { return default };
    let action = |rule: &&LinuxSyscall| rule.action().as_u32(rule.errno_ret());
    let rules = profile.syscalls().iter().flatten();
    let rules: Vec<_> =
        rules.filter(|rule| action(rule) != default && rule.names().iter().any(|n| n == name)).collect();
    if let Some(unconditional) = rules.iter().find(|rule| rule.args().as_ref().is_none_or(Vec::is_empty)) {
        return action(unconditional);
    }
    let matching = rules.iter().filter(|rule| matches(rule.args().as_ref().unwrap(), call));
    matching.map(action).min_by_key(|action| action.cast_signed() >> 16).unwrap_or(default)
}

fn matches(conditions: &[LinuxSeccompArg], call: Call) -> bool {
    let width = if [ScmpArchX86, ScmpArchArm].contains(&call.arch) { u32::MAX.into() } else { u64::MAX };
    let holds = |condition: &LinuxSeccompArg| {
        let (argument, value) = (call.arguments[condition.index()] & width, condition.value() & width);
        match condition.op() {
            ScmpCmpEq => argument == value,
            ScmpCmpNe => argument != value,
            ScmpCmpLt => argument < value,
            ScmpCmpLe => argument <= value,
            ScmpCmpGt => argument > value,
            ScmpCmpGe => argument >= value,
            ScmpCmpMaskedEq => argument & value == condition.value_two().unwrap_or(0) & value,
        }
    };
    let repeats = (0..6).any(|index| conditions.iter().filter(|condition| condition.index() == index).count() > 1);
    if repeats { conditions.iter().any(holds) } else { conditions.iter().all(holds) }
}
