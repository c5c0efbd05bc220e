//! What a node keeps on disk of each pod, so that the next process knows more than the runtime and the API can tell.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::PodStatus;
use minke_lifecycle::{Marks, Remains};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use crate::context::PodContext;
use crate::is_static;

pub(crate) const FORMAT: u32 = 1;

static BOOT: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into());

#[derive(Serialize, Deserialize)]
struct Record<Status, M> {
    format: u32,
    boot: String,
    status: Status,
    marks: M,
}

/// It is not synced: a record that a power cut has damaged is done without.
pub(crate) fn write(context: &PodContext, status: &PodStatus, marks: &Marks) -> io::Result<()> {
    let bytes = serde_json::to_vec(&Record { format: FORMAT, boot: BOOT.clone(), status, marks })?;
    let (path, spare) = (context.paths.record(), context.paths.record().with_extension("spare"));
    let mut file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&spare)?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    // Emptying a file, or renaming one over another, makes ext4 write it out first. An exchange does not.
    renameat_with(CWD, &spare, CWD, &path, RenameFlags::EXCHANGE).or_else(|_| fs::rename(&spare, &path))
}

/// Adds what the pod's record has, as far as it still holds.
pub(crate) fn recall(context: &PodContext, remains: &mut Remains, is_orphan: bool) {
    let path = context.paths.record();
    let Record { boot, mut status, mut marks, .. } = match read(&path) {
        Ok(record) => record,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return,
        Err(error) => return tracing::warn!("doing without {}: {error}", path.display()),
    };
    let stays_ended = is_orphan || boot == *BOOT && *context.node.roster().shutting_down.borrow();
    if is_static(&context.pod) && !stays_ended {
        // Nothing replaces a static pod, so whatever ended it, it goes on if its restart policy says so.
        (status.phase, marks) = (None, marks.without_ending());
    }
    if boot == *BOOT {
        (remains.status, remains.marks) = (Some(status), marks);
    } else if context.pod.status.as_ref().is_none_or(|of_api| of_api.start_time.is_none()) {
        remains.status = Some(status);
    }
}

/// It is [`recall`] that warns of a record that cannot be read.
pub(crate) fn status_in_this_boot(path: &Path) -> Option<PodStatus> {
    read(path).ok().filter(|record| record.boot == *BOOT).map(|record| record.status)
}

fn read(path: &Path) -> io::Result<Record<PodStatus, Marks>> {
    let record: Record<_, _> = serde_json::from_value(serde_json::from_slice(&fs::read(path)?)?)?;
    match record.format {
        FORMAT => Ok(record),
        other => Err(io::Error::other(format!("its format is {other}, and this minke knows only {FORMAT}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn format_1_is_read_whole_and_a_later_one_is_not_read() {
        let moment = json!({"secs": 9, "nanos": 1});
        let stop = json!({
            "cause": {"FailedProbe": "Liveness"}, "began_at": "2030-01-01T00:00:00Z", "deadline": moment,
            "is_in_pre_stop": true, "earliest_kill": moment,
        });
        let marks = json!({
            "deadline": moment,
            "verdict": {"Evicted": {"message": "Too big.", "node_pressure": true}},
            "runs": {"main": {"attempt": 2, "crashes": 1, "stop": stop}},
        });
        let mut stored = json!({"format": 1, "boot": "b", "status": {"phase": "Running"}, "marks": marks});
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, stored.to_string()).unwrap();
        assert_eq!(json!(read(file.path()).unwrap()), stored);

        stored["format"] = 2.into();
        fs::write(&file, stored.to_string()).unwrap();
        assert!(read(file.path()).is_err_and(|error| error.to_string().contains("format is 2")));
    }
}
