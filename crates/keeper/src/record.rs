//! The last that a keeper said of a container, kept in its bundle for a runtime that was not there to hear it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use crate::protocol::{Reply, decode, encode};

const RECORD: &str = "report";
const DRAFT: &str = "report.new";

/// Not synced: a record need not outlive the boot that its container ran in.
pub(crate) fn keep(bundle: &Path, reply: &Reply) -> io::Result<()> {
    let mut draft = File::options().write(true).create(true).truncate(true).mode(0o600).open(bundle.join(DRAFT))?;
    draft.write_all(&encode(reply)?)?;
    fs::rename(bundle.join(DRAFT), bundle.join(RECORD))
}

/// [`Reply::Started`], [`Reply::Exited`] or [`Reply::Failed`], and when it was said. `None` if no start has got so far.
pub fn last_report(bundle: &Path) -> io::Result<Option<(Reply, SystemTime)>> {
    let path = bundle.join(RECORD);
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some((decode(&bytes?)?, fs::metadata(&path)?.modified()?))),
    }
}
