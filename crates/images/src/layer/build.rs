//! Lays a spooled layer out on top of the layers beneath it.
//!
//! Symlinks are followed by `MergedView`, never by the kernel: each change is made to one name in a directory that
//! was opened beneath the layer's root.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, AtFlags, FileType, Mode, XattrFlags};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

use super::{Change, Spool};
use crate::attributes::{Attributes, path_through};
use crate::error::{Doing, malformed};
use crate::view::{MAX_DEPTH, OPAQUE, copy_file, is_whiteout, open_directory};
use crate::{Error, MergedView, Result};

/// Whether a spool will be built again, on other layers. If so its files are copied rather than moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Later,
    Never,
}

impl Spool {
    /// Makes the new directory `root` this layer, as it is on top of `lower`.
    pub(crate) fn build(&self, root: &Path, lower: &[PathBuf], reuse: Reuse, stop: &CancellationToken) -> Result<()> {
        let mut builder = Builder {
            root: std::fs::create_dir(root).and_then(|()| File::open(root)).doing("create", root)?,
            files: File::open(&self.directory).doing("open", &self.directory)?,
            reuse,
            view: MergedView::new(&[lower, &[root.to_owned()]].concat()),
            own_layer: lower.len(),
            directories: BTreeMap::from([(PathBuf::new(), Attributes::PLAIN_DIRECTORY)]),
            last_opened: None,
        };
        let within = |path: &Path, error| Error::from(error).within(format_args!("entry {path:?}"));
        for (number, (path, change)) in self.changes.iter().enumerate() {
            if stop.is_cancelled() {
                return Err(Error::cancelled());
            }
            builder.apply(path, change, number).map_err(|error| within(path, error))?;
        }
        for (path, attributes) in &builder.directories {
            let directory = open_directory(&builder.root, path);
            let applied =
                directory.and_then(|directory| attributes.apply(directory, ".".as_ref(), FileType::Directory));
            applied.map_err(|error| within(path, error))?;
        }
        Ok(())
    }
}

struct Builder {
    root: File,
    files: File,
    reuse: Reuse,
    /// The lower layers and this one so far.
    view: MergedView,
    own_layer: usize,
    /// Every directory in this layer. Their attributes are set last, since adding an entry changes the time.
    directories: BTreeMap<PathBuf, Attributes>,
    last_opened: Option<(PathBuf, Rc<OwnedFd>)>,
}

/// A name in a directory of the layer being built.
struct Place<'a> {
    /// With no symlink in it.
    path: PathBuf,
    parent: Rc<OwnedFd>,
    name: &'a OsStr,
}

impl Builder {
    fn apply(&mut self, path: &Path, change: &Change, number: usize) -> io::Result<()> {
        let place = self.place(path)?;
        let (parent, name) = (place.parent.as_fd(), place.name);
        match change {
            Change::Directory(attributes) => self.make_directory(&place, attributes.clone()),
            Change::Whiteout => self.hide(&place),
            Change::Opaque => self.hide_contents(parent_of(&place.path)),
            Change::HardLink(target) => self.link(&place, target),
            Change::File => {
                self.clear(&place)?;
                let spooled = number.to_string();
                match self.reuse {
                    Reuse::Later => copy_file(&self.files, spooled.as_ref(), parent, name),
                    Reuse::Never => Ok(fs::renameat(&self.files, spooled, parent, name)?),
                }
            }
            Change::Symlink(target, attributes) => {
                self.clear(&place)?;
                fs::symlinkat(target, parent, name)?;
                attributes.apply(parent, name, FileType::Symlink)
            }
            Change::Special(kind, device, attributes) => {
                self.clear(&place)?;
                fs::mknodat(parent, name, *kind, Mode::empty(), *device)?;
                attributes.apply(parent, name, *kind)
            }
        }
    }

