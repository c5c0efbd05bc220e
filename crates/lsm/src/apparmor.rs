//! Which profiles the kernel has, and the one that containers get by default.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// A loaded profile is never replaced, so other rules need another name.
pub const DEFAULT_PROFILE: &str = "minke-default";
const DEFAULT_RULES: &str = include_str!("apparmor/minke-default");

const PROFILES: &str = "/sys/kernel/security/apparmor/profiles";
const PARSERS: [&str; 3] = ["/usr/sbin/apparmor_parser", "/sbin/apparmor_parser", "/usr/bin/apparmor_parser"];
const PARSER_TIMEOUT: Duration = Duration::from_secs(60);

pub fn is_enabled() -> bool {
    static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| {
        Path::new(PROFILES).exists()
            && fs::read("/sys/module/apparmor/parameters/enabled").is_ok_and(|answer| answer.starts_with(b"Y"))
    });
    *IS_ENABLED
}

pub fn is_loaded(profile: &str) -> io::Result<bool> {
    Ok(lists(&String::from_utf8_lossy(&fs::read(PROFILES)?), profile))
}

/// Each line is a name, which may hold anything, and then its mode in parentheses.
fn lists(listing: &str, profile: &str) -> bool {
    listing.lines().any(|line| line.rsplit_once(" (").is_some_and(|(name, _)| name == profile))
}

/// Whether [`DEFAULT_PROFILE`] is loaded, after trying to. The inner error says why this machine can never load it.
pub fn load_default() -> Result<Result<(), &'static str>> {
    static LOADING: Mutex<()> = Mutex::new(());
    let _alone = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
    match is_loaded(DEFAULT_PROFILE) {
        Ok(true) => return Ok(Ok(())),
        Ok(false) => {}
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Ok(Err("minke may not manage AppArmor's profiles"));
        }
        Err(error) => return Err(error).context("listing AppArmor's profiles"),
    }
    let Some(parser) = PARSERS.into_iter().map(PathBuf::from).find(|path| path.is_file()) else {
        return Ok(Err("apparmor_parser is not installed"));
    };
    load(&parser, DEFAULT_RULES).with_context(|| format!("loading the AppArmor profile {DEFAULT_PROFILE}")).map(Ok)
}

fn load(parser: &Path, rules: &str) -> Result<()> {
    // The rules fit in a pipe, so they are written before there is a reader that could fail to read them.
    let (input, mut writer) = io::pipe()?;
    writer.write_all(rules.as_bytes())?;
    drop(writer);
    let mut command = Command::new(parser);
    command.args(["--replace", "--skip-cache", "--quiet"]).env_clear();
    let mut child = command.stdin(input).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let Some(status) = minke_program::wait_within(&mut child, PARSER_TIMEOUT)? else {
        bail!("{} did not finish within {} s", parser.display(), PARSER_TIMEOUT.as_secs());
    };
    let mut errors = String::new();
    if let Some(mut stderr) = child.stderr.filter(|stderr| rustix::io::ioctl_fionbio(stderr, true).is_ok()) {
        // What it did say is kept.
        let _ = stderr.read_to_string(&mut errors);
    }
    ensure!(status.success(), "{} failed ({status}): {}", parser.display(), errors.trim());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_found_by_its_whole_name() {
        let listing = "web (enforce)\n/opt/a (b)/c (complain)\nweb//child (enforce)\n";
        assert!(lists(listing, "web") && lists(listing, "/opt/a (b)/c"));
        assert!(!["we", "/opt/a", "", "child"].iter().any(|name| lists(listing, name)));
    }

    #[test]
    fn the_rules_declare_the_name_that_is_looked_for() {
        assert!(DEFAULT_RULES.contains(&format!("\nprofile {DEFAULT_PROFILE} flags=")));
    }

    #[test]
    fn a_parsers_complaint_is_passed_on() {
        // It has no such option.
        let error = load(Path::new("/bin/cat"), DEFAULT_RULES).unwrap_err().to_string();
        assert!(error.starts_with("/bin/cat failed") && error.contains("--replace"), "{error}");
    }
}
