//! Finds paths in a stack of layers, by the rules of overlayfs.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;

use super::MergedView;
use crate::attributes::Attributes;
use crate::error::malformed;

/// The extended attribute that, set to `y`, hides what lower layers have in a directory.
pub(crate) const OPAQUE: &str = "trusted.overlay.opaque";
/// As in the kernel.
const MAX_SYMLINKS: usize = 40;

/// Something that is visible in the view.
#[derive(Clone)]
pub(crate) struct Node {
    /// Relative to the root, and free of symlinks.
    pub(crate) path: PathBuf,
    pub(crate) kind: FileType,
    /// The layers that it comes from, top first. Only a directory has several.
    pub(crate) layers: Vec<usize>,
}

/// Where a path leads, once its symlinks are followed.
pub(crate) struct Resolved {
    /// The last thing on the way that exists.
    pub(crate) reached: Node,
    /// The rest of the way.
    pub(crate) missing: Vec<OsString>,
    /// Whether the way aims outside the image: above the root, or at an absolute path that the image does not have.
    pub(crate) strays: bool,
}

impl Resolved {
    pub(crate) fn node(self) -> Option<Node> {
        self.missing.is_empty().then_some(self.reached)
    }
}

impl MergedView {
    pub(crate) fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        let layers = (0..self.layers.len()).rev().collect();
        let root = Node { path: PathBuf::new(), kind: FileType::Directory, layers };
        let (mut trail, mut missing, mut strays, mut links) = (Vec::<Node>::new(), Vec::new(), false, 0);
        let mut ahead: Vec<_> = steps(path, false).collect();
        while let Some((name, of_absolute_link)) = ahead.pop() {
            if name == ".." {
                strays |= missing.pop().is_none() && trail.pop().is_none();
                continue;
            }
            let node = if missing.is_empty() { self.child(trail.last().unwrap_or(&root), &name)? } else { None };
            match node {
                Some(link) if link.kind == FileType::Symlink => {
                    links += 1;
                    if links > MAX_SYMLINKS {
                        return Err(malformed(format!("{path:?} leads through too many symlinks")));
                    }
                    let (directory, name) = self.locate(&link)?;
                    let target = fs::readlinkat(directory, name, Vec::new())?;
                    let target = PathBuf::from(OsString::from_vec(target.into_bytes()));
                    if target.is_absolute() {
                        trail.clear();
                    }
                    ahead.extend(steps(&target, of_absolute_link || target.is_absolute()));
                }
                Some(node) if node.kind == FileType::Directory || ahead.is_empty() => trail.push(node),
                _ => {
                    strays |= of_absolute_link;
                    missing.push(name);
                }
            }
        }
        let reached = trail.pop().unwrap_or(root);
        Ok(Resolved { reached, missing, strays })
    }

    /// Looks `name` up in `directory`. A symlink is not followed.
    pub(crate) fn child(&self, directory: &Node, name: &OsStr) -> io::Result<Option<Node>> {
        let node = |kind, layers| Node { path: directory.path.join(name), kind, layers };
        let mut merged = Vec::new();
        for &layer in &directory.layers {
            let parent = self.open_in(layer, &directory.path)?;
            let stat = match fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => continue,
                stat => stat?,
            };
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => merged.push(layer),
                kind if merged.is_empty() && !is_whiteout(&stat) => return Ok(Some(node(kind, vec![layer]))),
                _ => break,
            }
            if is_opaque(open_directory(&parent, Path::new(name))?)? {
                break;
            }
        }
        Ok((!merged.is_empty()).then(|| node(FileType::Directory, merged)))
    }

    /// The names that any layer has in `directory`, hidden ones too.
    pub(crate) fn names(&self, directory: &Node) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for &layer in &directory.layers {
            for entry in fs::Dir::new(self.open_in(layer, &directory.path)?)? {
                names.insert(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
            }
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// The directory that holds the topmost copy of `node`, and its name there.
    pub(crate) fn locate<'a>(&self, node: &'a Node) -> io::Result<(OwnedFd, &'a OsStr)> {
        let layer = *node.layers.first().ok_or(Errno::NOENT)?;
        let directory = self.open_in(layer, node.path.parent().unwrap_or(&node.path))?;
        Ok((directory, node.path.file_name().unwrap_or(".".as_ref())))
    }

    pub(crate) fn attributes(&self, node: &Node) -> io::Result<Attributes> {
        let (directory, name) = self.locate(node)?;
        Attributes::read(&directory, name, &fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn open_in(&self, layer: usize, path: &Path) -> io::Result<OwnedFd> {
        let root = File::open(&self.layers[layer])?;
        if path.as_os_str().is_empty() { Ok(root.into()) } else { open_directory(root, path) }
    }
}

/// The names in `path`, last first, each paired with `mark`.
fn steps(path: &Path, mark: bool) -> impl Iterator<Item = (OsString, bool)> {
    let named = |step: &Component| matches!(step, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(named).map(move |step| (step.as_os_str().to_owned(), mark))
}

/// Opens a directory beneath `root`. The kernel refuses a path that has a symlink in it or leaves `root`.
pub(crate) fn open_directory(root: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS)?)
}

pub(crate) fn is_whiteout(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice && stat.st_rdev == 0
}

fn is_opaque(directory: OwnedFd) -> io::Result<bool> {
    let mut value = [0];
    match fs::fgetxattr(directory, OPAQUE, &mut value) {
        Err(Errno::NODATA | Errno::NOTSUP | Errno::RANGE) => Ok(false),
        length => Ok(length? == 1 && value == *b"y"),
    }
}
