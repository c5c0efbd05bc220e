//! The ways in which a process can call the kernel, and each one's call numbers.

use std::ops::Range;

use oci_spec::runtime::Arch;
use syscalls::{aarch64, arm, riscv64, x86, x86_64};

/// x32 calls arrive as x86-64's, with this bit set in the number.
pub(crate) const X32_BIT: u32 = 0x4000_0000;

/// Calls that take pointer-sized fields have x32 numbers of their own, in this order.
const X32_OWN_FIRST: u32 = 512;
#[rustfmt::skip]
const X32_OWN: &[&str] = &[
    "rt_sigaction", "rt_sigreturn", "ioctl", "readv", "writev", "recvfrom", "sendmsg", "recvmsg", "execve", "ptrace",
    "rt_sigpending", "rt_sigtimedwait", "rt_sigqueueinfo", "sigaltstack", "timer_create", "mq_notify", "kexec_load",
    "waitid", "set_robust_list", "get_robust_list", "vmsplice", "move_pages", "preadv", "pwritev", "rt_tgsigqueueinfo",
    "recvmmsg", "sendmmsg", "process_vm_readv", "process_vm_writev", "setsockopt", "getsockopt", "io_setup",
    "io_submit", "execveat", "preadv2", "pwritev2",
];

const ARM_OWN_FIRST: u32 = 0xf_0001;
const ARM_OWN: &[&str] = &["breakpoint", "cacheflush", "usr26", "usr32", "set_tls", "get_tls"];

/// x86 also reaches these through `socketcall` and `ipc`. Each row is the first selector and the calls from there on.
#[rustfmt::skip]
const X86_MULTIPLEXED: &[(x86::Sysno, u32, &[&str])] = &[
    (x86::Sysno::socketcall, 1, &[
        "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send", "recv",
        "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg",
        "sendmmsg",
    ]),
    (x86::Sysno::ipc, 1, &["semop", "semget", "semctl", "semtimedop"]),
    (x86::Sysno::ipc, 11, &["msgsnd", "msgrcv", "msgget", "msgctl"]),
    (x86::Sysno::ipc, 21, &["shmat", "shmdt", "shmget", "shmctl"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Abi {
    X86_64,
    X32,
    X86,
    Aarch64,
    Arm,
    Riscv64,
}

impl Abi {
    const ALL: [Self; 6] = [Self::X86_64, Self::X32, Self::X86, Self::Aarch64, Self::Arm, Self::Riscv64];

    /// Those that this machine's kernel may run, its own first. Empty on a machine that has no table here.
    pub(crate) fn of_this_machine() -> &'static [Self] {
        match std::env::consts::ARCH {
            "x86_64" => &[Self::X86_64, Self::X86, Self::X32],
            "x86" => &[Self::X86],
            "aarch64" => &[Self::Aarch64, Self::Arm],
            "arm" => &[Self::Arm],
            "riscv64" => &[Self::Riscv64],
            _ => &[],
        }
    }

    pub(crate) fn from_oci(arch: Arch) -> Option<Self> {
        Self::ALL.into_iter().find(|abi| abi.oci() == arch)
    }

    pub(crate) fn any_has(name: &str) -> bool {
        Self::ALL.iter().any(|abi| abi.number(name).is_some())
    }

    pub(crate) fn oci(self) -> Arch {
        match self {
            Self::X86_64 => Arch::ScmpArchX86_64,
            Self::X32 => Arch::ScmpArchX32,
            Self::X86 => Arch::ScmpArchX86,
            Self::Aarch64 => Arch::ScmpArchAarch64,
            Self::Arm => Arch::ScmpArchArm,
            Self::Riscv64 => Arch::ScmpArchRiscv64,
        }
    }

    /// The `AUDIT_ARCH_*` value that the kernel shows to a filter.
    pub(crate) fn audit_arch(self) -> u32 {
        if self == Self::X32 { Self::X86_64.audit_arch() } else { self.oci() as u32 }
    }

    pub(crate) fn is_64_bit(self) -> bool {
        matches!(self, Self::X86_64 | Self::Aarch64 | Self::Riscv64)
    }

    pub(crate) fn number(self, name: &str) -> Option<u32> {
        // Where the tables' names differ from those that profiles use.
        let name = match (self, name) {
            (Self::Aarch64, "newfstatat") => "fstatat",
            (Self::Arm, "sync_file_range2") => "arm_sync_file_range",
            (Self::X86, "break") => "r#break",
            _ => name,
        };
        match self {
            Self::X86_64 => name.parse::<x86_64::Sysno>().ok().map(|call| call as u32),
            Self::X32 => Some(X32_BIT | find(X32_OWN_FIRST, X32_OWN, name).or_else(|| Self::X86_64.number(name))?),
            Self::X86 => name.parse::<x86::Sysno>().ok().map(|call| call as u32),
            Self::Aarch64 => name.parse::<aarch64::Sysno>().ok().map(|call| call as u32),
            Self::Arm => find(ARM_OWN_FIRST, ARM_OWN, name).or(name.parse::<arm::Sysno>().ok().map(|call| call as u32)),
            Self::Riscv64 => name.parse::<riscv64::Sysno>().ok().map(|call| call as u32),
        }
    }

    /// The number of another call that does the work of `name`, and the first argument that makes it do so.
    pub(crate) fn multiplexer(self, name: &str) -> Option<(u32, u32)> {
        let rows = if self == Self::X86 { X86_MULTIPLEXED } else { &[] };
        rows.iter().find_map(|&(call, first, names)| Some((call as u32, find(first, names, name)?)))
    }

    /// The numbers that the table spans. Any other belongs to a newer kernel's call, or to none.
    pub(crate) fn known_numbers(self) -> Vec<Range<u32>> {
        // New calls get the same number on every architecture.
        let end = x86_64::Sysno::last() as u32 + 1;
        let own = |first: u32, names: &[&str]| first..first + names.len() as u32;
        match self {
            Self::X32 => vec![X32_BIT..X32_BIT + end, own(X32_BIT + X32_OWN_FIRST, X32_OWN)],
            Self::Arm => vec![0..end, own(ARM_OWN_FIRST, ARM_OWN)],
            _ => std::iter::once(0..end).collect(),
        }
    }
}

fn find(first: u32, names: &[&str], name: &str) -> Option<u32> {
    (first..).zip(names).find_map(|(number, &own)| (own == name).then_some(number))
}
