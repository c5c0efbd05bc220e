//! The files of one run's log: `N.log`, and before it `N.log.<YYYYMMDD-hhmmss>`, the older of which end in `.gz`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use jiff::{SignedDuration, Timestamp};

pub(crate) const COMPRESSED: &str = "gz";

pub(crate) struct Rotated {
    pub path: PathBuf,
    pub time: Timestamp,
    pub is_compressed: bool,
}

/// The restart count in the name of any of a log's files.
pub(crate) fn run_of(file_name: &str) -> Option<u32> {
    file_name.split_once(".log")?.0.parse().ok()
}

/// Oldest first. Where a crash left a file in both forms, the compressed one comes right after the other.
pub(crate) fn rotated(log: &Path) -> io::Result<Vec<Rotated>> {
    let (Some(directory), Some(name)) = (log.parent(), log.file_name()) else { return Ok(Vec::new()) };
    let prefix = format!("{}.", name.display());
    let parse = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let suffix = name.to_str()?.strip_prefix(&prefix)?;
        let (stamp, is_compressed) = match suffix.split_once('.') {
            Some((stamp, extension)) => (extension == COMPRESSED).then_some((stamp, true))?,
            None => (suffix, false),
        };
        let time = format!("{}Z", stamp.replace('-', "T")).parse().ok()?;
        Some(Rotated { path: entry.path(), time, is_compressed })
    };
    let mut all: Vec<_> = fs::read_dir(directory)?.flatten().filter_map(parse).collect();
    all.sort_by_key(|file| (file.time, file.is_compressed));
    Ok(all)
}

/// Names give the order, so each is a second past the last at least, even in a flood or after the clock was set back.
pub(crate) fn next_name(log: &Path, newest: Option<Timestamp>, now: Timestamp) -> PathBuf {
    let earliest = newest.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
    let time = earliest.map_or(now, |earliest| earliest.max(now));
    log.with_added_extension(format!("{time:.0}").replace(['-', ':', 'Z'], "").replace('T', "-"))
}

/// An open file of a log. It stays readable whatever becomes of its name.
#[derive(Clone)]
pub(crate) struct Segment {
    pub file: Arc<File>,
    pub is_compressed: bool,
    /// The part of the file that is of interest.
    pub start: u64,
    pub end: u64,
}

impl Segment {
    pub(crate) fn open(path: &Path, is_compressed: bool) -> io::Result<Self> {
        Ok(Self { file: Arc::new(File::open(path)?), is_compressed, start: 0, end: u64::MAX })
    }

    /// All that is kept of a log, in order.
    pub(crate) fn open_all(log: &Path) -> io::Result<Vec<Self>> {
        let mut rotated = rotated(log)?;
        rotated.dedup_by_key(|file| file.time);
        let files = rotated.iter().map(|file| (file.path.as_path(), file.is_compressed)).chain([(log, false)]);
        let opened = files.map(|(path, is_compressed)| Self::open(path, is_compressed));
        opened.filter(|it| !it.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)).collect()
    }

    pub(crate) fn into_contents(self) -> Box<dyn Read + Send> {
        match self.is_compressed {
            true => Box::new(Unpacked(Some(MultiGzDecoder::new(self)))),
            false => Box::new(self),
        }
    }
}

impl Read for Segment {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = usize::try_from(self.end.saturating_sub(self.start)).unwrap_or(usize::MAX).min(buffer.len());
        let mut count = self.file.read_at(&mut buffer[..room], self.start)?;
        // Operators empty a large log with `truncate`.
        if count == 0 && room > 0 && self.file.metadata()?.len() < self.start {
            self.start = 0;
            count = self.file.read_at(&mut buffer[..room], 0)?;
        }
        self.start += count as u64;
        Ok(count)
    }
}

/// Ends where the archive is damaged, so that one bad file does not hide all newer ones.
struct Unpacked(Option<MultiGzDecoder<Segment>>);

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.as_mut().map_or(Ok(0), |decoder| decoder.read(buffer)).or_else(|error| {
            tracing::warn!("skipping the rest of a compressed log: {error}");
            self.0 = None;
            Ok(0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_always_sorts_last() {
        let name = |newest: Option<&str>| {
            let now = "2020-12-31T23:59:59.7Z".parse().unwrap();
            next_name(Path::new("c/3.log"), newest.map(|time| time.parse().unwrap()), now)
        };
        assert_eq!(name(None), Path::new("c/3.log.20201231-235959"));
        assert_eq!(name(Some("2020-01-01T00:00:00Z")), Path::new("c/3.log.20201231-235959"));
        assert_eq!(name(Some("2020-12-31T23:59:59Z")), Path::new("c/3.log.20210101-000000"));
        assert_eq!(name(Some("2022-02-03T04:05:06Z")), Path::new("c/3.log.20220203-040507"));
    }
}
