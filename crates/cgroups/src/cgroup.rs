//! A cgroup's path, and its directory in each hierarchy.

use std::path::PathBuf;

use crate::hierarchies::Hierarchy;
use crate::{Error, Hierarchies, Result, Version};

/// One path in every mounted hierarchy. Only a name: making or dropping it changes nothing on the machine.
#[derive(Clone, Debug)]
pub struct Cgroup {
    pub(crate) hierarchies: Hierarchies,
    path: String,
}

impl Cgroup {
    pub(crate) fn new(hierarchies: Hierarchies, path: &str) -> Result<Self> {
        if !path.starts_with('/') {
            return Err(Error::invalid("cgroup path", path, "it must start with a slash"));
        }
        let names: Vec<_> = path.split('/').filter(|name| !name.is_empty()).collect();
        if !names.iter().all(|name| is_plain_name(name)) {
            return Err(Error::invalid("cgroup path", path, "it may not contain `.`, `..` or control characters"));
        }
        Ok(Self { hierarchies, path: format!("/{}", names.join("/")) })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn version(&self) -> Version {
        self.hierarchies.version()
    }

    /// The root is its own.
    pub fn parent(&self) -> Self {
        let above = self.path.rsplit_once('/').map(|(above, _)| above).filter(|above| !above.is_empty());
        Self { hierarchies: self.hierarchies.clone(), path: above.unwrap_or("/").to_owned() }
    }

    /// In any hierarchy.
    pub fn exists(&self) -> bool {
        self.directories().any(|(_, directory)| directory.exists())
    }

    /// Whether its name is that of one of systemd's scopes.
    pub fn is_scope(&self) -> bool {
        self.path.ends_with(".scope")
    }

    /// The same, or of a slice.
    pub fn is_unit(&self) -> bool {
        self.is_scope() || self.path.ends_with(".slice")
    }

    /// The cgroup called `name` directly below this one.
    pub fn child(&self, name: &str) -> Result<Self> {
        if !is_plain_name(name) {
            return Err(Error::invalid("cgroup name", name, "it must be one plain file name"));
        }
        self.hierarchies.cgroup(&format!("{}/{name}", self.path))
    }

    /// For each hierarchy, its name under /sys/fs/cgroup ("cpu,cpuacct", "unified", or "" on v2) and this cgroup's
    /// directory in it.
    pub fn directories(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        self.hierarchies.iter().map(|hierarchy| (hierarchy.name.as_str(), self.directory_in(hierarchy)))
    }

    pub(crate) fn directory_in(&self, hierarchy: &Hierarchy) -> PathBuf {
        hierarchy.root().join(self.path.trim_start_matches('/'))
    }

    /// The directory in the v2 hierarchy, which hybrid machines have too.
    pub(crate) fn v2_directory(&self) -> Option<PathBuf> {
        self.hierarchies.iter().find(|hierarchy| hierarchy.is_v2()).map(|hierarchy| self.directory_in(hierarchy))
    }

    /// Where the control file `name`, such as "memory.max", is or would be.
    pub(crate) fn control_file(&self, name: &str) -> Result<PathBuf> {
        let controller = controller_of(name);
        let is_v2 = self.hierarchies.version() == Version::V2;
        let hierarchy = self.hierarchies.iter().find(|hierarchy| is_v2 || hierarchy.has_v1_controller(controller));
        Ok(self.directory_in(hierarchy.ok_or_else(|| self.no_controller(controller))?).join(name))
    }

    pub(crate) fn no_controller(&self, controller: &str) -> Error {
        let version = self.hierarchies.version();
        Error::NoController { cgroup: self.path.clone(), controller: controller.to_owned(), version }
    }
}

pub(crate) fn controller_of(control_file: &str) -> &str {
    control_file.split_once('.').map_or(control_file, |(controller, _)| controller)
}

/// Whether `name`, joined to a directory, stays directly inside it.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(|c: char| c == '/' || c.is_control())
}
