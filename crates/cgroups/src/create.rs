//! Makes a cgroup that processes can enter and limits can be set on.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::hierarchies::Hierarchy;
use crate::{Cgroup, Error, Result, Version, file};

/// Another process may remove an empty parent just as its child is being made.
const ATTEMPTS: usize = 8;

impl Cgroup {
    /// Makes this cgroup and its parents. It is fine if they exist, or if others are making them too.
    ///
    /// On v2 it gets every controller that can be passed down to it. One that cannot is missed only by
    /// [`apply`](Self::apply), when a limit needs it.
    pub fn create(&self) -> Result<()> {
        self.hierarchies.iter().try_for_each(|hierarchy| {
            for _ in 1..ATTEMPTS {
                match self.create_in(hierarchy) {
                    Err(error) if error.is_absent() => {}
                    result => return result,
                }
            }
            self.create_in(hierarchy)
        })
    }

    fn create_in(&self, hierarchy: &Hierarchy) -> Result<()> {
        let directory = self.directory_in(hierarchy);
        let made = DirBuilder::new().recursive(true).mode(0o755).create(&directory);
        made.map_err(|cause| Error::io("create", &directory, cause))?;
        if self.hierarchies.version() == Version::V2 {
            let root = hierarchy.root();
            inherit_controllers(&root, &directory, &file::read(&root.join("cgroup.controllers"))?)?;
        } else if hierarchy.has_v1_controller("cpuset") {
            inherit_cpuset(&hierarchy.root(), &directory)?;
        }
        Ok(())
    }
}

fn parent_within<'a>(root: &Path, directory: &'a Path) -> Option<&'a Path> {
    directory.parent().filter(|_| directory != root)
}

/// Looks upwards only as far as controllers are missing, so below a prepared parent it costs one read.
fn inherit_controllers(root: &Path, directory: &Path, wanted: &str) -> Result<()> {
    let Some(parent) = parent_within(root, directory) else { return Ok(()) };
    if file::read(&directory.join("cgroup.controllers"))? == wanted {
        return Ok(());
    }
    inherit_controllers(root, parent, wanted)?;

    // Only the machine's true root, which has no cgroup.type, can both hold processes and pass controllers on. In
    // any other, enabling cpu or pids would succeed, but turn its children into cgroups that no process can enter.
    if parent.join("cgroup.type").exists() && !file::read(&parent.join("cgroup.procs"))?.is_empty() {
        return Ok(());
    }
    let available = file::read(&parent.join("cgroup.controllers"))?;
    let requests: Vec<_> = available.split_whitespace().map(|controller| format!("+{controller}")).collect();
    let control = parent.join("cgroup.subtree_control");
    if file::write(&control, &requests.join(" ")).is_err() {
        // One refusal, as of cpu while real-time tasks run, must not cost the others. `apply` reports what is missed.
        for request in &requests {
            let _ = file::write(&control, request);
        }
    }
    Ok(())
}

/// A new v1 cpuset has no CPUs and no memory nodes, and takes no process until it is given both.
fn inherit_cpuset(root: &Path, directory: &Path) -> Result<()> {
    let Some(parent) = parent_within(root, directory) else { return Ok(()) };
    if !file::read(&directory.join("cpuset.cpus"))?.trim().is_empty() {
        return Ok(());
    }
    inherit_cpuset(root, parent)?;
    // CPUs last: whoever sees them takes the cpuset for ready.
    for name in ["cpuset.mems", "cpuset.cpus"] {
        file::write(&directory.join(name), &file::read(&parent.join(name))?)?;
    }
    // From here down the kernel copies both by itself, and without rebuilding its scheduling domains.
    file::write(&directory.join("cgroup.clone_children"), "1")
}
