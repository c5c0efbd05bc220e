//! A container's last words: the file that it may write, or else the end of its log.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use minke_cri::LogRecord;

const MAX_FILE_BYTES: u64 = 4096;
const MAX_LOG_BYTES: usize = 2048;
const MAX_LOG_LINES: usize = 80;
/// Shared equally by a pod's containers.
const MAX_POD_BYTES: usize = 12 * 1024;
/// Enough of a log to hold those lines with their timestamps, and a whole record before them.
const LOG_WINDOW_BYTES: u64 = 64 * 1024;

/// The container may run as anyone. It gets this one file as a mount, so it cannot put a link in its place.
pub(crate) fn create_file(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create(path)?.set_permissions(Permissions::from_mode(0o666))
}

/// `log` is read if the file is empty. What cannot be read holds no message.
pub(crate) fn read(file: &Path, log: Option<&Path>, containers_in_pod: usize) -> String {
    let mut message = tail(file, MAX_FILE_BYTES).unwrap_or_default();
    if let Some(log) = log.filter(|_| message.is_empty()) {
        message = last_output(&tail(log, LOG_WINDOW_BYTES).unwrap_or_default());
    }
    let mut message = String::from_utf8_lossy(&message).into_owned();
    message.truncate(message.floor_char_boundary(MAX_POD_BYTES / containers_in_pod.max(1)));
    message
}

fn tail(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn last_output(log: &[u8]) -> Vec<u8> {
    let records = log.rsplit(|byte| *byte == b'\n').filter_map(LogRecord::parse).take(MAX_LOG_LINES);
    let mut texts: Vec<_> = records.map(|record| [record.text, if record.ends_line { b"\n" } else { b"" }]).collect();
    texts.reverse();
    let mut output = texts.as_flattened().concat();
    output.split_off(output.len().saturating_sub(MAX_LOG_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(file: &str, log: Option<&str>, containers: usize) -> String {
        let directory = tempfile::tempdir().unwrap();
        let [file_path, log_path] = ["file", "log"].map(|name| directory.path().join(name));
        fs::write(&file_path, file).unwrap();
        fs::write(&log_path, log.unwrap_or_default()).unwrap();
        read(&file_path, log.map(|_| log_path.as_path()), containers)
    }

    #[test]
    fn the_file_wins_and_its_end_is_kept() {
        assert_eq!(message("why\n", Some("t stdout F log\n"), 1), "why\n");
        assert_eq!(message(&format!("lost{}", "x".repeat(4096)), None, 1), "x".repeat(4096));
        assert_eq!(message(&"é".repeat(2000), None, 7), "é".repeat(877));
        assert_eq!(message("", None, 1), "");
    }

    #[test]
    fn the_log_gives_its_last_lines_without_their_prefixes() {
        assert_eq!(message("", Some("t stdout F a b\nt stderr P c\nt stderr F d\nt stdout F \n"), 1), "a b\ncd\n\n");
        assert_eq!(message("", Some(&"t stdout F x\n".repeat(9000)), 1), "x\n".repeat(80));
        assert_eq!(message("", Some(&format!("t stdout F {}\n", "y".repeat(5000))), 1), "y".repeat(2047) + "\n");
    }
}
