//! One mount, from its source on the host to its place in the container.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use minke_cgroups::Cgroup;
use oci_spec::runtime as oci;
use rustix::fs::{CWD, FileType, Mode, OFlags, XattrFlags};
use rustix::io::Errno;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::options::Options;
use super::{Owner, Root, devices};
use crate::sys::{self, MountChange};
use crate::users::UserNamespace;

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;

pub(super) struct Mount<'a> {
    destination: &'a Path,
    options: Options<'a>,
    source: Source<'a>,
    owner: Owner<'a>,
}

enum Source<'a> {
    /// A detached copy of a part of the host's tree.
    Tree(OwnedFd),
    /// A new filesystem. It is made late, since sysfs, mqueue and proc belong to their maker's namespaces.
    Filesystem { kind: &'a str, name: &'a Path },
    /// The container's own cgroup in each v1 hierarchy, by the hierarchy's name.
    Hierarchies(Vec<(String, OwnedFd)>),
}

impl<'a> Mount<'a> {
    pub(super) fn open(mount: &'a oci::Mount, cgroup: &Cgroup, owner: Owner<'a>) -> Result<Self> {
        let options = Options::parse(mount.options().as_deref().unwrap_or_default());
        let kind = mount.typ().as_deref().unwrap_or_default();
        let name = mount.source().as_deref().unwrap_or(Path::new(kind));
        let source = match (options.bind, kind) {
            (Some(recursive), _) => {
                let tree = bind_source(name, recursive, &options)?;
                if options.maps_ids {
                    map_ids(&tree, owner.users.context("the pod has no user namespace to map ids to")?, name)?;
                }
                Source::Tree(tree)
            }
            (None, "cgroup") => {
                let open = |(name, path): (&str, PathBuf)| Ok((name.to_owned(), bind_source(&path, false, &options)?));
                let mut trees = cgroup.directories().map(open).collect::<Result<Vec<_>>>()?;
                match trees.pop_if(|(name, _)| name.is_empty()) {
                    Some((_, unified)) => Source::Tree(unified),
                    None => Source::Hierarchies(trees),
                }
            }
            (None, _) => Source::Filesystem { kind, name },
        };
        Ok(Self { destination: mount.destination(), options, source, owner })
    }

    /// For a bind mount whose source is at no path.
    pub(super) fn of_tree(mount: &'a oci::Mount, tree: OwnedFd, owner: Owner<'a>) -> Result<Self> {
        let options = Options::parse(mount.options().as_deref().unwrap_or_default());
        restrict(&tree, &options)?;
        Ok(Self { destination: mount.destination(), options, source: Source::Tree(tree), owner })
    }

    pub(super) fn destination(&self) -> &'a Path {
        self.destination
    }

    pub(super) fn is_bind(&self) -> bool {
        self.options.bind.is_some()
    }

    pub(super) fn attach(self, root: &Root) -> Result<()> {
        let destination = self.destination;
        self.try_attach(root).with_context(|| format!("mounting {}", destination.display()))
    }

    fn try_attach(self, root: &Root) -> Result<()> {
        let Self { destination, options, source, owner } = self;
        match source {
            Source::Tree(tree) => attach(&tree, root, destination),
            Source::Filesystem { kind, name } => {
                if matches!(kind, "proc" | "sysfs") {
                    // Or the image would choose where these land, away from the paths that get masked.
                    let linked = matches!(root.open_without_links(destination, OFlags::PATH), Err(Errno::LOOP));
                    ensure!(!linked, "the image has a symbolic link there");
                }
                let data = options.data.iter().map(|option| with_host_ids(option, owner.users));
                let mut data = data.collect::<Result<Vec<_>>>()?;
                let make = |data: &[String]| new_filesystem(kind, name, data, options.attributes, owner.label);
                let made = make(&data).or_else(|error| {
                    // An older devpts takes no group from 2³¹ up. Without one, a terminal has its opener's.
                    data.retain(|option| !option.starts_with("gid="));
                    if kind == "devpts" && owner.users.is_some() { make(&data) } else { Err(error) }
                });
                attach(&made?, root, destination)
            }
            Source::Hierarchies(trees) => {
                let holder = new_filesystem(
                    "tmpfs",
                    Path::new("tmpfs"),
                    &["mode=755"],
                    options.attributes - READ_ONLY,
                    owner.label,
                )?;
                attach(&holder, root, destination)?;
                for (name, tree) in trees {
                    attach(&tree, root, &destination.join(&name))?;
                    // As on the host, `cpu` leads to `cpu,cpuacct`.
                    for controller in name.split(',').filter(|controller| *controller != name) {
                        rustix::fs::symlinkat(&name, &holder, controller)?;
                    }
                }
                Ok(sys::change_mount(holder.as_fd(), MountChange::set(options.attributes & READ_ONLY), false)?)
            }
        }
    }
}

pub(super) fn clone_tree(from: impl AsFd, path: &Path, recursive: bool) -> io::Result<OwnedFd> {
    let mut flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
    flags.set(OpenTreeFlags::AT_RECURSIVE, recursive);
    Ok(rustix::mount::open_tree(from, path, flags)?)
}

/// The tree has its restrictions before anything can see it. It also keeps those of the host's mount.
fn bind_source(path: &Path, recursive: bool, options: &Options<'_>) -> Result<OwnedFd> {
    ensure!(options.data.is_empty(), "a bind mount has no option {:?}", options.data.join(","));
    let tree = clone_tree(CWD, path, recursive).and_then(|tree| restrict(&tree, options).map(|()| tree));
    tree.with_context(|| format!("opening {} on the host", path.display()))
}

