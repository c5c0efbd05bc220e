//! Builds classic BPF from the end to the start. Jumps only go forward, so each one's target is already in place.

/// Laid out as the kernel's `struct sock_filter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Instruction {
    pub code: u16,
    pub jt: u8,
    pub jf: u8,
    pub k: u32,
}

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP: u16 = 0x05;
const RETURN: u16 = 0x06;

/// A branch skips at most 255 instructions, and bringing its other target within reach may add one.
const REACH: usize = u8::MAX as usize - 1;

/// Compares the loaded word with a constant, unsigned.
#[derive(Clone, Copy)]
pub(crate) enum Test {
    Equal = 0x15,
    Greater = 0x25,
    AtLeast = 0x35,
}

/// Where execution goes next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// The instruction that has this many after it.
    Code(usize),
    Return(u32),
}

#[derive(Default)]
pub(crate) struct Assembler {
    reversed: Vec<Instruction>,
}

impl Assembler {
    /// Loads the word at `offset` in `struct seccomp_data`, keeps the bits in `mask`, and goes on to `next`.
    pub(crate) fn load(&mut self, offset: u32, mask: u32, next: Target) -> Target {
        if let Target::Return(_) = next {
            return next;
        }
        self.skip_to(next, 0);
        if mask != u32::MAX {
            self.push(AND, mask);
        }
        self.push(LOAD, offset)
    }

    pub(crate) fn branch(&mut self, test: Test, constant: u32, yes: Target, no: Target) -> Target {
        if yes == no {
            return yes;
        }
        let (yes, no) = (self.skip_to(yes, REACH), self.skip_to(no, REACH));
        let (jt, jf) = (self.distance(yes) as u8, self.distance(no) as u8);
        self.reversed.push(Instruction { code: test as u16, jt, jf, k: constant });
        Target::Code(self.reversed.len() - 1)
    }

    pub(crate) fn finish(mut self, start: Target) -> Vec<Instruction> {
        self.skip_to(start, 0);
        self.reversed.reverse();
        self.reversed
    }

    /// The position of an instruction that has the effect of `target` and is at most `reach` away; added if need be.
    fn skip_to(&mut self, target: Target, reach: usize) -> usize {
        let (code, k) = match target {
            Target::Code(position) if self.distance(position) <= reach => return position,
            Target::Code(position) => (JUMP, self.distance(position) as u32),
            Target::Return(value) => {
                let mut near = self.reversed.iter().enumerate().rev().take(reach + 1);
                match near.find(|(_, instruction)| (instruction.code, instruction.k) == (RETURN, value)) {
                    Some((position, _)) => return position,
                    None => (RETURN, value),
                }
            }
        };
        self.push(code, k);
        self.reversed.len() - 1
    }

    /// How many instructions the next one added must skip to land on `position`.
    fn distance(&self, position: usize) -> usize {
        self.reversed.len() - 1 - position
    }

    fn push(&mut self, code: u16, k: u32) -> Target {
        self.reversed.push(Instruction { code, jt: 0, jf: 0, k });
        Target::Code(self.reversed.len() - 1)
    }
}
