//! The spawner: a small process that forks a keeper for each pod.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use minke_cgroups::{Cgroup, Entrance, Hierarchies};
use rustix::process::DumpableBehavior;
use serde::{Deserialize, Serialize};

use crate::protocol::Reply;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, holder, keeper, rootfs};

/// The `argv[0]` that makes the program a spawner.
pub(crate) const PROGRAM_NAME: &str = "minke-keeper";

/// What to fork, for the descriptors that come with the message.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Keeper,
    Holder,
}

/// What every keeper inherits.
pub(crate) struct Machine {
    pub(crate) cgroups: Hierarchies,
    /// That of all keepers.
    pub(crate) own_cgroup: Cgroup,
    /// A mount namespace with one empty mount. Copying it costs the same however many mounts the host has.
    pub(crate) empty_mounts: OwnedFd,
    /// Those that a keeper leaves for its pod's. A supervisor goes back to them.
    pub(crate) host_namespaces: Vec<File>,
}

impl Machine {
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.host_namespaces.iter().map(AsFd::as_fd).chain([self.empty_mounts.as_fd()])
    }

    fn entrance(&self) -> Result<Entrance> {
        let cgroup = &self.own_cgroup;
        Ok(cgroup.entrance().or_else(|_| cgroup.create().and_then(|()| cgroup.entrance()))?)
    }
}

/// Never returns in a process that [`Spawner::start`](crate::Spawner::start) made. Call it before starting a thread.
pub fn take_over_if_spawner() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_some_and(|name| name == PROGRAM_NAME) {
        let cgroup = arguments.next().unwrap_or_default();
        std::process::exit(i32::from(serve(&cgroup.to_string_lossy()).is_err()));
    }
}

fn serve(cgroup: &str) -> Result<()> {
    // What it inherited stays open, as a lock may be among that. Each keeper closes it all.
    let runtime = Channel::from(rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdin(), 3)?);
    // Stdout is /dev/null. Keepers must not inherit the runtime's socket as their stdin.
    rustix::stdio::dup2_stdin(rustix::stdio::stdout())?;

    // A failure here is the answer to every request, which is where someone is listening for it.
    let prepared = prepare(cgroup);
    while let Some(request) = runtime.receive()? {
        if let Order::Holder = request.message {
            // If there is none, the sockets close with their owner.
            let _ = prepared.as_ref().map(|machine| fork_holder(machine, request.fds));
            continue;
        }
        for client in request.fds.into_iter().map(Channel::from) {
            let failure = match &prepared {
                Ok(machine) => fork_keeper(machine, &client).err().map(|error| Reply::failed(&error)),
                Err(error) => Some(Reply::failed(error)),
            };
            if let Some(failure) = failure {
                // Closing a socket with a message unread would reset it, and lose the reply.
                let _ = client.receive::<serde::de::IgnoredAny>();
                let _ = client.send(&failure, &[]);
            }
        }
    }
    Ok(())
}

fn prepare(cgroup: &str) -> Result<Machine> {
    rustix::thread::set_name(c"minke-spawner")?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Modes come from the container's configuration, whatever the user's shell had set.
    rustix::process::umask(rustix::fs::Mode::empty());
    sys::reset_signals();
    sys::never_wait_for_children();
    let cgroups = Hierarchies::discover()?;
    let cgroup = cgroups.cgroup(cgroup)?;
    // systemd has to make a scope before anything is made in it.
    if !cgroup.parent().is_scope() {
        cgroup.create()?;
    }
    let empty_mounts = rootfs::make_empty_namespace().context("making an empty mount namespace")?;
    let host_namespaces = ["net", "ipc", "uts"].map(|kind| File::open(format!("/proc/self/ns/{kind}")));
    let host_namespaces = host_namespaces.into_iter().collect::<Result<_, _>>()?;
    Ok(Machine { cgroups, own_cgroup: cgroup, empty_mounts, host_namespaces })
}

fn fork_holder(machine: &Machine, fds: Vec<OwnedFd>) -> Result<()> {
    let entrance = machine.entrance()?;
    match sys::fork(Fork { cgroup: entrance.clone_into(), ..Fork::default() })? {
        Forked::Parent(_) => Ok(()),
        Forked::Child(process) => process.run(|| drop(entrance.join().map(|()| holder::serve(fds)))),
    }
}

fn fork_keeper(machine: &Machine, client: &Channel) -> Result<()> {
    let entrance = machine.entrance()?;
    match sys::fork(Fork { cgroup: entrance.clone_into(), ..Fork::default() }).context("forking a keeper")? {
        Forked::Parent(_) => Ok(()),
        Forked::Child(process) => process.run(|| {
            let started = entrance.join().map_err(Into::into).and_then(|()| {
                sys::close_all_except(&machine.descriptors().chain([client.as_fd()]).collect::<Vec<_>>())?;
                keeper::Keeper::set_up(machine, client)
            });
            match started {
                Ok(keeper) => keeper.serve(),
                Err(error) => drop(client.send(&Reply::failed(&error), &[])),
            }
        }),
    }
}
