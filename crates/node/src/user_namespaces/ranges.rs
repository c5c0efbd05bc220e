//! Which pod has which ids.
//!
//! A pod has a range for as long as its directory has the kubelet's `userns` file. The nodes of one machine find each
//! other's files by the links in a directory that they share, so a range goes with its pod, however that is removed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use minke_files::{Flush, PUBLIC, make_private_directory, replace};
use serde::{Deserialize, Serialize};

use super::Pool;
use crate::Config;
use crate::layout::PODS;

const FILE: &str = "userns";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub first: u32,
    pub length: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    uid_mappings: [Mapping; 1],
    gid_mappings: [Mapping; 1],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mapping {
    host_id: u32,
    container_id: u32,
    length: u32,
}

/// Every call blocks.
pub(super) struct Ranges {
    pods: PathBuf,
    /// Has a link to each file, named by its first id. Whoever changes a file holds this locked.
    links: PathBuf,
}

impl Ranges {
    pub(super) fn of(config: &Config) -> Self {
        Self { pods: config.root_dir.join(PODS), links: config.user_range_dir.clone() }
    }

    /// `pod` is its directory. A range that `is_in_use` is kept whoever else has it, since its processes cannot move.
    pub(super) fn take(
        &self,
        pod: &Path,
        is_in_use: bool,
        pool: impl FnOnce() -> io::Result<Pool>,
    ) -> io::Result<Range> {
        let (file, _lock) = (pod.join(FILE), self.lock()?);
        let others = self.held_by_others(&file)?;
        let is_free = |range: &Range| !others.iter().any(|other| other.overlaps(*range));
        let range = match read(&file)?.filter(|own| is_in_use || is_free(own)) {
            Some(own) => own,
            None => {
                let pool = pool()?;
                let full = || format!("no {} ids are free from {} to {}", pool.ids_per_pod, pool.start, pool.end);
                let range = pool.ranges().find(is_free).ok_or_else(|| io::Error::other(full()))?;
                write(&file, range)?;
                range
            }
        };
        match symlink(&file, self.links.join(range.first.to_string())) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(range),
        }
    }

    pub(super) fn release(&self, pod: &Path) -> io::Result<()> {
        let _lock = self.lock()?;
        minke_volumes::remove_tree(&pod.join(FILE))?;
        self.linked_files().map(drop)
    }

    fn lock(&self) -> io::Result<File> {
        make_private_directory(&self.links)?;
        let directory = File::open(&self.links)?;
        directory.lock()?;
        Ok(directory)
    }

    /// The node's own pods may have no link yet, as after a boot or the kubelet.
    fn held_by_others(&self, own: &Path) -> io::Result<Vec<Range>> {
        let mut files = self.linked_files()?;
        for pod in fs::read_dir(&self.pods)? {
            files.push(pod?.path().join(FILE));
        }
        Ok(files.iter().filter(|file| *file != own).filter_map(|file| read(file).ok()?).collect())
    }

    /// Removes the links that no longer lead to their range.
    fn linked_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for link in fs::read_dir(&self.links)? {
            let link = link?.path();
            let is_named = |range: Range| link.ends_with(range.first.to_string());
            if read(&link).is_ok_and(|range| !range.is_some_and(is_named)) {
                fs::remove_file(&link)?;
            } else {
                files.push(link.read_link()?);
            }
        }
        Ok(files)
    }
}

impl Range {
    fn overlaps(self, other: Self) -> bool {
        self.first
            .checked_sub(other.first)
            .map_or_else(|| other.first - self.first < self.length, |gap| gap < other.length)
    }
}

/// A damaged file is as good as none.
fn read(file: &Path) -> io::Result<Option<Range>> {
    let bytes = match fs::read(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        bytes => bytes?,
    };
    let Ok(Stored { uid_mappings: [users], gid_mappings: [groups] }) = serde_json::from_slice(&bytes) else {
        return Ok(None);
    };
    let is_sound = users == groups && users.container_id == 0 && users.host_id != 0 && users.length != 0;
    Ok(is_sound.then_some(Range { first: users.host_id, length: users.length }))
}

