//! A part of a volume, pinned by a bind mount so that a link swapped in later cannot redirect it.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fchmod, fstat, mkdirat, open, openat, openat2};
use rustix::io::Errno;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

use crate::{failed, remove_tree};

/// The kernel gives up on `..` in a link whenever anything on the machine is renamed or mounted meanwhile.
const MAX_RESOLVE_TRIES: usize = 128;

/// Mounts `sub_path` of `volume` at `target`, in place of what was there. A missing path is made as directories.
pub fn bind_sub_path(volume: &Path, sub_path: &Path, target: &Path) -> io::Result<()> {
    let source = Volume::open(volume)?.open_or_create(sub_path)?;
    remove_tree(target)?;
    if FileType::from_raw_mode(fstat(&source)?.st_mode).is_dir() {
        fs::create_dir_all(target)
    } else {
        target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(target, ""))
    }
    .map_err(failed("create", target))?;
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
    open_tree(&source, "", flags)
        .and_then(|tree| move_mount(tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH))
        .map_err(failed("mount at", target))
}

struct Volume {
    /// Without links.
    path: PathBuf,
    root: OwnedFd,
}

impl Volume {
    fn open(path: &Path) -> io::Result<Self> {
        let path = fs::canonicalize(path).map_err(failed("open", path))?;
        let root = open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map_err(failed("open", &path))?;
        Ok(Self { path, root })
    }

    fn open_or_create(&self, sub_path: &Path) -> io::Result<OwnedFd> {
        let mut reached = PathBuf::new();
        let mut current = self.root.try_clone()?;
        for part in sub_path.components() {
            let name = match part {
                Component::Normal(name) => name,
                Component::CurDir => continue,
                _ => return Err(io::Error::new(ErrorKind::InvalidInput, "it must be relative, without '..'")),
            };
            reached.push(name);
            current = match self.resolve(&reached) {
                Err(Errno::NOENT) => self.create(&current, Path::new(name)).and_then(|()| self.resolve(&reached)),
                found => found,
            }
            .map_err(|errno| match errno {
                Errno::XDEV => io::Error::other(format!("{} is a link that leaves the volume", reached.display())),
                _ => failed("open", &reached)(errno),
            })?;
        }
        Ok(current)
    }

    fn resolve(&self, path: &Path) -> Result<OwnedFd, Errno> {
        match self.open_beneath(path) {
            // An absolute link may still lead back inside. This only picks a path: the kernel checks it again.
            Err(Errno::XDEV) => {
                let real = fs::canonicalize(self.path.join(path)).map_err(|_| Errno::XDEV)?;
                self.open_beneath(&Path::new(".").join(real.strip_prefix(&self.path).map_err(|_| Errno::XDEV)?))
            }
            result => result,
        }
    }

    fn open_beneath(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
        (0..MAX_RESOLVE_TRIES)
            .map(|_| openat2(&self.root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve))
            .find(|result| !matches!(result, Err(Errno::AGAIN)))
            .unwrap_or(Err(Errno::AGAIN))
    }

    /// A new directory gets the volume's own mode, so that whoever may write to one may write to the other.
    fn create(&self, parent: &OwnedFd, name: &Path) -> Result<(), Errno> {
        let mode = Mode::from_raw_mode(fstat(&self.root)?.st_mode);
        match mkdirat(parent, name, mode) {
            Err(Errno::EXIST) => return Ok(()),
            result => result?,
        }
        fchmod(openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?, mode)
    }
}
