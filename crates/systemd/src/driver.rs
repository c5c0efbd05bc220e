//! The kubelet's two cgroup drivers.

use minke_cgroups::{Cgroup, Hierarchies, Limits};

use crate::manager::Manager;
use crate::{Result, is_running, names, properties};

/// Who makes the cgroups above containers'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// minke, as plain directories.
    #[default]
    Cgroupfs,
    /// systemd, as transient slices.
    Systemd,
}

impl Driver {
    /// The cgroup that stands for a plain path, such as /kubepods/burstable.
    pub fn cgroup(self, hierarchies: &Hierarchies, path: &str) -> Result<Cgroup> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(hierarchies.cgroup("/")?, |parent, name| self.child(&parent, name))
    }

    pub fn child(self, parent: &Cgroup, name: &str) -> Result<Cgroup> {
        Ok(match self {
            Self::Cgroupfs => parent.child(name)?,
            Self::Systemd => parent.child(&names::child_slice(parent.name(), name))?,
        })
    }

    /// The plain name that a cgroup stands for, if it is one of this driver's.
    pub fn name_of(self, cgroup: &Cgroup) -> Option<String> {
        match self {
            Self::Cgroupfs => Some(cgroup.name().to_owned()),
            Self::Systemd => names::last_name(cgroup.name()),
        }
    }

    /// Makes it and its parents, and sets its limits. It is fine if it exists, whoever made it.
    pub fn create(self, cgroup: &Cgroup, limits: &Limits) -> Result<()> {
        if self == Self::Systemd {
            start_slice(cgroup, limits)?;
        }
        // Also for a slice: systemd does not know every controller, and does not say when the kernel refuses a limit.
        cgroup.create()?;
        Ok(cgroup.apply(limits)?)
    }

    /// Changes limits, for good.
    pub fn apply(self, cgroup: &Cgroup, limits: &Limits) -> Result<()> {
        if self == Self::Systemd {
            let properties = properties::of_limits(limits, cgroup.version());
            Manager::with(cgroup.name(), "set the limits of", |manager| manager.set(&properties))?;
        }
        Ok(cgroup.apply(limits)?)
    }
}

/// Removes a cgroup and all below it, which must hold no processes, and its unit if it has one. It may be gone already.
pub fn remove(cgroup: &Cgroup) -> Result<()> {
    if cgroup.is_unit() && cgroup.exists() && is_running() {
        // Stopping the unit would kill what is in it. This gives that a moment to leave, and fails if it stays.
        if cgroup.is_populated()? {
            cgroup.remove()?;
        }
        Manager::with(cgroup.name(), "stop", |manager| manager.stop())?;
    }
    Ok(cgroup.remove()?)
}

fn start_slice(cgroup: &Cgroup, limits: &Limits) -> Result<()> {
    // systemd would make a parent by itself, but stop that one at a shutdown, with all that is in it.
    let parent = cgroup.parent();
    if parent.is_unit() && !parent.exists() {
        start_slice(&parent, &Limits::default())?;
    }
    let mut all = properties::of_any_unit(&format!("Kubernetes pods in {}", cgroup.name()), cgroup.version());
    let first_limit = all.len();
    all.extend(properties::of_limits(limits, cgroup.version()));
    Manager::with(cgroup.name(), "start", |manager| {
        if manager.start_new(&all)? {
            return Ok(());
        }
        manager.set(&all[first_limit..])?;
        manager.start()
    })
}
