//! Device rules for v2, where an eBPF program judges each request.

use super::{Access, DeviceKind, DeviceRule, default_and_exceptions};

type Instruction = [u8; 8];

// Opcodes. All work on 32 bits, and take a constant as their operand.
const LOAD: u8 = 0x61;
const AND: u8 = 0x54;
const SHIFT_RIGHT: u8 = 0x74;
const MOVE: u8 = 0xb4;
const SKIP_IF_EQUAL: u8 = 0x16;
const SKIP_IF_NOT_EQUAL: u8 = 0x56;
const EXIT: u8 = 0x95;

// Registers.
const RESULT: u8 = 0;
const REQUEST: u8 = 1;
const KIND: u8 = 2;
const MAJOR: u8 = 3;
const MINOR: u8 = 4;
/// The kinds of access that were asked for and that no rule has allowed yet.
const UNDECIDED: u8 = 5;

/// The instructions of a `BPF_PROG_TYPE_CGROUP_DEVICE` program that enforces `rules`.
pub fn device_program(rules: &[DeviceRule]) -> Vec<[u8; 8]> {
    let (allow, rules) = default_and_exceptions(rules);
    // The request is three words: access << 16 | kind, major and minor.
    let mut program = vec![
        load(KIND, 0),
        encode(AND, KIND, 0, 0xffff),
        load(UNDECIDED, 0),
        encode(SHIFT_RIGHT, UNDECIDED, 0, 16),
        encode(AND, UNDECIDED, 0, Access::ALL.bits()),
        load(MAJOR, 4),
        load(MINOR, 8),
    ];
    program.extend(rules.iter().rev().flat_map(judge));
    program.extend(verdict(allow));
    program
}

/// Exits if `rule` settles the request, and otherwise falls through to the rule before it.
fn judge(rule: &DeviceRule) -> Vec<Instruction> {
    let access = rule.access.bits();
    let mut code = if rule.allow {
        vec![encode(AND, UNDECIDED, 0, !access), encode(SKIP_IF_NOT_EQUAL, UNDECIDED, 2, 0)]
    } else {
        vec![copy(RESULT, UNDECIDED), encode(AND, RESULT, 0, access), encode(SKIP_IF_EQUAL, RESULT, 2, 0)]
    };
    code.extend(verdict(rule.allow));
    let kind = match rule.kind {
        DeviceKind::All => None,
        DeviceKind::Block => Some(1),
        DeviceKind::Char => Some(2),
    };
    for (register, wanted) in [(MINOR, rule.minor), (MAJOR, rule.major), (KIND, kind)] {
        if let Some(wanted) = wanted {
            code.insert(0, encode(SKIP_IF_NOT_EQUAL, register, code.len() as i16, wanted));
        }
    }
    code
}

fn verdict(allow: bool) -> [Instruction; 2] {
    [encode(MOVE, RESULT, 0, allow.into()), encode(EXIT, 0, 0, 0)]
}

fn load(register: u8, offset: i16) -> Instruction {
    with_source(encode(LOAD, register, offset, 0), REQUEST)
}

fn copy(register: u8, source: u8) -> Instruction {
    const FROM_REGISTER: u8 = 0x08;
    with_source(encode(MOVE | FROM_REGISTER, register, 0, 0), source)
}

// The two registers are C bit fields, so their order in their byte follows the machine's.
const DESTINATION_SHIFT: u8 = if cfg!(target_endian = "little") { 0 } else { 4 };

fn encode(opcode: u8, register: u8, offset: i16, constant: u32) -> Instruction {
    let ([o0, o1], [c0, c1, c2, c3]) = (offset.to_ne_bytes(), constant.to_ne_bytes());
    [opcode, register << DESTINATION_SHIFT, o0, o1, c0, c1, c2, c3]
}

fn with_source(mut instruction: Instruction, source: u8) -> Instruction {
    instruction[1] |= source << (4 - DESTINATION_SHIFT);
    instruction
}
