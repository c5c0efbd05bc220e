//! Runs a filter as the kernel would.

use minke_seccomp::Filter;
use oci_spec::runtime::Arch;

pub(crate) const KILL: u32 = 0;
pub(crate) const EPERM: u32 = 0x0005_0001;
pub(crate) const ENOSYS: u32 = 0x0005_0026;
pub(crate) const ALLOW: u32 = 0x7fff_0000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) arch: Arch,
    pub(crate) number: u32,
    pub(crate) arguments: [u64; 6],
}

impl Call {
    pub(crate) fn new(arch: Arch, number: u32, first_argument: u64) -> Self {
        Self { arch, number, arguments: [first_argument, 0, 0, 0, 0, 0] }
    }

    pub(crate) fn run(self, filter: &Filter) -> u32 {
        let arch = if self.arch == Arch::ScmpArchX32 { Arch::ScmpArchX86_64 } else { self.arch };
        let mut data = [self.number, arch as u32, 0, 0].map(u32::to_ne_bytes).concat();
        data.extend(self.arguments.iter().flat_map(|argument| argument.to_ne_bytes()));
        let (mut word, mut next) = (0, 0);
        loop {
            let instruction = filter.instructions[next];
            let k = instruction.k;
            let skip = |holds| usize::from(if holds { instruction.jt } else { instruction.jf });
            next += 1;
            match instruction.code {
                0x20 => word = u32::from_ne_bytes(data[k as usize..][..4].try_into().unwrap()),
                0x54 => word &= k,
                0x05 => next += k as usize,
                0x15 => next += skip(word == k),
                0x25 => next += skip(word > k),
                0x35 => next += skip(word >= k),
                0x06 => return k,
                code => panic!("unknown opcode {code:#x}"),
            }
        }
    }
}
