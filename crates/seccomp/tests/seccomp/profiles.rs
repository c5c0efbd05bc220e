//! Profiles that users bring.

use fastrand::Rng;
use minke_seccomp::{Filter, compile};
use oci_spec::runtime::Arch::{self, *};
use oci_spec::runtime::LinuxSeccomp;
use serde_json::{Value, from_value, json};

use crate::interpreter::{ALLOW, Call, ENOSYS, EPERM, KILL};
use crate::model::{ARCHES, LAST_NUMBER, check_every_call, name, native};

const X32: u32 = 0x4000_0000;

/// Few enough to meet often, and around each edge of the two halves.
fn value(random: &mut Rng) -> u64 {
    let mut half = || random.choice([0, 0, 1, 2, 0x8000_0000, 0xffff_ffff_u64]).unwrap();
    half() << 32 | half()
}

fn action(random: &mut Rng) -> (String, Option<u32>) {
    let names = ["KILL", "KILL_THREAD", "KILL_PROCESS", "TRAP", "ERRNO", "ERRNO", "TRACE", "LOG", "ALLOW", "ALLOW"];
    let name = random.choice(names).unwrap();
    (format!("SCMP_ACT_{name}"), (["ERRNO", "TRACE"].contains(&name) && random.bool()).then(|| random.u32(..3)))
}

fn random_rule(random: &mut Rng) -> Value {
    let condition = |random: &mut Rng| {
        let op = format!("SCMP_CMP_{}", random.choice(["EQ", "NE", "LT", "LE", "GT", "GE", "MASKED_EQ"]).unwrap());
        json!({"index": random.usize(..6), "op": op, "value": value(random), "valueTwo": value(random)})
    };
    let args: Vec<_> = (0..random.usize(..4)).map(|_| condition(random)).collect();
    // Conditional rules crowd onto a few calls, so that they overlap.
    let (count, last) = if args.is_empty() { (40, LAST_NUMBER) } else { (3, 12) };
    let names: Vec<_> = (0..count).filter_map(|_| name(ScmpArchX86_64, random.u32(..=last))).collect();
    let (action, errno) = action(random);
    json!({"names": names, "action": action, "errnoRet": errno, "args": args})
}

#[test]
fn random_profiles_agree_with_the_model() {
    let mut far_jumps = 0;
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let (action, errno) = action(random);
        let arches: Vec<_> = ARCHES.into_iter().filter(|_| random.bool()).collect();
        let rules: Vec<_> = (0..random.usize(..25)).map(|_| random_rule(random)).collect();
        let profile =
            json!({"defaultAction": action, "defaultErrnoRet": errno, "architectures": arches, "syscalls": rules});
        let profile: LinuxSeccomp = from_value(profile).unwrap();
        let filter = compile(&profile).unwrap();
        check_every_call(&profile, &filter, || value(random));
        far_jumps += filter.instructions.iter().filter(|instruction| instruction.code == 0x05).count();
    }
    assert!(far_jumps > 0, "no program was long enough to test jumps beyond a branch's reach");
}

fn try_compile(profile: Value) -> minke_seccomp::Result<Filter> {
    compile(&from_value(profile).unwrap())
}

fn denying(names: &[&str], arches: &[Arch]) -> Filter {
    let rule = json!({"names": names, "action": "SCMP_ACT_ERRNO"});
    try_compile(json!({"defaultAction": "SCMP_ACT_ALLOW", "architectures": arches, "syscalls": [rule]})).unwrap()
}

#[test]
fn a_denied_call_has_no_other_way_in() {
    let names = ["execve", "mkdir", "socket", "shmget", "newfstatat", "set_tls", "sync_file_range2"];
    let filter = denying(&names, &[ScmpArchX86_64, ScmpArchX32, ScmpArchX86, ScmpArchAarch64, ScmpArchArm]);
    let cases = [
        (ScmpArchX86_64, 59, 0, EPERM),
        (ScmpArchX32, X32 + 520, 0, EPERM),
        (ScmpArchX32, X32 + 83, 0, EPERM),
        (ScmpArchX32, X32 + 521, 0, ALLOW),
        (ScmpArchX86, 359, 0, EPERM),
        (ScmpArchX86, 102, 1, EPERM),
        (ScmpArchX86, 102, 2, ALLOW),
        (ScmpArchX86, 117, 23, EPERM),
        (ScmpArchX86, 117, 0x1_0000 + 23, EPERM),
        (ScmpArchX86, 117, 24, ALLOW),
        (ScmpArchAarch64, 79, 0, EPERM),
        (ScmpArchArm, 0xf_0005, 0, EPERM),
        (ScmpArchArm, 341, 0, EPERM),
        (ScmpArchMips, 1, 0, KILL),
    ];
    for (arch, number, argument, expected) in cases {
        assert_eq!(Call::new(arch, number, argument).run(&filter), expected, "{arch} {number} {argument}");
    }
}

#[test]
fn x32_is_foreign_unless_listed_but_a_cancelled_call_is_not() {
    let filter = denying(&["mkdir"], &[ScmpArchX86_64]);
    let results = [X32, X32 + 83, u32::MAX - 1, u32::MAX].map(|number| Call::new(ScmpArchX32, number, 0).run(&filter));
    assert_eq!(results, [KILL, KILL, KILL, ALLOW]);
}

#[test]
fn denying_an_unknown_name_denies_every_call_newer_than_the_tables() {
    let newer = Call::new(native(), LAST_NUMBER + 1, 0);
    let filter = denying(&["vm86", "call_of_tomorrow"], &[]);
    assert_eq!(filter.unknown_restricted, ["call_of_tomorrow"]);
    assert_eq!([newer.run(&filter), Call::new(native(), LAST_NUMBER, 0).run(&filter)], [ENOSYS, ALLOW]);
    assert_eq!(newer.run(&denying(&["vm86"], &[])), ALLOW);
}

#[test]
fn flags_are_the_kernels() {
    let flags = |flags| try_compile(json!({"defaultAction": "SCMP_ACT_LOG", "flags": flags})).unwrap().flags;
    let both = json!(["SECCOMP_FILTER_FLAG_TSYNC", "SECCOMP_FILTER_FLAG_LOG"]);
    assert_eq!([json!(null), json!([]), both].map(flags), [4, 0, 3]);
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    let on = |index, value| json!({"index": index, "op": "SCMP_CMP_EQ", "value": value});
    let many: Vec<_> = (0..2000).map(|value| on(0, value)).collect();
    let cases = [
        (json!({"action": "SCMP_ACT_NOTIFY"}), "SCMP_ACT_NOTIFY, which needs a notification listener"),
        (json!({"action": "SCMP_ACT_TRAP", "errnoRet": 1}), "gives an errno to SCMP_ACT_TRAP"),
        (json!({"action": "SCMP_ACT_ERRNO", "errnoRet": 0x7ffa_0000}), "does not fit in 16 bits"),
        (json!({"action": "SCMP_ACT_ERRNO", "args": [on(6, 0)]}), "argument 6"),
        (json!({"action": "SCMP_ACT_ERRNO", "args": many}), "4096 instructions"),
    ];
    for (mut rule, words) in cases {
        rule["names"] = json!(["read"]);
        let error = try_compile(json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]})).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