    /// Finds where `path` lands, and makes the directories above it that this layer lacks.
    fn place<'a>(&mut self, path: &'a Path) -> io::Result<Place<'a>> {
        let name = path.file_name().ok_or(Errno::INVAL)?;
        let mut parent = parent_of(path).to_owned();
        if !self.directories.contains_key(&parent) {
            let resolved = self.view.resolve(&parent)?;
            if resolved.strays {
                return Err(malformed("it escapes the image's root through a symlink"));
            }
            parent = PathBuf::new();
            for step in resolved.reached.path.iter().chain(resolved.missing.iter().map(OsStr::new)) {
                parent.push(step);
                if !self.directories.contains_key(&parent) {
                    self.inherit_directory(&parent)?;
                }
            }
        }
        Ok(Place { path: parent.join(name), parent: self.open(&parent)?, name })
    }

    /// Makes a directory that has no entry of its own, looking as it does in the layers beneath.
    fn inherit_directory(&mut self, path: &Path) -> io::Result<()> {
        let place = self.place(path)?;
        if fs::statat(&place.parent, place.name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|stat| !is_whiteout(&stat)) {
            return Err(malformed(format!("{path:?} is not a directory")));
        }
        let attributes = match self.view.resolve(path)?.node() {
            Some(node) if node.kind == FileType::Directory => self.view.attributes(&node)?,
            _ => Attributes::PLAIN_DIRECTORY,
        };
        self.make_directory(&place, attributes)
    }

    fn make_directory(&mut self, place: &Place, attributes: Attributes) -> io::Result<()> {
        if place.path.iter().count() > MAX_DEPTH {
            return Err(malformed(format!("it is nested deeper than {MAX_DEPTH} directories")));
        }
        if !self.directories.contains_key(&place.path) {
            let replaces = self.clear(place)?;
            fs::mkdirat(&place.parent, place.name, Mode::RWXU)?;
            // What it replaces hid the lower layers, and they must stay hidden.
            if replaces {
                self.hide_contents(&place.path)?;
            }
        }
        self.directories.insert(place.path.clone(), attributes);
        Ok(())
    }

    /// A whiteout never touches its own layer's entries, whatever their order.
    fn hide(&mut self, place: &Place) -> io::Result<()> {
        if self.directories.contains_key(&place.path) {
            return self.hide_contents(&place.path);
        }
        let parent = self.view.resolve(parent_of(&place.path))?.reached;
        // A whiteout with nothing to hide would show up in listings of its directory.
        if self.view.child(&parent, place.name)?.is_some_and(|node| node.layers != [self.own_layer]) {
            fs::mknodat(&place.parent, place.name, FileType::CharacterDevice, Mode::empty(), 0)?;
        }
        Ok(())
    }

    fn hide_contents(&mut self, directory: &Path) -> io::Result<()> {
        if directory.file_name().is_some() {
            return Ok(fs::fsetxattr(self.open(directory)?, OPAQUE, b"y", XattrFlags::empty())?);
        }
        // To overlayfs, the root of a layer is never opaque.
        for name in self.view.names(&self.view.resolve(directory)?.reached)? {
            let place = self.place(name.as_ref())?;
            self.hide(&place)?;
        }
        Ok(())
    }

    fn link(&mut self, place: &Place, target: &Path) -> io::Result<()> {
        let resolved = self.view.resolve(parent_of(target))?;
        if resolved.strays {
            return Err(malformed(format!("its hard link to {target:?} escapes the image's root through a symlink")));
        }
        let node = match (resolved.node(), target.file_name()) {
            (Some(parent), Some(name)) if parent.kind == FileType::Directory => self.view.child(&parent, name)?,
            _ => None,
        };
        let Some(node) = node.filter(|node| node.kind != FileType::Directory) else {
            return Err(malformed(format!("it is a hard link to {target:?}, which is not a file in the image")));
        };
        let source = self.place(&node.path)?;
        if node.layers != [self.own_layer] {
            // Lower layers are shared and never change, so the file is copied up, as overlayfs would do.
            let (directory, name) = self.view.locate(&node)?;
            copy_file(directory, name, &source.parent, source.name)?;
        }
        if source.path != place.path {
            self.clear(place)?;
            fs::linkat(&source.parent, source.name, &place.parent, place.name, AtFlags::empty())?;
        }
        Ok(())
    }

    /// Removes what an earlier entry put at `place`, and says whether there was anything.
    fn clear(&mut self, place: &Place) -> io::Result<bool> {
        if !self.directories.contains_key(&place.path) {
            return match fs::unlinkat(&place.parent, place.name, AtFlags::empty()) {
                Err(Errno::NOENT) => Ok(false),
                result => Ok(result.map(|()| true)?),
            };
        }
        let onward = self.directories.range(place.path.clone()..).map(|(path, _)| path);
        for path in onward.take_while(|path| path.starts_with(&place.path)).cloned().collect::<Vec<_>>() {
            self.directories.remove(&path);
        }
        self.last_opened = None;
        std::fs::remove_dir_all(path_through(place.parent.as_fd(), place.name)).map(|()| true)
    }

    fn open(&mut self, directory: &Path) -> io::Result<Rc<OwnedFd>> {
        if let Some((_, opened)) = self.last_opened.as_ref().filter(|(path, _)| path == directory) {
            return Ok(opened.clone());
        }
        let opened = Rc::new(open_directory(&self.root, directory)?);
        self.last_opened = Some((directory.to_owned(), opened.clone()));
        Ok(opened)
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
