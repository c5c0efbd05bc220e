//! Given the same configuration, minke and crun make containers that look the same from inside.

use std::collections::BTreeSet;
use std::fs;

use minke_testbed::{isolated, require_tool, shell};
use serde_json::{Value, json};

use super::inspection::{self, inspectable};
use super::limits::is_v2;
use super::pods::{WAIT, simple, start_waiting, write};

#[derive(Clone, Copy, Debug)]
enum Only {
    Minke,
    Crun,
}

/// Every way in which the two may differ.
fn is_excused(only: Only, fact: &str) -> bool {
    match (only, &fact.split(' ').collect::<Vec<_>>()[..]) {
        // crun clears these flags when it binds a mount, and minke keeps the source's.
        (Only::Minke, ["mount", path, "flag", "nosuid" | "nodev" | "noexec"]) => {
            *path == "/dev/shm" || path.starts_with("/proc/")
        }
        // On v1, crun leaves the directory that holds the hierarchies writable.
        (Only::Minke, ["mount", "/sys/fs/cgroup", "flag", "ro"]) => !is_v2(),
        (Only::Crun, ["mount", "/sys/fs/cgroup", "flag", "rw"]) => !is_v2(),
        // crun allows the host's console.
        (Only::Crun, ["cgroup", "devices/devices.list", "c", "5:1", "rwm"]) => true,
        // crun passes on the signals that its caller ignores.
        (Only::Crun, ["status", "SigIgn:", _]) | (Only::Minke, ["status", "SigIgn:", "0000000000000000"]) => true,
        // Older versions of crun turn shares into a weight by another formula.
        (_, ["cgroup", "cpu.weight", _]) => true,
        _ => false,
    }
}

#[track_caller]
fn check(fields: Value) {
    isolated(|| {
        // crun refuses a machine that has both versions.
        shell("cd /sys/fs/cgroup; [ ! -d unified ] || { umount unified; rmdir unified; }");
        let run = start_waiting(&[], &simple(&format!("sh /inspect; {WAIT}"), inspectable(fields)));
        let by_crun = inspect_with_crun();
        let transcript = run.interrupt();
        let by_minke = transcript.assert_code(0).output("app").into_iter().filter(|line| *line != "waiting");

        let (ours, theirs) = (facts(by_minke), facts(by_crun.lines()));
        for topic in ["status CapEff:", "limit", "namespace", "mount /proc", "node", "device char", "cgroup"] {
            assert!(ours.iter().any(|fact| fact.starts_with(topic)), "nothing on {topic:?} in:\n{transcript}");
        }
        let only_ours = ours.difference(&theirs).map(|fact| (Only::Minke, fact));
        let only_theirs = theirs.difference(&ours).map(|fact| (Only::Crun, fact));
        let differences: Vec<_> =
            only_ours.chain(only_theirs).filter(|(only, fact)| !is_excused(*only, fact)).collect();
        assert!(differences.is_empty(), "{differences:#?}");
    });
}

/// Runs the waiting container's own configuration, in its pod, with another root and another cgroup.
fn inspect_with_crun() -> String {
    let crun = require_tool("crun", "crun");
    let mut config: Value = serde_json::from_str(&shell("cat /run/minke/runs/*/sandboxes/*/*/config.json")).unwrap();
    config["process"]["args"] = json!(["sh", "-c", "sh /inspect; exit"]);
    config["linux"]["cgroupsPath"] = json!("/crun");
    write("/tmp/bundle/config.json", config.to_string());
    write("/tmp/bundle/root.tar", inspection::root().tar());
    shell(&format!(
        "cd /tmp/bundle; mkdir rootfs; tar -xpf root.tar --numeric-owner -C rootfs
         : | '{}' --cgroup-manager=cgroupfs run peer",
        crun.display()
    ))
}

/// Leaves out what must differ between any two containers, and gives each of a mount's flags a line.
fn facts<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let general = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["namespace", identity] => {
            let kind = identity.split(':').next().unwrap();
            let is_hosts = fs::read_link(format!("/proc/self/ns/{kind}")).unwrap().as_os_str() == identity;
            vec![format!("namespace {kind} {}", if is_hosts { "of the host" } else { "apart" })]
        }
        // One root is an overlay, and the other a directory on whatever the machine has.
        ["mount", "/", _, flags, ..] => vec![format!("mount / {}", &flags[..2])],
        // crun masks a file with the host's /dev/null, read-only, and minke with the container's own.
        ["mount", path, "/null", ..] => vec![format!("mount {path} of /dev/null")],
        ["mount", path, _, flags, kind, options] => {
            // The sizes of the filesystems that mask a directory, or hold the hierarchies, are a runtime's own affair.
            let options = if path.starts_with("/dev") { options } else { "" };
            let flags = flags.split(',').map(|flag| format!("mount {path} flag {flag}"));
            flags.chain([format!("mount {path} of {kind} {options}")]).collect()
        }
        _ => vec![line.to_owned()],
    };
    lines.flat_map(general).collect()
}

#[test]
fn a_default_container_is_as_crun_makes_it() {
    check(json!({}));
}

#[test]
fn a_restricted_container_is_as_crun_makes_it() {
    check(inspection::restricted());
}

#[test]
fn a_container_with_added_capabilities_is_as_crun_makes_it() {
    check(inspection::with_added_capabilities());
}

#[test]
fn a_privileged_container_is_as_crun_makes_it() {
    check(inspection::privileged());
}
