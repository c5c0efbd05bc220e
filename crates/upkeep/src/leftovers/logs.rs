//! Removes the logs of pods that are gone, and the links to them. Every call blocks.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The directories that have a pod's kind of name, each with the uid in it.
pub(super) fn directories(parent: &Path) -> Vec<(PathBuf, String)> {
    let directories = entries(parent).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    directories.filter_map(|entry| Some((entry.path(), owner(entry.file_name().to_str()?)?.to_owned()))).collect()
}

/// Removes those of `directories` whose pod is not to be `kept`, and then links that lead nowhere.
pub(super) fn sweep(directories: &[(PathBuf, String)], links: &Path, kept: &HashSet<String>) -> io::Result<()> {
    let orphans = directories.iter().filter(|(_, uid)| !kept.contains(uid));
    let outcome = orphans.map(|(path, _)| minke_volumes::remove_tree(path)).fold(Ok(()), Result::and);
    let is_stale = |link: &PathBuf| {
        let leads_nowhere = || fs::metadata(link).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        fs::read_link(link).is_ok_and(|target| is_orphaned_link(link, &target, kept)) && leads_nowhere()
    };
    let stale = entries(links).map(|entry| entry.path()).filter(is_stale);
    stale.map(|link| minke_volumes::remove_tree(&link)).fold(outcome, Result::and)
}

fn entries(directory: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// The uid in `<namespace>_<pod>_<uid>`. Only a static pod's uid can hold an underscore itself.
fn owner(directory: &str) -> Option<&str> {
    let parts: Vec<_> = directory.splitn(3, '_').filter(|part| !part.is_empty()).collect();
    parts.get(2).copied()
}

/// A link is `<pod>_<namespace>_<container>-<id>.log`, perhaps cut short, and leads to `<pod's>/<container>/<run>.log`.
///
/// A known pod's link leads nowhere for a moment whenever its log is rotated.
fn is_orphaned_link(link: &Path, target: &Path, kept: &HashSet<String>) -> bool {
    let name = link.file_name().and_then(|name| name.to_str()?.strip_suffix(".log"));
    match target.iter().nth_back(2).and_then(|directory| owner(directory.to_str()?)) {
        Some(uid) => name.is_some() && !kept.contains(uid),
        None => name.and_then(owner).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_kubernetes_gives_have_an_owner() {
        let cases = [("ns_pod_1-2", Some("1-2")), ("ns_pod_a_b", Some("a_b")), ("ns_pod", None), ("_pod_1", None)];
        assert_eq!(cases.map(|(name, _)| (name, owner(name))), cases);
        for (link, target, expected) in [
            ("pod_ns_app-1.log", "/logs/ns_pod_gone/app/0.log", true),
            ("pod_ns_app-1.log", "/logs/ns_pod_known/app/0.log", false),
            ("a-name-that-was-cut.log", "/logs/ns_pod_gone/app/0.log", true),
            ("pod_ns_app-1.log", "/elsewhere", true),
            ("pod_ns_app-1", "/logs/ns_pod_gone/app/0.log", false),
            ("admin.log", "/elsewhere", false),
        ] {
            let is_orphaned = is_orphaned_link(link.as_ref(), target.as_ref(), &["known".to_owned()].into());
            assert_eq!(is_orphaned, expected, "{link} to {target}");
        }
    }
}
