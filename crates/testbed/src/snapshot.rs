//! What a run could leave behind on a machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::isolation::assert_inside;
use crate::tools::{require_tool, shell};
use crate::waiting::eventually;

/// The processes, mounts, cgroups, links, routes, firewall rules, forwarding settings and files under `/run/minke`.
pub struct Snapshot(BTreeSet<String>);

impl Snapshot {
    pub fn take() -> Self {
        assert_inside();
        let nft = require_tool("nft", "nftables");
        let mut facts = BTreeSet::new();
        let mut note =
            |kind: &str, lines: Vec<String>| facts.extend(lines.iter().map(|line| format!("{kind}: {line}")));
        let lines = |script: &str| shell(script).lines().map(|line| line.trim().to_owned()).collect();
        let names = |root: &str, wanted: fn(&Path) -> bool| {
            descendants(Path::new(root)).iter().filter(|path| wanted(path)).map(|p| p.display().to_string()).collect()
        };

        // The quickest to vanish come first.
        note("process", processes());
        note("link", fs::read_dir("/sys/class/net").expect("list links").flatten().map(file_name).collect());
        note("cgroup", names("/sys/fs/cgroup", Path::is_dir));
        note("file", names("/run/minke", |path| !path.is_dir()));
        note("mount", lines("cut -d ' ' -f 1,4,5 /proc/self/mountinfo"));
        note("rule", lines(&format!("'{}' --stateless list ruleset", nft.display())));
        note("route", lines("ip -4 route show table all; ip -4 rule"));
        note("setting", lines("cd /proc/sys/net/ipv4; grep . ip_forward conf/*/forwarding conf/*/route_localnet"));
        Self(facts)
    }

    /// How the machine differs now: `+ kind: what` for each thing that is new, and `- kind: what` for each that is gone.
    pub fn changes(&self) -> Vec<String> {
        let now = Self::take();
        let added = now.0.difference(&self.0).map(|fact| format!("+ {fact}"));
        added.chain(self.0.difference(&now.0).map(|fact| format!("- {fact}"))).collect()
    }

    /// Fails the test unless the machine is as it was, right now.
    #[track_caller]
    pub fn assert_unchanged(&self) {
        let changes = self.changes();
        assert!(changes.is_empty(), "the machine is not as it was:\n{}", changes.join("\n"));
    }

    /// Fails the test unless the machine gets back to how it was.
    #[track_caller]
    pub fn wait_until_unchanged(&self) {
        if !eventually(|| self.changes().is_empty()) {
            self.assert_unchanged();
        }
    }
}

fn file_name(entry: fs::DirEntry) -> String {
    entry.file_name().to_string_lossy().into_owned()
}

/// Each live process, as `pid (name)`.
fn processes() -> Vec<String> {
    let pids = fs::read_dir("/proc").expect("list /proc").flatten().map(file_name);
    pids.filter_map(|pid| {
        let stat = fs::read_to_string(format!("/proc/{}/stat", pid.parse::<u32>().ok()?)).ok()?;
        let (identity, state) = stat.rsplit_once(") ")?;
        (!state.starts_with(['Z', 'X'])).then(|| format!("{identity})"))
    })
    .collect()
}

fn descendants(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(descendants(&entry.path()));
        }
        found.push(entry.path());
    }
    found
}
