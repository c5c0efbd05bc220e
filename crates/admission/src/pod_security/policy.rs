//! Reads a namespace's `pod-security.kubernetes.io` labels.

use std::fmt::{self, Display};

use minke_model::{Fault, Findings, Json};
use serde_json::Value;

const LEVELS: [(&str, Level); 3] =
    [("privileged", Level::Privileged), ("baseline", Level::Baseline), ("restricted", Level::Restricted)];
const LATEST: u32 = u32::MAX;

/// From the laxest to the strictest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Privileged,
    Baseline,
    Restricted,
}

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub level: Level,
    /// The minor version of Kubernetes whose standard is meant.
    pub version: u32,
}

impl Policy {
    pub(super) fn enforced(namespace: &Value) -> Self {
        Self::of(namespace, "enforce").unwrap_or(Self { level: Level::Privileged, version: LATEST })
    }

    /// Without a label of its own it is the enforced one, so that a workload whose pods would be refused is warned.
    pub(super) fn warned_of(namespace: &Value) -> Self {
        Self::of(namespace, "warn").unwrap_or_else(|| {
            let enforced = Self::enforced(namespace);
            Self { version: label(namespace, "warn-version").and_then(version).unwrap_or(enforced.version), ..enforced }
        })
    }

    /// What cannot be read counts as the strictest.
    fn of(namespace: &Value, mode: &str) -> Option<Self> {
        let level = level(label(namespace, mode)?).unwrap_or(Level::Restricted);
        Some(Self { level, version: label(namespace, &format!("{mode}-version")).and_then(version).unwrap_or(LATEST) })
    }
}

impl Display for Policy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (level, _) = LEVELS[self.level as usize];
        if self.version == LATEST { write!(out, "{level}:latest") } else { write!(out, "{level}:v1.{}", self.version) }
    }
}

fn key(name: &str) -> String {
    format!("pod-security.kubernetes.io/{name}")
}

fn label<'a>(namespace: &'a Value, name: &str) -> Option<&'a str> {
    namespace["metadata"]["labels"][key(name)].as_str()
}

fn level(text: &str) -> Option<Level> {
    LEVELS.into_iter().find(|(name, _)| *name == text).map(|(_, level)| level)
}

fn version(text: &str) -> Option<u32> {
    let minor = || text.strip_prefix("v1.")?.parse().ok().filter(|minor| text == format!("v1.{minor}"));
    if text == "latest" { Some(LATEST) } else { minor() }
}

pub(super) fn faults(namespace: &Value) -> Vec<Fault> {
    let findings = Findings::default();
    let labels = findings.at(namespace).field("metadata").field("labels");
    let at = |name: &str| labels.value.get(key(name)).map(|value| labels.entry(key(name), value));
    for mode in ["enforce", "audit", "warn"] {
        if let Some(label) = at(mode) {
            label.check(level(label.text()).is_some(), "must be one of privileged, baseline, restricted");
        }
        if let Some(label) = at(&format!("{mode}-version")) {
            label.check(version(label.text()).is_some(), "must be \"latest\" or \"v1.x\"");
        }
    }
    findings.take_faults()
}
