//! Chooses the cgroup driver, and limits all pods together.

use anyhow::{Context, Result, bail};
use minke_cgroups::Cgroup;
use minke_cri::{CgroupDriver, ErrorKind, Runtime};
use minke_settings::Settings;
use minke_systemd::Driver;
use minke_usage::Pids;

use super::configs::Configs;
use super::remote::patiently;

/// The runtime's word wins, since it puts the containers into the cgroups that the node names.
pub(super) async fn choose_driver(settings: &Settings, runtime: &dyn Runtime) -> Result<Driver> {
    let reported = match patiently(|| runtime.cgroup_driver()).await {
        Err(error) if error.kind == ErrorKind::Unimplemented => None,
        answer => Some(answer.context("asking the container runtime for its cgroup driver")?),
    };
    let (driver, remark) = choose(reported, settings.cgroups.wants_systemd, minke_systemd::is_running)?;
    remark.inspect(|remark| tracing::warn!("{remark}"));
    Ok(driver)
}

fn choose(
    reported: Option<CgroupDriver>,
    wants_systemd: bool,
    has_systemd: impl Fn() -> bool,
) -> Result<(Driver, Option<&'static str>)> {
    Ok(match (reported, wants_systemd) {
        (Some(CgroupDriver::Systemd), _) | (None, true) if has_systemd() => (Driver::Systemd, None),
        (Some(CgroupDriver::Systemd), _) => bail!(
            "the container runtime uses the systemd cgroup driver, but systemd is not running here: set the runtime to \
             cgroupfs (in containerd, SystemdCgroup = false)"
        ),
        // It is what kubeadm writes on any machine, and no runtime could use that driver here either.
        (None, true) => (
            Driver::Cgroupfs,
            Some(
                "cgroupDriver is systemd, but systemd is not running here, so the driver is cgroupfs; the runtime must \
                 use that too (in containerd, SystemdCgroup = false)",
            ),
        ),
        (Some(CgroupDriver::Cgroupfs), true) => {
            (Driver::Cgroupfs, Some("cgroupDriver is systemd, but the runtime's driver is cgroupfs, and that is used"))
        }
        (_, false) => (Driver::Cgroupfs, None),
    })
}

pub(super) fn bound_pods(configs: &Configs, cgroup: &Cgroup) -> Result<()> {
    let is_enforced = configs.settings.cgroups.enforce_allocatable;
    let bounds = if is_enforced { configs.unreserved } else { configs.capacity };
    let reserved = if is_enforced { configs.settings.reserved.pids.value() } else { 0 };
    let pids = Pids::read().filter(|_| reserved > 0).and_then(|pids| i64::try_from(pids.limit).ok());
    let pids = pids.map(|limit| limit.saturating_sub(reserved).max(1));
    minke_node::bound_all_pods(configs.cgroup_driver, cgroup, bounds.milli_cpu, Some(bounds.memory_bytes), pids)
        .context("setting the limits of all pods together")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_wins_and_a_setting_that_is_overruled_is_warned_of() {
        let (systemd, cgroupfs) = (Some(CgroupDriver::Systemd), Some(CgroupDriver::Cgroupfs));
        for (reported, wanted, is_running, expected) in [
            (systemd, false, true, Some((Driver::Systemd, false))),
            (systemd, true, false, None),
            (cgroupfs, true, true, Some((Driver::Cgroupfs, true))),
            (None, true, true, Some((Driver::Systemd, false))),
            (None, true, false, Some((Driver::Cgroupfs, true))),
            (None, false, true, Some((Driver::Cgroupfs, false))),
        ] {
            let chosen = choose(reported, wanted, || is_running).ok();
            assert_eq!(chosen.map(|(driver, remark)| (driver, remark.is_some())), expected, "{reported:?}, {wanted}");
        }
    }
}
