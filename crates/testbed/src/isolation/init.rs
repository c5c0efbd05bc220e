//! Process 1 of the throwaway machine: furnishes it, starts the body and reaps orphans.

use std::ffi::CString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind_recursive, mount_change, mount_remount, unmount,
};
use rustix::process::{Pid, WaitOptions};

use super::cgroups::Layout;
use super::{HOSTNAME, HOSTS, RESOLV_CONF, SCRATCH, STAGE, own_executable};
use crate::tools::shell;

const HOME: &str = "/var/lib/home";
/// ext4, XFS, Btrfs and tmpfs, by `statfs` type: each can be an overlay's upper layer.
const UPPER_FILESYSTEMS: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994];

pub(super) fn run() -> i32 {
    assert!(rustix::process::getpid().is_init(), "{STAGE} is set, but this is not a throwaway machine");
    let executable = own_executable();
    let working_dir = env::current_dir().expect("find the working directory");
    let scratch = PathBuf::from(env::var_os(SCRATCH).expect("the warden names a scratch directory"));
    rustix::process::umask(0o022.into());

    mount_kernel_filesystems();
    mount_private_dirs(&scratch, &project_dirs(&executable));
    mount_etc(&scratch.join("etc"));
    mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC).expect("share the mounts");
    rustix::system::sethostname(HOSTNAME.as_bytes()).expect("set the host name");
    // A new network namespace copies this from the real machine.
    fs::write("/proc/sys/net/ipv4/ip_forward", "0").expect("switch forwarding off");
    shell("ip link set lo up");

    #[expect(clippy::zombie_processes, reason = "the loop below waits for every child")]
    let body = Command::new(executable)
        .args(env::args_os().skip(1))
        .current_dir(if working_dir.exists() { &working_dir } else { Path::new("/") })
        .env(STAGE, "body")
        .env("HOME", HOME)
        .spawn()
        .expect("start the test");
    loop {
        let ended = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).expect("wait");
        if let Some((_, status)) = ended.filter(|(pid, _)| *pid == Pid::from_child(&body)) {
            return status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0));
        }
    }
}

fn mount_kernel_filesystems() {
    let cgroups = Layout::read();
    for (kind, dir) in [("proc", "/proc"), ("sysfs", "/sys")] {
        unmount(dir, UnmountFlags::DETACH).unwrap_or_else(|error| panic!("unmount {dir}: {error}"));
        mount_new(kind, Path::new(dir), "");
    }
    cgroups.mount();
}

/// The checkout and the target directory.
fn project_dirs(executable: &Path) -> Vec<PathBuf> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let target = executable.ancestors().find(|dir| dir.join("CACHEDIR.TAG").exists()).unwrap_or(executable);
    checkout.into_iter().chain([target]).filter_map(|dir| dir.canonicalize().ok()).collect()
}

fn mount_private_dirs(scratch: &Path, project: &[PathBuf]) {
    if !UPPER_FILESYSTEMS.contains(&(rustix::fs::statfs(scratch).expect("statfs").f_type as u32)) {
        mount_new("tmpfs", scratch, "mode=700");
    }
    // Read-only, so that root can leave nothing there.
    for dir in project {
        bind(dir, dir);
        mount_remount(dir, MountFlags::BIND | MountFlags::RDONLY, "").expect("make the checkout read-only");
    }
    // All of /var/lib is replaced, since a mount point for /var/lib/minke would have to be made on the real machine.
    let private = [
        ("/tmp", 0o1777, false),
        ("/var/lib", 0o755, false),
        ("/var/log", 0o755, false),
        ("/run", 0o755, true),
        ("/dev/shm", 0o1777, true),
    ];
    for (dir, mode, in_memory) in private {
        let replacement = scratch.join(&dir[1..]);
        make_dir(&replacement);
        if in_memory {
            mount_new("tmpfs", &replacement, "");
        }
        fs::set_permissions(&replacement, fs::Permissions::from_mode(mode)).expect("set a directory's mode");
        for (kept, below) in project.iter().filter_map(|kept| Some((kept, kept.strip_prefix(dir).ok()?))) {
            let place = replacement.join(below);
            if kept.is_dir() {
                make_dir(&place);
            } else if !place.exists() {
                make_dir(place.parent().expect("a file has a parent"));
                fs::write(&place, "").expect("make a mount point");
            }
            bind(kept, &place);
        }
        if Path::new(dir).exists() {
            bind(&replacement, Path::new(dir));
        }
        // Or whatever a test mounts in there would show twice.
        let _ = unmount(&replacement, UnmountFlags::DETACH);
    }
    make_dir(Path::new("/var/lib/minke"));
    make_dir(Path::new(HOME));
}

fn mount_etc(layers: &Path) {
    // In memory, because unmounting an overlay syncs the whole filesystem of its upper layer.
    make_dir(layers);
    mount_new("tmpfs", layers, "");
    let (upper, work) = (layers.join("upper"), layers.join("work"));
    make_dir(&upper);
    make_dir(&work);
    for (name, content) in [("hosts", HOSTS), ("resolv.conf", RESOLV_CONF), ("hostname", HOSTNAME)] {
        fs::write(upper.join(name), content).expect("write a file of /etc");
    }
    let options = format!("lowerdir=/etc,upperdir={},workdir={}", upper.display(), work.display());
    mount_new("overlay", Path::new("/etc"), &options);
}

fn make_dir(dir: &Path) {
    fs::create_dir_all(dir).unwrap_or_else(|error| panic!("make {}: {error}", dir.display()));
}

fn bind(from: &Path, to: &Path) {
    mount_bind_recursive(from, to).unwrap_or_else(|error| panic!("bind onto {}: {error}", to.display()));
}

fn mount_new(kind: &str, dir: &Path, options: &str) {
    let options = CString::new(options).expect("options without NUL");
    mount(kind, dir, kind, MountFlags::empty(), &*options)
        .unwrap_or_else(|error| panic!("mount {kind} on {}: {error}", dir.display()));
}
