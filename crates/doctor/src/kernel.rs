//! Root, and the kernel's version and features.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::thread::CapabilitySet;

use crate::finding::or_fine;
use crate::{Finding, Plan, Verdict};

/// It brought `mount_setattr`.
const OLDEST: (u32, u32) = (5, 12);
/// It brought overlays of id-mapped layers.
const OLDEST_FOR_USER_NAMESPACES: (u32, u32) = (5, 19);

/// Each by its name in /proc/self/ns, with the kernel's option for it.
const NAMESPACES: [(&str, &str); 5] = [
    ("net", "CONFIG_NET_NS"),
    ("pid", "CONFIG_PID_NS"),
    ("ipc", "CONFIG_IPC_NS"),
    ("uts", "CONFIG_UTS_NS"),
    ("cgroup", "CONFIG_CGROUPS"),
];
/// Those that checks need. The trial finds any other that is missed.
const CAPABILITIES: [(CapabilitySet, &str); 2] =
    [(CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN"), (CapabilitySet::NET_ADMIN, "CAP_NET_ADMIN")];

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether checks may make namespaces, and ask netfilter.
pub(crate) fn is_privileged() -> bool {
    is_root() && lacking().is_empty()
}

fn lacking() -> Vec<&'static str> {
    let held = rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    CAPABILITIES.into_iter().filter(|(capability, _)| !held.contains(*capability)).map(|(_, name)| name).collect()
}

pub(crate) fn rights(_: &Plan) -> Vec<Finding> {
    vec![match &lacking()[..] {
        _ if !is_root() => Finding::new(
            Verdict::Unchecked,
            "this is not root, which minke needs: run `sudo minke doctor` to check all",
        ),
        [] => Finding::fine("this is root"),
        lacking => Finding::failure(
            format!("root lacks {} here", lacking.join(" and ")),
            "if this is a container, make it a privileged one; if it is a service, leave its capabilities whole",
        ),
    }]
}

/// A release that cannot be read passes: a missing system call then says so itself.
pub fn require_kernel() -> Result<()> {
    let (release, oldest) = (release(), named(OLDEST));
    ensure!(
        !is_before(&release, OLDEST),
        "minke needs Linux {oldest} or later to mount containers, and this is {release}. Boot a newer kernel"
    );
    Ok(())
}

pub(crate) fn features(_: &Plan) -> Vec<Finding> {
    if let Err(error) = require_kernel() {
        return vec![Finding::new(Verdict::Failure, error.to_string())];
    }
    let (release, machine) = (release(), rustix::system::uname().machine().to_string_lossy().into_owned());
    let Ok(status) = fs::read_to_string("/proc/self/status") else {
        return vec![Finding::failure("/proc is not mounted", "sudo mount -t proc proc /proc")];
    };
    let absent = NAMESPACES.into_iter().filter(|(name, _)| !Path::new("/proc/self/ns").join(name).exists());
    let absent = absent.map(|(name, option)| (format!("{name} namespaces"), option));
    let seccomp = (!status.contains("\nSeccomp:")).then(|| ("seccomp".into(), "CONFIG_SECCOMP_FILTER"));
    let problems = absent.chain(seccomp).map(|(feature, option)| {
        Finding::failure(format!("Linux {release} has no {feature}"), format!("boot a kernel that has {option}"))
    });
    let mut fine = format!("Linux {release} on {machine}, with namespaces and seccomp");
    if is_before(&release, OLDEST_FOR_USER_NAMESPACES) {
        fine += &format!("; pods with `hostUsers: false` need {}", named(OLDEST_FOR_USER_NAMESPACES));
    }
    or_fine(problems, fine)
}

fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

fn is_before(release: &str, version: (u32, u32)) -> bool {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|found| found < version)
}

fn named((major, minor): (u32, u32)) -> String {
    format!("{major}.{minor}")
}

#[test]
fn a_release_is_judged_by_its_first_two_numbers() {
    for release in ["4.18.0-553.el8_10.aarch64", "5.4+", "5.11.22"] {
        assert!(is_before(release, OLDEST), "{release}");
    }
    for release in ["5.12.0", "6.1.0-37-amd64", "10.0", "6", ""] {
        assert!(!is_before(release, OLDEST), "{release}");
    }
}
