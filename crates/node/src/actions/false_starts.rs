//! Starts that failed through no fault of the container's.

use std::path::Path;

use minke_cri::ContainerStatus;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use crate::context::PodContext;

pub(super) fn is_start_error(status: &ContainerStatus) -> bool {
    status.reason == "StartError"
}

/// containerd failed at the last step of a start, so the program may have run although it has no start time.
pub(super) fn may_have_run(status: &ContainerStatus) -> bool {
    is_start_error(status) && status.message.starts_with("failed to start containerd task")
}

/// containerd rolls a start back if its caller hangs up, as a node that is killed does.
pub(super) fn was_rolled_back(status: &ContainerStatus) -> bool {
    let is_cancelled = ["context canceled", "signal: killed"].iter().any(|words| status.message.contains(words));
    // The OCI runtime says the second of those too, of a container whose memory limit is too low for it.
    is_start_error(status) && is_cancelled && !may_have_run(status) && !status.message.contains("OCI runtime")
}

/// A volume's update between the create and the start deletes the file that a subPath pins, which then cannot be mounted.
pub(super) fn has_lost_a_sub_path(context: &PodContext, status: &ContainerStatus) -> bool {
    let [sub_paths, _] = context.paths.volume_roots();
    let mut pins =
        status.mounts.iter().map(|mount| Path::new(&mount.host_path)).filter(|it| it.starts_with(&sub_paths));
    // Without a word to its server, if it has one.
    let is_deleted =
        |pin| statx(CWD, pin, AtFlags::STATX_DONT_SYNC, StatxFlags::NLINK).is_ok_and(|it| it.stx_nlink == 0);
    is_start_error(status) && pins.any(is_deleted)
}
