//! `RuntimeDefault`.

use minke_seccomp::{compile, default_profile};
use oci_spec::runtime::Capability::{self, *};
use oci_spec::runtime::LinuxSeccompAction::{ScmpActAllow, ScmpActErrno};

use crate::interpreter::{ALLOW, Call, ENOSYS, EPERM};
use crate::model::{ARCHES, LAST_NUMBER, check_every_call, name, native};

#[test]
fn it_agrees_with_the_model_on_every_architecture() {
    let mut random = fastrand::Rng::with_seed(1);
    for capabilities in [vec![], vec![SysChroot], vec![SysAdmin, SysTime, SysNice]] {
        let mut profile = default_profile(&capabilities.into_iter().collect());
        profile.set_architectures(Some(ARCHES.into()));
        check_every_call(&profile, &compile(&profile).unwrap(), || random.u64(..64));
    }
}

#[test]
fn dangerous_calls_need_their_capability() {
    let cases: &[(&[Capability], &str, u64, u32)] = &[
        (&[], "openat", 0, ALLOW),
        (&[], "unshare", 0, EPERM),
        (&[SysAdmin], "unshare", 0, ALLOW),
        (&[], "chroot", 0, EPERM),
        (&[SysChroot], "chroot", 0, ALLOW),
        (&[SysAdmin], "keyctl", 0, EPERM),
        (&[SysAdmin], "io_uring_setup", 0, EPERM),
        (&[], "clone", 0x003d_0f00, ALLOW),
        (&[], "clone", 0x1000_0011, EPERM),
        (&[SysAdmin], "clone", 0x1000_0011, ALLOW),
        (&[], "clone3", 0, ENOSYS),
        (&[SysAdmin], "clone3", 0, ALLOW),
        (&[], "personality", 0xffff_ffff, ALLOW),
        (&[], "personality", 0x4_0000, EPERM),
        (&[], "socket", (1 << 32) + 40, EPERM),
    ];
    let families: Vec<_> = (0..64)
        .map(|family| (&[][..], "socket", family, if [38, 40].contains(&family) { EPERM } else { ALLOW }))
        .collect();
    for &(capabilities, call, argument, expected) in cases.iter().chain(&families) {
        let filter = compile(&default_profile(&capabilities.iter().copied().collect())).unwrap();
        let number = (0..=LAST_NUMBER).find(|&number| name(native(), number) == Some(call)).unwrap();
        assert_eq!(Call::new(native(), number, argument).run(&filter), expected, "{call}({argument}) {capabilities:?}");
    }
}

#[test]
fn no_name_is_misspelt() {
    let capabilities = [Bpf, DacReadSearch, Perfmon, SysAdmin, SysBoot, SysChroot, SysModule, SysNice, SysPacct];
    let capabilities = capabilities.into_iter().chain([SysPtrace, SysRawio, SysTime, SysTtyConfig, Syslog]);
    // Turned inside out, the profile reports the names that no table has.
    let mut profile = default_profile(&capabilities.collect());
    let mut rules = profile.syscalls().clone().unwrap();
    for rule in &mut rules {
        rule.set_action(ScmpActErrno);
    }
    profile.set_default_action(ScmpActAllow).set_syscalls(Some(rules));
    assert_eq!(compile(&profile).unwrap().unknown_restricted, [""; 0]);
}