/// Synced, since the kubelet does not start beside one that is torn.
fn write(file: &Path, Range { first, length }: Range) -> io::Result<()> {
    let ids = [Mapping { host_id: first, container_id: 0, length }];
    replace(file, &serde_json::to_vec(&Stored { uid_mappings: ids, gid_mappings: ids })?, PUBLIC, Flush::Contents)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// As the kubelet writes it.
    const SAMPLE: &str = r#"{"uidMappings":[{"hostId":65536,"containerId":0,"length":65536}],"gidMappings":[{"hostId":65536,"containerId":0,"length":65536}]}"#;
    const UNIT: u32 = 1 << 16;

    struct Machine(tempfile::TempDir);

    impl Machine {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        /// `pod` is `NODE/UID`.
        fn open(&self, pod: &str) -> (Ranges, PathBuf) {
            let pod = self.0.path().join(pod);
            fs::create_dir_all(&pod).unwrap();
            (Ranges { pods: pod.parent().unwrap().into(), links: self.0.path().join("links") }, pod)
        }

        /// Counts in units, of which the pool has the 1st to the 39th.
        fn take(&self, pod: &str, units: u32) -> io::Result<u32> {
            let (ranges, pod) = self.open(pod);
            let pool = Pool { start: UNIT.into(), end: (40 * UNIT).into(), ids_per_pod: units * UNIT };
            ranges.take(&pod, false, || Ok(pool)).map(|range| range.first / UNIT)
        }
    }

    #[test]
    fn the_kubelets_file_is_written_and_respected() {
        let machine = Machine::new();
        fs::write(machine.open("node/old").1.join("userns"), SAMPLE).unwrap();
        assert_eq!([machine.take("node/new", 1).unwrap(), machine.take("node/old", 4).unwrap()], [2, 1]);
        let written = fs::read_to_string(machine.open("node/new").1.join("userns")).unwrap();
        assert_eq!(written, SAMPLE.replace(r#""hostId":65536"#, r#""hostId":131072"#));
    }

    #[test]
    fn nodes_that_share_a_machine_share_no_id() {
        let machine = Machine::new();
        let taken: HashSet<_> = std::thread::scope(|scope| {
            let machine = &machine;
            let take = |pod| scope.spawn(move || machine.take(&format!("node{}/{pod}", pod % 3), 1).unwrap());
            Vec::from_iter((0..9).map(take)).into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(taken, (1..=9).collect());
        assert_eq!(machine.take("wide/a", 4).unwrap(), 12);
        assert_eq!([10, 11, 12].map(|pod| machine.take(&format!("node0/{pod}"), 1).unwrap()), [10, 11, 16]);
        assert!(machine.take("wide/b", 32).unwrap_err().to_string().contains("no 2097152 ids are free"));
    }

    #[test]
    fn a_range_is_free_once_it_is_released_or_its_pod_is_removed() {
        let machine = Machine::new();
        assert_eq!(["a/1", "a/2", "a/3"].map(|pod| machine.take(pod, 1).unwrap()), [1, 2, 3]);
        let (ranges, first) = machine.open("a/1");
        ranges.release(&first).unwrap();
        fs::remove_dir_all(machine.open("a/3").1).unwrap();
        assert_eq!(["b/1", "b/2", "a/2"].map(|pod| machine.take(pod, 1).unwrap()), [1, 3, 2]);
    }

    #[test]
    fn after_a_boot_a_pod_gives_way_to_one_that_has_taken_its_range() {
        let machine = Machine::new();
        assert_eq!(machine.take("up/a", 1).unwrap(), 1);
        fs::remove_dir_all(machine.0.path().join("links")).unwrap();
        assert_eq!(["run/b", "up/a"].map(|pod| machine.take(pod, 1).unwrap()), [1, 2]);
    }
}
