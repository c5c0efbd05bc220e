//! Files that one of the two nodes leaves, and the other has to make sense of. All of this blocks.

use std::path::Path;
use std::{fs, io};

use minke_cri::Mount;

use crate::layout::{PODS, PodPaths, RECORD, entries};

/// The kubelet makes it whenever it starts without one. With no CPU manager policy, it holds nothing.
const KUBELETS_TRACE: &str = "cpu_manager_state";

/// If the kubelet has had the node in the meantime, drops what minke knew before: pods have come and gone since.
///
/// `checkpoint` is a directory of further such files. Call it before anything is read.
pub fn take_over_from_kubelet(root_dir: &Path, checkpoint: &Path) -> io::Result<()> {
    let (trace, written) = (root_dir.join(KUBELETS_TRACE), |path: &Path| fs::metadata(path)?.modified());
    let Ok(kubelet_started) = written(&trace) else { return Ok(()) };
    tracing::info!("taking over from the kubelet");
    let known = entries(&root_dir.join(PODS)).map(|pod| pod.join(RECORD)).chain(entries(checkpoint));
    let mut outdated = known.filter(|file| written(file).is_ok_and(|time| time <= kubelet_started));
    outdated.try_for_each(fs::remove_file)?;
    fs::remove_file(trace)
}

/// The kubelet names a termination message's file at random. This gives it the name under which minke looks for it.
pub(crate) fn link_termination_log(paths: &PodPaths, container: &str, attempt: u32, mounts: &[Mount]) {
    let own = paths.termination_log(container, attempt);
    let mut files = mounts.iter().map(|mount| Path::new(&mount.host_path));
    if let Some(given) = files.find(|file| file.parent() == own.parent())
        && let Err(error) = fs::hard_link(given, &own)
        && !matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound)
    {
        tracing::warn!("the termination message in {} will be missed: {error}", given.display());
    }
}

/// Without this mark, the kubelet would set the mode and the group of everything in the volume again.
pub(crate) fn mark_empty_dir_ready(paths: &PodPaths, volume: &str) -> io::Result<()> {
    let directory = paths.root.join("plugins/kubernetes.io~empty-dir").join(volume);
    fs::create_dir_all(&directory).and_then(|()| fs::write(directory.join("ready"), ""))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn only_what_is_older_than_the_kubelets_start_is_dropped_and_only_once() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, second: u64| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::File::create(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        };
        let files = ["pods/a/minke.json", "kept/pod-a", "pods/b/minke.json", "pods/a/etc-hosts", KUBELETS_TRACE];
        files.iter().zip([1, 1, 3, 1, 2]).for_each(|(name, second)| write(name, second));
        let take_over = || {
            take_over_from_kubelet(root.path(), &root.path().join("kept")).unwrap();
            files.map(|name| root.path().join(name).exists())
        };
        assert_eq!(take_over(), [false, false, true, true, false]);
        write(files[0], 1);
        assert_eq!(take_over(), [true, false, true, true, false]);
    }
}
