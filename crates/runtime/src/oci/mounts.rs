//! What is mounted in a container, in order.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minke_cgroups::Version;
use minke_cri::{self as cri, LinuxContainerSecurityContext, MountPropagation, NamespaceMode};
use minke_keeper::protocol::Users;
use oci_spec::runtime::Mount;
use rustix::fs::{AtFlags, CWD, StatxFlags};

use super::{Request, clean_path, id_mappings, image_of};
use crate::error::invalid;

const CGROUPS: &str = "/sys/fs/cgroup";

pub(super) fn list(request: &Request<'_>, security: &LinuxContainerSecurityContext) -> Result<Vec<Mount>> {
    let (of_images, of_host): (Vec<_>, _) = request.config.mounts.iter().partition(|it| image_of(it).is_some());
    let mut volumes = Vec::new();
    for asked in of_host {
        volumes.push(with_ids(volume(asked)?, request.sandbox.users.filter(|_| !asked.uid_mappings.is_empty()))?);
    }
    for declared in request.image_volumes {
        volumes.push(with_ids(volume(declared)?, request.sandbox.users)?);
    }
    // Their layers are id-mapped, as a root's are.
    volumes.extend(of_images.iter().zip(request.mounted_images).map(|(asked, image)| {
        mount(clean_path(&asked.container_path), "bind", &image.source, "rbind,rprivate,ro,noexec,nosuid,nodev")
    }));
    let claimed = |path: &Path| volumes.iter().any(|volume| volume.destination() == path);
    let mut mounts = standard(request, security);
    // A volume replaces the standard mount at its path, and a volume on /dev all those below it.
    mounts.retain(|mount| {
        !(claimed(mount.destination()) || mount.destination().starts_with("/dev") && claimed(Path::new("/dev")))
    });
    mounts.extend(volumes);
    // Parents first, so that none hides another.
    mounts.sort_by_key(|mount| mount.destination().components().count());
    Ok(mounts)
}

fn standard(request: &Request<'_>, security: &LinuxContainerSecurityContext) -> Vec<Mount> {
    let access = |read_only| if read_only { "ro" } else { "rw" };
    let (kernel, settings) = (access(!security.privileged), access(security.readonly_rootfs));
    let files = &request.sandbox.files;
    let shm = if request.sandbox.namespaces().ipc() == NamespaceMode::Node { "/dev/shm".into() } else { files.shm() };
    let mut mounts = vec![
        mount("/proc", "proc", "proc", "nosuid,noexec,nodev"),
        mount("/dev", "tmpfs", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
        mount("/dev/pts", "devpts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
        mount("/dev/mqueue", "mqueue", "mqueue", "nosuid,noexec,nodev"),
        mount("/dev/shm", "bind", shm, "rbind,rprivate,rw"),
        mount("/sys", "sysfs", "sysfs", &format!("nosuid,noexec,nodev,{kernel}")),
        mount("/etc/hostname", "bind", files.hostname(), &format!("rbind,rprivate,{settings}")),
        mount("/etc/resolv.conf", "bind", files.resolv_conf(), &format!("rbind,rprivate,{settings}")),
    ];
    mounts.push(if security.privileged && request.cgroup_version() == Version::V2 {
        // It has no cgroup namespace, so the paths in its /proc/self/cgroup start at the host's root.
        mount(CGROUPS, "bind", CGROUPS, "rbind,rprivate,rw")
    } else {
        mount(CGROUPS, "cgroup", "cgroup", &format!("nosuid,noexec,nodev,relatime,{kernel}"))
    });
    let from_host = request.image.host_paths().iter();
    mounts.extend(from_host.map(|path| mount(path, "bind", path, "rbind,rprivate,rro,rnosuid,rnodev")));
    mounts
}

fn volume(asked: &cri::Mount) -> Result<Mount> {
    if asked.recursive_read_only && asked.propagation() != MountPropagation::Private {
        return Err(invalid("a recursively read-only mount must be private, or a writable one could appear below it"));
    }
    let on_host = Path::new(&asked.host_path);
    // Without a word to its server, if it has one: that may have stopped answering, and this thread serves every pod.
    if rustix::fs::statx(CWD, on_host, AtFlags::STATX_DONT_SYNC, StatxFlags::empty()).is_err() {
        std::fs::create_dir_all(on_host).with_context(|| format!("making {}", on_host.display()))?;
    }
    let propagation = match asked.propagation() {
        MountPropagation::Private => "rprivate",
        MountPropagation::HostToContainer => {
            require_propagation(on_host, |mount| mount.is_shared || mount.is_slave).map(|()| "rslave")?
        }
        MountPropagation::Bidirectional => require_propagation(on_host, |mount| mount.is_shared).map(|()| "rshared")?,
    };
    let access = match (asked.readonly, asked.recursive_read_only) {
        (false, false) => "rw",
        (true, false) => "ro",
        (true, true) => "rro",
        (false, true) => return Err(invalid("a recursively read-only mount must be read-only")),
    };
    Ok(mount(clean_path(&asked.container_path), "bind", on_host, &format!("rbind,{propagation},{access}")))
}

/// A file that is root's on the disk is then the pod's root's.
fn with_ids(mut mount: Mount, users: Option<Users>) -> Result<Mount> {
    if let Some(Users { uids, gids }) = users {
        let options = mount.options().iter().flatten().cloned().chain(["idmap".to_owned()]).collect();
        mount.set_options(Some(options));
        mount.set_uid_mappings(Some(id_mappings(uids)?)).set_gid_mappings(Some(id_mappings(gids)?));
    }
    Ok(mount)
}

/// Mounts propagate only if the host's mount lets them. Otherwise the request would do nothing.
fn require_propagation(path: &Path, suffices: fn(&minke_mounts::Mount) -> bool) -> Result<()> {
    let mount = minke_mounts::of(path)?;
    if mount.as_ref().is_some_and(suffices) {
        return Ok(());
    }
    let point = mount.as_ref().map_or(Path::new("/"), |mount| &mount.point).display();
    Err(invalid(format!("mounts under {} cannot propagate: run `mount --make-shared {point}`", path.display())))
}

fn mount(destination: impl Into<PathBuf>, kind: &str, source: impl Into<PathBuf>, options: &str) -> Mount {
    let mut mount = Mount::default();
    mount
        .set_destination(destination.into())
        .set_typ(Some(kind.to_owned()))
        .set_source(Some(source.into()))
        .set_options(Some(options.split(',').map(String::from).collect()));
    mount
}
