//! The cgroup hierarchies and their controllers.

use minke_cgroups::{Hierarchies, Version};

use crate::finding::or_fine;
use crate::storage::is_read_only;
use crate::{Finding, Plan, Verdict};

/// Each with what its absence means. On v2 the last two are no controllers, and are always there.
const CONTROLLERS: [(&str, Verdict, &str); 5] = [
    ("cpu", Verdict::Failure, "a node cannot start"),
    ("memory", Verdict::Failure, "a node cannot start"),
    ("pids", Verdict::Warning, "a pod with a limit on its processes cannot start"),
    ("devices", Verdict::Failure, "containers cannot be kept from devices, and do not start"),
    ("cpuacct", Verdict::Warning, "the use of CPU is not measured"),
];

pub(crate) fn check(_: &Plan) -> Vec<Finding> {
    examine().unwrap_or_else(|error| vec![Finding::new(Verdict::Failure, error.to_string())])
}

/// Any other fault of theirs keeps a node from starting, and is named then.
pub(crate) fn silent_fault() -> Option<String> {
    let cgroups = Hierarchies::discover().ok().filter(|cgroups| cgroups.version() == Version::V1)?;
    (!cgroups.has_controller("devices")).then(|| "cgroup v1 has no devices controller".into())
}

fn examine() -> minke_cgroups::Result<Vec<Finding>> {
    let cgroups = Hierarchies::discover()?;
    let roots = Vec::from_iter(cgroups.cgroup("/minke")?.parent().directories().map(|(_, path)| path));
    let (layout, wanted) = match cgroups.version() {
        Version::V2 => ("v2", &CONTROLLERS[..3]),
        Version::V1 if roots.iter().any(|root| root.ends_with("unified")) => ("v1 (hybrid)", &CONTROLLERS[..]),
        Version::V1 => ("v1", &CONTROLLERS[..]),
    };
    let absent = wanted.iter().filter(|(name, ..)| !cgroups.has_controller(name)).map(|&(name, verdict, effect)| {
        let text = format!("cgroup {layout} has no {name} controller, so {effect}");
        Finding { remedy: Some(remedy(cgroups.version(), name)), ..Finding::new(verdict, text) }
    });
    let read_only = roots.iter().find(|root| is_read_only(root)).map(|root| {
        let root = root.display();
        let remedy =
            format!("if this is a container, make it a privileged one; or else: sudo mount -o remount,rw {root}");
        Finding::failure(format!("{root} is read-only"), remedy)
    });
    let names = Vec::from_iter(wanted.iter().map(|(name, ..)| *name)).join(", ");
    Ok(or_fine(absent.chain(read_only), format!("cgroup {layout}, with {names}")))
}

fn remedy(version: Version, name: &str) -> String {
    let otherwise = format!("add cgroup_enable={name} to the kernel's command line, and reboot");
    match version {
        Version::V1 => {
            format!("mount it with `mount -t cgroup -o {name} cgroup /sys/fs/cgroup/{name}`; or {otherwise}")
        }
        Version::V2 => format!("if this is a container, delegate the controller to it; or else {otherwise}"),
    }
}
