//! OCI's `createContainer` hooks: programs of the host's that add to a container's root before it starts.
//!
//! They expect the host's files, with that root mounted in the bundle. So the launcher takes the root to a private copy
//! of the host's mount namespace, and brings it back with whatever they have mounted in it.

use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oci_spec::runtime::{Hook, Spec};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{CWD, MemfdFlags};
use rustix::mount::{MountPropagationFlags, MoveMountFlags};
use rustix::process::Signal;
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::{Root, mount, stage};
use crate::child::Child;
use crate::protocol::{Container, ROOT};
use crate::sys::{self, CStrings, Fork, Forked};

/// For a hook that names none. The node waits little longer for a start.
const TIME_LIMIT_SECONDS: i64 = 100;
const MAX_MESSAGE_BYTES: u64 = 2 << 10;

pub(super) struct Hooks<'a> {
    hooks: &'a [Hook],
    container: &'a Container,
    /// What each reads on its input.
    state: String,
    host_mounts: File,
}

impl<'a> Hooks<'a> {
    /// Call it in the host's mount namespace. None if the container has no hook.
    pub(super) fn of(spec: &'a Spec, container: &'a Container) -> Result<Option<Self>> {
        let Some(all) = spec.hooks() else { return Ok(None) };
        let mut others = all.clone();
        others.set_create_container(None);
        ensure!(others == Default::default(), "of OCI's hooks, only createContainer is supported");
        let state = serde_json::json!({
            "ociVersion": spec.version(), "id": container.id, "status": "creating",
            "pid": std::process::id(), "bundle": container.bundle.to_string_lossy(),
        });
        let hooks = all.create_container().as_deref().unwrap_or_default();
        Ok(Some(Self { hooks, container, state: state.to_string(), host_mounts: File::open("/proc/self/ns/mnt")? }))
    }

    /// Returns the root as they have left it, in a new copy of the empty namespace.
    pub(super) fn run(self, root: Root, empty_mounts: BorrowedFd<'_>) -> Result<Root> {
        let tree = mount::clone_tree(&root, Path::new(""), true)?;
        stage::join(self.host_mounts.as_fd())?;
        sys::unshare(UnshareFlags::NEWNS)?;
        rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let place = self.container.bundle.join(ROOT);
        attach(tree, &place)?;

        // No process of the pod may see one that has the host's files.
        let of_the_pod = File::open("/proc/self/ns/pid_for_children")?;
        move_into_link_name_space(File::open("/proc/self/ns/pid")?.as_fd(), None)?;
        for hook in self.hooks {
            self.run_one(hook).with_context(|| format!("running the hook {}", hook.path().display()))?;
        }
        move_into_link_name_space(of_the_pod.as_fd(), None)?;

        let tree = mount::clone_tree(CWD, &place, true)?;
        stage::enter(empty_mounts)?;
        attach(tree, Path::new(ROOT))?;
        Root::open(ROOT)
    }

    fn run_one(&self, hook: &Hook) -> Result<()> {
        let program = CString::new(hook.path().as_os_str().as_bytes())?;
        let texts = |texts: &Option<Vec<String>>| {
            texts.iter().flatten().map(|text| CString::new(&**text)).collect::<Result<Vec<_>, _>>()
        };
        let arguments =
            Some(texts(hook.args())?).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![program.clone()]);
        let (arguments, environment) = (CStrings::new(arguments), CStrings::new(texts(hook.env())?));
        let [input, output] =
            ["state", "output"].map(|name| rustix::fs::memfd_create(name, MemfdFlags::CLOEXEC).map(File::from));
        let (mut input, mut output) = (input?, output?);
        input.write_all(self.state.as_bytes())?;
        input.rewind()?;

        // As the first process of a namespace, it takes all that it has started with it when it ends.
        let child = match sys::fork(Fork { own_pids: true, ..Fork::default() })? {
            Forked::Parent(pid) => Child::adopt(pid)?,
            Forked::Child(child) => child.run(|| {
                let execute = || -> std::io::Result<()> {
                    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
                    rustix::stdio::dup2_stdin(&input)?;
                    rustix::stdio::dup2_stdout(&output)?;
                    rustix::stdio::dup2_stderr(&output)?;
                    rustix::process::chdir(&self.container.bundle)?;
                    rustix::process::umask(0o022.into());
                    sys::unblock_signals();
                    Err(sys::execute(&program, &arguments, &environment))
                };
                if let Err(error) = execute() {
                    let _ = write!(&output, "{error}");
                }
                sys::exit(127)
            }),
        };
        let limit = Timespec { tv_sec: hook.timeout().unwrap_or(TIME_LIMIT_SECONDS), tv_nsec: 0 };
        let is_late = rustix::event::poll(&mut [PollFd::new(&child, PollFlags::IN)], Some(&limit)) != Ok(1);
        child.kill();
        match child.wait() {
            _ if is_late => bail!("it has not finished within {}s", limit.tv_sec),
            0 => Ok(()),
            code => {
                let mut said = Vec::new();
                output.rewind()?;
                output.take(MAX_MESSAGE_BYTES).read_to_end(&mut said)?;
                bail!("it has ended with {code}: {}", String::from_utf8_lossy(&said).trim())
            }
        }
    }
}

fn attach(tree: impl AsFd, place: &Path) -> Result<()> {
    rustix::fs::mkdir(place, 0o755.into())?;
    Ok(rustix::mount::move_mount(tree, "", CWD, place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
