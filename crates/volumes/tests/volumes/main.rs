//! Volumes on a real kernel.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod disks;
mod files;
mod mounts;
mod persistent;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use minke_volumes::check_host_path;

fn mode_and_group(path: impl AsRef<Path>) -> (u32, u32) {
    let metadata = fs::metadata(path).unwrap();
    (metadata.mode() & 0o7777, metadata.gid())
}

#[test]
fn a_host_path_must_be_of_its_type_and_is_created_only_on_request() {
    let host = tempfile::tempdir().unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(host.path().join("socket")).unwrap();
    for (path, type_, refusal) in [
        ("a/dir", "", None),
        ("a/dir", "Directory", Some("is not a directory: No such file")),
        ("a/file", "FileOrCreate", Some("cannot create")),
        ("a/dir", "DirectoryOrCreate", None),
        ("a/dir", "Directory", None),
        ("a/dir", "FileOrCreate", Some("is not a file")),
        ("a/file", "FileOrCreate", None),
        ("a/file", "File", None),
        ("a/file", "Socket", Some("is not a socket")),
        ("socket", "Socket", None),
        ("/dev/null", "CharDevice", None),
        ("/dev/null", "BlockDevice", Some("is not a block device")),
    ] {
        let error = check_host_path(&host.path().join(path), type_).err().map(|error| error.to_string());
        assert_eq!(error.is_some(), refusal.is_some(), "{path} as {type_}: {error:?}");
        assert!(error.unwrap_or_default().contains(refusal.unwrap_or_default()), "{path} as {type_}");
    }
}
