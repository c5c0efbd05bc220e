//! Finds which cgroup hierarchies are mounted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FsWord;

use crate::{Cgroup, Error, Result, file};

const ROOT: &str = "/sys/fs/cgroup";
const V1_MAGIC: FsWord = 0x0027_e0eb;
const V2_MAGIC: FsWord = 0x6367_7270;

/// Which interface the controllers have. A hybrid machine is `V1`: its v2 hierarchy only tracks processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

/// The hierarchies mounted at /sys/fs/cgroup. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Hierarchies {
    version: Version,
    mounted: Arc<[Hierarchy]>,
}

#[derive(Debug)]
pub(crate) struct Hierarchy {
    /// The mount's name under /sys/fs/cgroup; empty if it is mounted right there.
    pub(crate) name: String,
    /// As /proc/self/cgroup lists them: joined by commas, and empty for the v2 hierarchy.
    controllers: String,
}

impl Hierarchies {
    /// Does not read the mount table, which grows with the number of containers.
    pub fn discover() -> Result<Self> {
        if is_mounted("", V2_MAGIC) {
            let only = Hierarchy { name: String::new(), controllers: String::new() };
            return Ok(Self { version: Version::V2, mounted: Arc::new([only]) });
        }
        let memberships = file::read(Path::new("/proc/self/cgroup"))?;
        let mounted: Arc<[_]> = memberships.lines().filter_map(|line| find(line.split(':').nth(1)?)).collect();
        if mounted.is_empty() {
            return Err(Error::NotMounted);
        }
        Ok(Self { version: Version::V1, mounted })
    }

    /// Plain files in `directory` stand for every controller's.
    #[cfg(test)]
    pub(crate) fn at(directory: &Path, version: Version) -> Self {
        let controllers = if version == Version::V1 { "cpu,cpuacct,memory,blkio,pids" } else { "" };
        let only = Hierarchy { name: directory.display().to_string(), controllers: controllers.to_owned() };
        Self { version, mounted: Arc::new([only]) }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether the machine has a controller, such as `hugetlb`.
    pub fn has_controller(&self, name: &str) -> bool {
        let lists_it = |list: String| list.split_whitespace().any(|own| own == name);
        self.iter().any(|hierarchy| match self.version {
            Version::V1 => hierarchy.has_v1_controller(name),
            Version::V2 => file::read(&hierarchy.root().join("cgroup.controllers")).is_ok_and(lists_it),
        })
    }

    /// Names the cgroup at an absolute path, whether or not it exists.
    pub fn cgroup(&self, path: &str) -> Result<Cgroup> {
        Cgroup::new(self.clone(), path)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Hierarchy> {
        self.mounted.iter()
    }
}

impl Hierarchy {
    pub(crate) fn is_v2(&self) -> bool {
        self.controllers.is_empty()
    }

    pub(crate) fn has_v1_controller(&self, controller: &str) -> bool {
        self.controllers.split(',').any(|own| own == controller)
    }

    pub(crate) fn root(&self) -> PathBuf {
        Path::new(ROOT).join(&self.name)
    }
}

/// A v1 hierarchy is mounted under the names of all its controllers, or failing that of one of them.
fn find(controllers: &str) -> Option<Hierarchy> {
    let name = if controllers.is_empty() {
        is_mounted("unified", V2_MAGIC).then_some("unified")?
    } else {
        let names = std::iter::once(controllers).chain(controllers.split(','));
        names.map(|name| name.trim_start_matches("name=")).find(|name| is_mounted(name, V1_MAGIC))?
    };
    Some(Hierarchy { name: name.to_owned(), controllers: controllers.to_owned() })
}

fn is_mounted(name: &str, magic: FsWord) -> bool {
    rustix::fs::statfs(Path::new(ROOT).join(name)).is_ok_and(|filesystem| filesystem.f_type == magic)
}
