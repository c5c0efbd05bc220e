//! The supervisor: has an OCI runtime's program start one process, and stands for that process until it exits.
//!
//! Such a program leaves its process, and perhaps others, as orphans. The supervisor takes them in, so the keeper has
//! one child for each process, as with its own launcher. It kills the process on SIGTERM, and exits with its code.

mod console;
mod invocation;

use std::fs;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use minke_cgroups::Cgroup;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use self::console::Console;
use self::invocation::Workspace;
use crate::child::{UNKNOWN_CODE, exit_code};
use crate::launcher::{self, KeeperEnds, Pod, Task, stdio};
use crate::protocol::{Container, Handler, Stdin};
use crate::rootfs::Handover;
use crate::{Channel, cgroup, sys};

pub(crate) fn run(pod: Pod<'_>, handler: &Handler, container: &Container, task: Task<'_>, keeper: Channel) -> ! {
    sys::block_signals();
    let mut process = None;
    let started = start(pod, handler, container, task, &mut process)
        .and_then(|(pid, cgroup, ends)| launcher::report_fork(&keeper, pid, &cgroup, &ends));
    if let Err(error) = started {
        process.into_iter().for_each(kill);
        launcher::report_failure(&keeper, &error);
        sys::exit(UNKNOWN_CODE);
    }
    drop(keeper);
    sys::exit(process.map_or(UNKNOWN_CODE, |pid| wait(pid, Reap::AnyChild).code))
}

/// `made` is set as soon as there is a process, which a later failure must not leave behind.
fn start(
    pod: Pod<'_>,
    handler: &Handler,
    container: &Container,
    task: Task<'_>,
    made: &mut Option<Pid>,
) -> Result<(Pid, Cgroup, KeeperEnds)> {
    let machine = pod.machine;
    rustix::thread::set_name(c"minke-handler")?;
    rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // A program takes the namespaces that it is run in for the host's.
    for namespace in &machine.host_namespaces {
        rustix::thread::move_into_link_name_space(namespace.as_fd(), None).context("leaving the pod's namespaces")?;
    }
    let spec = launcher::read_config(&container.bundle, task)?;
    let (process, linux) = launcher::supported_parts(&spec)?;
    let cgroup = cgroup::locate(&machine.cgroups, linux)?;

    let workspace = Workspace::make(handler, &container.bundle)?;
    let mut handover = None;
    let (mut invocation, keep_input_open) = match task {
        Task::Container { .. } => {
            let bundle = &handover.insert(Handover::begin(pod, &spec, container)?).bundle;
            // In every hierarchy, though the program may leave some out: it is killed and measured by this name.
            cgroup.create()?;
            (workspace.invoke("create").option("--bundle", bundle), container.stdin != Stdin::Empty)
        }
        Task::Exec { .. } => {
            handover = Handover::for_command(pod)?;
            let description = workspace.file("process.json");
            fs::write(&description, serde_json::to_vec(process)?)?;
            (workspace.invoke("exec").word("--detach").option("--process", description), true)
        }
    };
    let console = (process.terminal() == Some(true)).then(|| Console::listen(&workspace)).transpose()?;
    if let Some(console) = &console {
        invocation = invocation.option("--console-socket", console.address());
    }
    let user = stdio::user_on_host(process, pod.users)?;
    let streams = stdio::pipes(user, keep_input_open)?;
    let ran = invocation.option("--pid-file", workspace.pid_file()).word(&container.id).run(&streams);
    *made = workspace.process();
    ran?;
    let pid = made.with_context(|| format!("{} left no process", handler.program.display()))?;

    let terminal = console.map(Console::receive).transpose().context("receiving the terminal")?;
    if let Task::Container { pids_of } = task {
        launcher::check_target(pids_of)?;
        workspace.invoke("start").word(&container.id).run(&stdio::pipes(user, false)?)?;
    }
    handover.map(Handover::end).transpose()?;
    Ok((pid, cgroup, terminal.map_or(Ok(streams.keeper), KeeperEnds::of_terminal)?))
}

#[derive(Clone, Copy)]
enum Reap {
    ItAlone,
    AnyChild,
}

struct Ended {
    code: i32,
    /// Whether the keeper asked for it to be killed.
    on_request: bool,
}

fn wait(pid: Pid, reap: Reap) -> Ended {
    let mut on_request = false;
    loop {
        let reaped = match reap {
            Reap::ItAlone => rustix::process::waitpid(Some(pid), WaitOptions::NOHANG),
            Reap::AnyChild => rustix::process::wait(WaitOptions::NOHANG),
        };
        match reaped {
            Ok(Some((child, status))) if child == pid => {
                return Ended { code: exit_code(status.exit_status(), status.terminating_signal()), on_request };
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Err(_) => return Ended { code: UNKNOWN_CODE, on_request },
            Ok(None) => {
                if sys::await_signal(&[libc::SIGCHLD, libc::SIGTERM]).is_ok_and(|signal| signal == libc::SIGTERM) {
                    on_request = true;
                    kill(pid);
                }
            }
        }
    }
}

/// Kills a child that has not been reaped, so its id is still its own, and the process group that it is in.
fn kill(pid: Pid) {
    // Either fails only when there is nothing left to kill.
    if let Some(group) = rustix::process::getpgid(Some(pid)).ok().filter(|group| *group != rustix::process::getpgrp()) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    let _ = rustix::process::kill_process(pid, Signal::KILL);
}
