//! A set of files that changes all at once.
//!
//! The files are in a hidden directory that the link `..data` names, and each top-level name links through it. An
//! update fills a new directory and replaces that one link, which is also the event that programs watch for.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown, fchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::directory::SET_GROUP_ID;
use crate::{failed, remove_tree};

const DATA: &str = "..data";
const NEXT_DATA: &str = "..data_tmp";

/// By path within the volume.
pub type Files = BTreeMap<PathBuf, File>;

#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub content: Vec<u8>,
    pub mode: u32,
    /// Root, if none.
    pub owner: Option<u32>,
}

/// Makes `files` the whole content of `volume`, readable by `group`. Containers must mount the volume read-only.
pub fn write_files(volume: &Path, files: &Files, group: Option<u32>) -> io::Result<()> {
    let mut visible = files.keys().map(|path| top_level_name(path)).collect::<io::Result<BTreeSet<_>>>()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let version = format!("..{}.{:09}", now.as_secs(), now.subsec_nanos());
    if let Err(error) = fill(&volume.join(&version), files, group).and_then(|()| publish(volume, &version)) {
        return remove_tree(&volume.join(&version)).and(Err(error));
    }
    for name in &visible {
        let link = volume.join(name);
        match symlink(Path::new(DATA).join(name), &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(failed("link", &link)(error)),
            _ => {}
        }
    }
    visible.extend([OsStr::new(DATA), OsStr::new(&version)]);
    for entry in fs::read_dir(volume).map_err(failed("list", volume))? {
        let entry = entry?;
        let name = entry.file_name();
        // Anything else is not ours: it is the mount point of a nested volume, or a subPath made for a missing key.
        let ours = entry.file_type()?.is_symlink() || name.as_bytes().starts_with(b"..");
        if ours && !visible.contains(name.as_os_str()) {
            remove_tree(&entry.path())?;
        }
    }
    Ok(())
}

fn top_level_name(path: &Path) -> io::Result<&OsStr> {
    let mut parts = path.components().filter(|part| *part != Component::CurDir);
    match parts.next() {
        Some(Component::Normal(name))
            if !name.as_bytes().starts_with(b"..") && parts.all(|part| matches!(part, Component::Normal(_))) =>
        {
            Ok(name)
        }
        _ => Err(io::Error::new(
            ErrorKind::InvalidInput,
            format!("invalid path {path:?}: it must be relative, and must neither start with nor contain '..'"),
        )),
    }
}

fn fill(directory: &Path, files: &Files, group: Option<u32>) -> io::Result<()> {
    // A parent sorts before its children.
    let parents: BTreeSet<PathBuf> = files
        .keys()
        .flat_map(|path| path.ancestors().skip(1))
        .chain([Path::new("")])
        .map(|path| directory.join(path))
        .collect();
    for parent in &parents {
        fs::create_dir_all(parent)
            .and_then(|()| chown(parent, None, group))
            .and_then(|()| {
                fs::set_permissions(parent, Permissions::from_mode(0o755 | group.map_or(0, |_| SET_GROUP_ID)))
            })
            .map_err(failed("create", parent))?;
    }
    for (path, file) in files {
        let path = directory.join(path);
        write(&path, file, group).map_err(failed("write", &path))?;
    }
    Ok(())
}

fn write(path: &Path, file: &File, group: Option<u32>) -> io::Result<()> {
    let mut out = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    out.write_all(&file.content)?;
    fchown(&out, file.owner, group)?;
    out.set_permissions(Permissions::from_mode(file.mode & 0o777 | group.map_or(0, |_| 0o440)))
}

fn publish(volume: &Path, version: &str) -> io::Result<()> {
    let next = volume.join(NEXT_DATA);
    remove_tree(&next)?;
    symlink(version, &next).and_then(|()| fs::rename(&next, volume.join(DATA))).map_err(failed("update", volume))
}
