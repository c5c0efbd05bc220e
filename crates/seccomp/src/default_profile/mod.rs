//! The `RuntimeDefault` profile, which allows what containerd 2's does.

mod calls;

use oci_spec::runtime::LinuxSeccompAction::{ScmpActAllow, ScmpActErrno};
use oci_spec::runtime::LinuxSeccompOperator::{self, ScmpCmpEq, ScmpCmpLt, ScmpCmpMaskedEq};
use oci_spec::runtime::{Capabilities, Capability, LinuxSeccomp, LinuxSeccompArgBuilder, LinuxSyscall};

use crate::abi::Abi;
use crate::policy::ENOSYS;

/// Every `CLONE_NEW*` flag that `clone` takes.
const NEW_NAMESPACES: u64 = 0x7e02_0000;

/// Plain and 32-bit Linux, each with or without a 2.6 version string; and the value that only asks.
const PERSONALITIES: [u64; 5] = [0, 0x8, 0x2_0000, 0x2_0008, 0xffff_ffff];

/// The kernel's cryptography (38) and the way to the hypervisor (40) are the two socket families that are denied.
const FIRST_DENIED_FAMILY: u64 = 38;
/// The other families below 64, as aligned blocks: first and count. A plain "above 40" would admit 2^32 + 40, which
/// the kernel reads as 40.
const LATER_FAMILIES: [(u64, u64); 5] = [(39, 1), (41, 1), (42, 2), (44, 4), (48, 16)];

/// The profile for a container whose bounding set is `capabilities`. Any call that it does not allow fails with `EPERM`.
pub fn default_profile(capabilities: &Capabilities) -> LinuxSeccomp {
    let granted = calls::BY_CAPABILITY.iter().filter(|(capability, _)| capabilities.contains(capability));
    let lists = calls::FOR_ALL.iter().chain(granted.map(|(_, names)| names));
    let mut rules = vec![allow(lists.flat_map(|names| names.split_ascii_whitespace()))];

    rules.push(allow_if("socket", ScmpCmpLt, FIRST_DENIED_FAMILY, 0));
    rules.extend(LATER_FAMILIES.map(|(first, count)| allow_if("socket", ScmpCmpMaskedEq, !(count - 1), first)));
    rules.extend(PERSONALITIES.map(|personality| allow_if("personality", ScmpCmpEq, personality, 0)));
    if !capabilities.contains(&Capability::SysAdmin) {
        rules.push(allow_if("clone", ScmpCmpMaskedEq, NEW_NAMESPACES, 0));
        // Its flags are in memory, out of a filter's sight. On ENOSYS the C library falls back to `clone`.
        let mut clone3 = allow(["clone3"]);
        clone3.set_action(ScmpActErrno).set_errno_ret(Some(ENOSYS));
        rules.push(clone3);
    }

    let mut profile = LinuxSeccomp::default();
    profile
        .set_default_action(ScmpActErrno)
        .set_architectures(Some(Abi::of_this_machine().iter().map(|abi| abi.oci()).collect()))
        .set_syscalls(Some(rules));
    profile
}

fn allow<'a>(names: impl IntoIterator<Item = &'a str>) -> LinuxSyscall {
    let mut rule = LinuxSyscall::default();
    rule.set_names(names.into_iter().map(str::to_owned).collect()).set_action(ScmpActAllow);
    rule
}

/// Allows a call on a condition on its first argument.
fn allow_if(name: &str, operator: LinuxSeccompOperator, value: u64, value_two: u64) -> LinuxSyscall {
    // The builder has a default for every field, so it cannot fail.
    let condition = LinuxSeccompArgBuilder::default().op(operator).value(value).value_two(value_two).build();
    let mut rule = allow([name]);
    rule.set_args(Some(vec![condition.unwrap_or_default()]));
    rule
}
