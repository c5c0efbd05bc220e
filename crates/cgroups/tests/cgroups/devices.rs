//! Device rules against a plain model: in an interpreter for v2, and in the kernel for v1.

use minke_cgroups::{Access, DeviceKind, DeviceRule, Version, device_program};
use minke_testbed::{isolated, shell};

use crate::{assert_fails, created, start, version};

const MKNOD: u32 = 1;
const READ: u32 = 2;
const WRITE: u32 = 4;

#[derive(Clone, Copy, Debug)]
struct Request {
    kind: DeviceKind,
    major: u32,
    minor: u32,
    access: u32,
}

/// From text such as "allow c 1:* rw".
fn rule(text: &str) -> DeviceRule {
    let words: Vec<_> = text.split([' ', ':']).collect();
    let kind = match words[1] {
        "a" => DeviceKind::All,
        "b" => DeviceKind::Block,
        _ => DeviceKind::Char,
    };
    let (major, minor) = (words[2].parse().ok(), words[3].parse().ok());
    DeviceRule { allow: words[0] == "allow", kind, major, minor, access: words[4].parse().unwrap() }
}

fn model(rules: &[DeviceRule], request: Request) -> bool {
    [MKNOD, READ, WRITE].into_iter().filter(|bit| request.access & bit != 0).all(|bit| {
        let last = rules.iter().rfind(|rule| {
            let Access { read, write, mknod } = rule.access;
            [DeviceKind::All, request.kind].contains(&rule.kind)
                && rule.major.is_none_or(|major| major == request.major)
                && rule.minor.is_none_or(|minor| minor == request.minor)
                && [(MKNOD, mknod), (READ, read), (WRITE, write)].contains(&(bit, true))
        });
        last.is_some_and(|rule| rule.allow)
    })
}

fn interpret(program: &[[u8; 8]], request: Request) -> bool {
    let kind = if request.kind == DeviceKind::Block { 1 } else { 2 };
    let context = [request.access << 16 | kind, request.major, request.minor];
    let mut registers = [0xdead_beef_u32; 11];
    let mut next = 0;
    loop {
        let [opcode, operands, o0, o1, constant @ ..] = program[next];
        let operands = usize::from(if cfg!(target_endian = "little") { operands } else { operands.rotate_left(4) });
        let (to, from) = (operands & 15, operands >> 4);
        let (offset, constant) = (usize::from(u16::from_ne_bytes([o0, o1])), u32::from_ne_bytes(constant));
        next += 1;
        match opcode {
            0x61 if from == 1 => registers[to] = context[offset / 4],
            0x54 => registers[to] &= constant,
            0x74 => registers[to] >>= constant,
            0xb4 => registers[to] = constant,
            0xbc => registers[to] = registers[from],
            0x16 => next += offset * usize::from(registers[to] == constant),
            0x56 => next += offset * usize::from(registers[to] != constant),
            0x95 => return [false, true][registers[0] as usize],
            _ => panic!("unknown opcode {opcode:#x}"),
        }
    }
}

#[test]
fn programs_for_random_rules_agree_with_the_model() {
    let mut random = fastrand::Rng::with_seed(1);
    let numbers = [0, 5, u32::MAX];
    for _ in 0..2000 {
        let count = random.usize(..8);
        let mut pick = |words: &'static str| random.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
        let mut any_rule = || {
            let words = ["allow deny", "a b c", "* * 0 5 4294967295", "* * 0 5 4294967295", "r w m rw rm wm rwm rwm"];
            rule(&words.map(&mut pick).join(" "))
        };
        let rules: Vec<_> = (0..count).map(|_| any_rule()).collect();
        let program = device_program(&rules);
        for kind in [DeviceKind::Block, DeviceKind::Char] {
            for (major, minor) in numbers.into_iter().flat_map(|major| numbers.map(|minor| (major, minor))) {
                for request in (1..8).map(|access| Request { kind, major, minor, access }) {
                    assert_eq!(interpret(&program, request), model(&rules, request), "{request:?} under {rules:?}");
                }
            }
        }
    }
}

#[test]
fn access_is_only_read_write_and_mknod() {
    assert_fails("rx".parse::<Access>(), "invalid device access");
    assert_fails("".parse::<Access>(), "invalid device access");
}

#[test]
fn v1_enforces_rules_in_order_or_refuses_them() {
    let cases: [&[&str]; 6] = [
        &[],
        &["deny a *:* rwm", "allow c 1:3 rwm", "allow c 1:5 r"],
        &["allow c 1:3 rw", "allow c 1:5 rw", "deny c 1:* w"],
        &["allow a *:* r", "deny b *:* rwm"],
        &["allow a *:* rwm", "deny c 1:5 rw", "allow a *:* r"],
        &["allow c 1:3 rw", "deny a *:* rwm", "allow c *:5 w"],
    ];
    isolated(|| {
        if version() == Version::V2 {
            return assert_fails(created("/container").restrict_devices(&[]), "devices.deny");
        }
        shell("mkdir /tmp/dev; mount -t tmpfs none /tmp/dev; mknod /tmp/dev/3 c 1 3; mknod /tmp/dev/5 c 1 5");
        for (index, rules) in cases.into_iter().enumerate() {
            let rules: Vec<_> = rules.iter().map(|text| rule(text)).collect();
            let cgroup = created(&format!("/{index}"));
            cgroup.restrict_devices(&rules).unwrap();
            for (minor, access, redirection) in [(3, READ, '<'), (3, WRITE, '>'), (5, READ, '<'), (5, WRITE, '>')] {
                let request = Request { kind: DeviceKind::Char, major: 1, minor, access };
                let status = start(&cgroup, &format!("true {redirection}/tmp/dev/{minor}")).wait().unwrap();
                assert_eq!(status.success(), model(&rules, request), "{request:?} under {rules:?}");
            }
        }
        let hole = [rule("allow c 1:* rw"), rule("deny c 1:5 w")];
        assert_fails(created("/hole").restrict_devices(&hole), "cannot undo part of a wider rule");
    });
}
