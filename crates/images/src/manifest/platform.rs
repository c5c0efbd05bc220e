//! Picks the image for this machine out of an index.

use std::fmt;

use serde::Deserialize;

use super::Descriptor;
use crate::digest::Digest;
use crate::{Error, Result};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Platform {
    pub(super) os: String,
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    /// The architecture and variant, with synonyms and defaults resolved.
    fn processor(&self) -> String {
        let variant = self.variant.as_deref().unwrap_or_default().trim_start_matches('v');
        match (self.architecture.as_str(), variant) {
            ("amd64" | "x86_64", "" | "1") => "amd64".into(),
            ("arm64" | "aarch64", "" | "8" | "8.0") => "arm64".into(),
            ("arm", "") => "arm/v7".into(),
            (architecture, "") => architecture.into(),
            (architecture, variant) => format!("{architecture}/v{variant}"),
        }
    }

    /// Lower is better; `None` does not run.
    fn rank(&self, processors: &[&str]) -> Option<usize> {
        let processor = self.processor();
        processors.iter().position(|known| *known == processor).filter(|_| self.os == "linux")
    }

    /// For an image that is the only one on offer. An emulator may yet run one for another processor.
    pub(super) fn check_runs_here(&self, id: &Digest) -> Result<()> {
        if !matches!(self.os.as_str(), "linux" | "") {
            return Err(Error::Refused(format!("it is for {self}, and only Linux images can run")));
        }
        let (machine, processor) = (machine(), self.processor());
        let (processors, architecture) = (processors(&machine), processor.split('/').next());
        if !self.architecture.is_empty() && !processors.iter().any(|known| known.split('/').next() == architecture) {
            tracing::warn!("image {} is for {self}, and this machine is linux/{}", id.short(), processors[0]);
        }
        Ok(())
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os.escape_debug(), self.processor().escape_debug())
    }
}

pub(crate) fn choose(entries: &[Descriptor]) -> Result<&Descriptor> {
    choose_for(&machine(), entries)
}

fn choose_for<'a>(machine: &str, entries: &'a [Descriptor]) -> Result<&'a Descriptor> {
    let processors = processors(machine);
    let images = || entries.iter().filter(|entry| !entry.is_attachment());
    // An entry that names no platform is the last resort.
    let rank = |entry: &Descriptor| entry.platform.as_ref().map_or(Some(usize::MAX), |it| it.rank(&processors));
    let best = images().filter_map(|entry| Some((rank(entry)?, entry))).min_by_key(|(rank, _)| *rank);
    best.map(|(_, entry)| entry).ok_or_else(|| {
        let offered: Vec<_> = images().filter_map(|entry| entry.platform.as_ref()).map(Platform::to_string).collect();
        let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        Error::NotFound(format!("there is no image for linux/{}; platforms on offer: {offered}", processors[0]))
    })
}

fn machine() -> String {
    rustix::system::uname().machine().to_string_lossy().into_owned()
}

/// What the machine that `uname -m` names can run, best first. Never empty.
fn processors(machine: &str) -> Vec<&str> {
    const ARM: [&str; 5] = ["arm64", "arm/v8", "arm/v7", "arm/v6", "arm/v5"];
    match machine {
        "x86_64" => vec!["amd64", "386"],
        "i386" | "i486" | "i586" | "i686" => vec!["386"],
        "aarch64" => ARM.into(),
        "armv8l" => ARM[1..].into(),
        "armv7l" => ARM[2..].into(),
        "armv6l" => ARM[3..].into(),
        "armv5tel" | "armv5tejl" => ARM[4..].into(),
        "loongarch64" => vec!["loong64"],
        other => vec![other],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_machine_gets_the_best_image_that_it_can_run() {
        for (machine, offered, expected) in [
            ("x86_64", "linux/386 windows/amd64 linux/amd64/v3 linux/amd64", Some("linux/amd64")),
            ("x86_64", "linux/arm64 linux/386", Some("linux/386")),
            ("x86_64", "unknown/unknown linux/amd64/v3", None),
            ("aarch64", "linux/arm/v7 linux/arm64/v8", Some("linux/arm64/v8")),
            ("aarch64", "linux/arm/v6 linux/arm/v7 linux/amd64", Some("linux/arm/v7")),
            ("armv7l", "linux/arm64 linux/arm/v6 linux/arm", Some("linux/arm")),
            ("armv6l", "linux/arm/v7 linux/arm/v5 linux/arm/v6", Some("linux/arm/v6")),
            ("armv6l", "linux/arm/v7", None),
            ("riscv64", "linux/amd64 linux/riscv64", Some("linux/riscv64")),
        ] {
            let offered: Vec<_> = offered.split(' ').collect();
            let entry = |(size, platform): (usize, &&str)| {
                let parts: Vec<_> = platform.split('/').collect();
                let platform = json!({ "os": parts[0], "architecture": parts[1], "variant": parts.get(2) });
                let digest = format!("sha256:{:064}", 0);
                serde_json::from_value(json!({ "digest": digest, "size": size, "platform": platform })).unwrap()
            };
            let entries: Vec<_> = offered.iter().enumerate().map(entry).collect();
            let chosen = choose_for(machine, &entries).ok().map(|entry| offered[entry.size as usize]);
            assert_eq!(chosen, expected, "{machine} among {offered:?}");
        }
    }
}
