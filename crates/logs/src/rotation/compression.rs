//! Compresses a log's rotated files, except the newest, which log collectors may still be reading.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::task::spawn_blocking;

use super::Rotator;
use crate::files::{self, COMPRESSED};

/// The next rotation cancels this one's work. So a flood, whose files are removed at once, costs no compression.
const CALM: Duration = Duration::from_secs(1);

pub(super) fn unfinished(rotated: &Path) -> PathBuf {
    rotated.with_added_extension("tmp")
}

pub(super) async fn compress_older(rotator: Arc<Rotator>, log: PathBuf) {
    tokio::time::sleep(CALM).await;
    // Once begun it runs to its end, so that nothing half done is left.
    tokio::spawn(async move {
        let _turn = rotator.compressor.acquire().await;
        let mut rotated = files::rotated(&log).unwrap_or_default();
        rotated.pop();
        for file in rotated.iter().rev().filter(|file| !file.is_compressed) {
            if let Err(error) = compress(&rotator, &log, &file.path).await {
                let _ = fs::remove_file(unfinished(&file.path));
                if error.kind() != io::ErrorKind::NotFound {
                    tracing::warn!("cannot compress {}: {error}", file.path.display());
                }
            }
        }
    });
}

async fn compress(rotator: &Rotator, log: &Path, rotated: &Path) -> io::Result<()> {
    let path = rotated.to_owned();
    spawn_blocking(move || write_archive(&path)).await??;
    let ledger = rotator.logs.ledgers.of(log);
    let _lock = ledger.lock().await;
    // A file that was removed meanwhile must not come back.
    fs::metadata(rotated)?;
    fs::rename(unfinished(rotated), rotated.with_added_extension(COMPRESSED))?;
    fs::remove_file(rotated)
}

fn write_archive(rotated: &Path) -> io::Result<()> {
    let original = File::open(rotated)?;
    let metadata = original.metadata()?;
    let archive =
        OpenOptions::new().write(true).create(true).truncate(true).mode(metadata.mode()).open(unfinished(rotated))?;
    let mut encoder = GzEncoder::new(archive, Compression::new(2));
    io::copy(&mut BufReader::with_capacity(64 << 10, &original), &mut encoder)?;
    let archive = encoder.finish()?;
    archive.set_modified(metadata.modified()?)?;
    archive.sync_data()
}