fn restrict(tree: &OwnedFd, options: &Options<'_>) -> io::Result<()> {
    let (propagation, below) = options.propagation.unwrap_or((MountPropagationFlags::PRIVATE, true));
    sys::change_mount(tree.as_fd(), MountChange::propagation(propagation), below)?;
    let changes = [(options.attributes, false), (options.recursive_attributes, true)];
    let mut changes = changes.into_iter().filter(|(attributes, _)| !attributes.is_empty());
    changes.try_for_each(|(attributes, below)| sys::change_mount(tree.as_fd(), MountChange::set(attributes), below))
}

/// `path` is where the tree came from. The mounts below it keep the host's ids.
pub(super) fn map_ids(tree: &OwnedFd, users: &UserNamespace, path: &Path) -> Result<()> {
    match sys::change_mount(tree.as_fd(), MountChange::map_ids(users.as_fd()), false) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => bail!(
            "the filesystem of {} has no id-mapped mounts, which a pod with a user namespace needs: NFS has none, and \
             tmpfs has them from Linux 6.3",
            path.display()
        ),
        mapped => mapped.with_context(|| format!("mapping the ids of {}", path.display())),
    }
}

/// A filesystem's option names an owner by the pod's id, and the kernel reads it as the mounter's.
fn with_host_ids(option: &str, users: Option<&UserNamespace>) -> Result<String> {
    let (key, id, range) = match (option.split_once('='), users) {
        (Some((key @ "uid", id)), Some(users)) => (key, id, users.ids.uids),
        (Some((key @ "gid", id)), Some(users)) => (key, id, users.ids.gids),
        _ => return Ok(option.to_owned()),
    };
    let on_host = id.parse().ok().and_then(|id| range.on_host(id));
    Ok(format!("{key}={}", on_host.with_context(|| format!("the pod's user namespace has no {key} {id}"))?))
}

/// `label` is SELinux's, for those kinds that the policy does not label itself.
fn new_filesystem(
    kind: &str,
    name: &Path,
    data: &[impl AsRef<str>],
    attributes: MountAttrFlags,
    label: Option<&str>,
) -> Result<OwnedFd> {
    let context =
        rustix::mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC).with_context(|| format!("opening {kind}"))?;
    rustix::mount::fsconfig_set_string(&context, "source", name)?;
    for option in data.iter().map(AsRef::as_ref) {
        match option.split_once('=') {
            Some((key, value)) => rustix::mount::fsconfig_set_string(&context, key, value),
            None => rustix::mount::fsconfig_set_flag(&context, option),
        }
        .with_context(|| format!("setting the option {option}"))?;
    }
    if let Some(label) = label.filter(|_| matches!(kind, "tmpfs" | "devpts")) {
        rustix::mount::fsconfig_set_string(&context, "context", label).context("setting the SELinux label")?;
    }
    rustix::mount::fsconfig_create(&context)?;
    let mount = rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?;
    // It exists already, as a part of the IPC namespace, so it takes no options.
    if let Some(label) = label.filter(|_| kind == "mqueue") {
        let top = rustix::fs::openat(&mount, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        match rustix::fs::fsetxattr(top, "security.selinux", label.as_bytes(), XattrFlags::empty()) {
            Ok(()) | Err(Errno::OPNOTSUPP) => {}
            Err(error) => return Err(error).context("setting the SELinux label"),
        }
    }
    Ok(mount)
}

pub(super) fn attach(tree: &OwnedFd, root: &Root, destination: &Path) -> Result<()> {
    let kind = if is_directory(tree)? { FileType::Directory } else { FileType::RegularFile };
    let target = root.make(destination, kind).context("making the mount point")?;
    ensure!(!root.is(target.as_fd())?, "it leads to the container's root");
    match (kind, is_directory(&target)?) {
        (FileType::Directory, false) => bail!("the source is a directory, and the container has a file there"),
        (FileType::RegularFile, true) => bail!("the source is a file, and the container has a directory there"),
        _ => Ok(place(tree, target.as_fd())?),
    }
}

pub(super) fn make_read_only(root: &Root, path: &Path) -> Result<()> {
    let Some(target) = find_if_present(root, path)? else { return Ok(()) };
    let tree = clone_tree(&target, Path::new(""), true)?;
    sys::change_mount(tree.as_fd(), MountChange::set(READ_ONLY), true)?;
    Ok(place(&tree, target.as_fd())?)
}

/// Covers a directory with an empty one, and a file with /dev/null.
pub(super) fn mask(root: &Root, path: &Path, label: Option<&str>) -> Result<()> {
    let Some(target) = find_if_present(root, path)? else { return Ok(()) };
    let cover = if is_directory(&target)? {
        new_filesystem("tmpfs", Path::new("tmpfs"), &["ro"], READ_ONLY, label)?
    } else {
        clone_tree(devices::open_null(root)?, Path::new(""), false)?
    };
    Ok(place(&cover, target.as_fd())?)
}

fn find_if_present(root: &Root, path: &Path) -> rustix::io::Result<Option<OwnedFd>> {
    match root.find(path) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        found => found.map(Some),
    }
}

fn place(tree: &OwnedFd, target: BorrowedFd<'_>) -> rustix::io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    rustix::mount::move_mount(tree, "", target, "", flags)
}

pub(super) fn is_directory(file: &OwnedFd) -> rustix::io::Result<bool> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode) == FileType::Directory)
}
