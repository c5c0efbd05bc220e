//! The checks that a hostPath volume's `type` asks for.

use std::fs::{self, DirBuilder, FileType, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt};
use std::path::Path;

use crate::failed;

/// Checks that `path` is of that `type`, after creating it if the type says so. An empty type checks nothing.
pub fn check_host_path(path: &Path, type_: &str) -> io::Result<()> {
    let (noun, matches): (_, fn(&FileType) -> bool) = match type_ {
        "" => return Ok(()),
        "Directory" | "DirectoryOrCreate" => ("directory", FileType::is_dir),
        "File" | "FileOrCreate" => ("file", FileType::is_file),
        "Socket" => ("socket file", FileType::is_socket),
        "CharDevice" => ("character device", FileType::is_char_device),
        "BlockDevice" => ("block device", FileType::is_block_device),
        _ => return Err(io::Error::new(ErrorKind::InvalidInput, format!("{type_:?} is not a hostPath type"))),
    };
    match type_ {
        "DirectoryOrCreate" if !path.exists() => DirBuilder::new().recursive(true).mode(0o755).create(path),
        "FileOrCreate" if !path.exists() => {
            OpenOptions::new().append(true).create(true).mode(0o644).open(path).map(drop)
        }
        _ => Ok(()),
    }
    .map_err(failed("create", path))?;
    let cause = match fs::metadata(path) {
        Ok(metadata) if matches(&metadata.file_type()) => return Ok(()),
        Ok(_) => String::new(),
        Err(error) => format!(": {error}"),
    };
    Err(io::Error::other(format!("hostPath type check failed: {} is not a {noun}{cause}", path.display())))
}
