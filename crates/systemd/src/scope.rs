//! Delegated scopes: systemd makes one, and writes to no cgroup below it.

use minke_cgroups::Cgroup;

use crate::manager::Manager;
use crate::names::ROOT_SLICE;
use crate::{Result, properties};

/// Moves a process into `cgroup`, whose parent is a scope that is started around it unless it is there.
///
/// The scope lasts for as long as any process is below it. None stays in the scope itself, since only a cgroup without
/// processes can pass controllers on.
pub fn hold(cgroup: &Cgroup, pid: u32, description: &str) -> Result<()> {
    let scope = cgroup.parent();
    let slice = scope.parent();
    let mut properties = properties::of_any_unit(description, scope.version());
    properties.extend(properties::of_delegated_scope(if slice.path() == "/" { ROOT_SLICE } else { slice.name() }, pid));
    // One that is there may still be starting, if this is a second try.
    Manager::with(scope.name(), "start", |it| if it.start_new(&properties)? { Ok(()) } else { it.start() })?;
    cgroup.create()?;
    cgroup.take(pid)?;
    // Only now can it get its controllers.
    Ok(cgroup.create()?)
}
