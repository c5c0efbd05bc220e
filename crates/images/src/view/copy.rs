//! Copies files and trees out of layers.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::lookup::{Node, open_directory};
use super::{MAX_DEPTH, MergedView};
use crate::attributes::Attributes;
use crate::error::malformed;

pub(super) fn tree(view: &MergedView, source: &Node, destination: &Path) -> io::Result<()> {
    if source.layers.is_empty() {
        return Ok(());
    }
    std::fs::create_dir_all(destination)?;
    Tree { view, root: File::open(destination)?, linked: HashMap::new() }.fill(source, Path::new(""))
}

struct Tree<'a> {
    view: &'a MergedView,
    root: File,
    /// Where the first copy of each file with several names went, by layer and inode.
    linked: HashMap<(Vec<usize>, u64), PathBuf>,
}

impl Tree<'_> {
    fn fill(&mut self, source: &Node, path: &Path) -> io::Result<()> {
        if path.components().count() > MAX_DEPTH {
            return Err(malformed(format!("{:?} is nested deeper than {MAX_DEPTH} directories", source.path)));
        }
        let target = open_directory(&self.root, path)?;
        for name in self.view.names(source)? {
            let Some(node) = self.view.child(source, &name)? else { continue };
            if node.kind == FileType::Directory {
                fs::mkdirat(&target, &name, Mode::RWXU)?;
                self.fill(&node, &path.join(&name))?;
                continue;
            }
            let (directory, _) = self.view.locate(&node)?;
            let stat = fs::statat(&directory, &name, AtFlags::SYMLINK_NOFOLLOW)?;
            let identity = (node.layers, stat.st_ino);
            if let Some(first) = self.linked.get(&identity) {
                fs::linkat(&self.root, first, &target, &name, AtFlags::empty())?;
                continue;
            }
            file(&directory, &name, &target, &name)?;
            if stat.st_nlink > 1 {
                self.linked.insert(identity, path.join(&name));
            }
        }
        self.view.attributes(source)?.apply(&target, ".".as_ref(), FileType::Directory)
    }
}

/// Copies anything but a directory, with its attributes.
pub(crate) fn file(from: impl AsFd, name: &OsStr, to: impl AsFd, new_name: &OsStr) -> io::Result<()> {
    let stat = fs::statat(&from, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let kind = FileType::from_raw_mode(stat.st_mode);
    match kind {
        FileType::RegularFile => drop(io::copy(&mut open_file(&from, name)?, &mut create_file(&to, new_name)?)?),
        FileType::Symlink => fs::symlinkat(fs::readlinkat(&from, name, Vec::new())?, &to, new_name)?,
        _ => fs::mknodat(&to, new_name, kind, Mode::empty(), stat.st_rdev)?,
    }
    Attributes::read(&from, name, &stat)?.apply(&to, new_name, kind)
}

pub(super) fn open_file(directory: impl AsFd, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(fs::openat(directory, name, flags, Mode::empty())?.into())
}

pub(crate) fn create_file(directory: impl AsFd, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(fs::openat(directory, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}
