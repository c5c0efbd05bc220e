//! Puts a node and a runtime together, runs the pods on them, and takes it all down again.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use minke_cgroups::Hierarchies;
use minke_keeper::Spawner;
use minke_network::Network;
use minke_node::Node;
use minke_runtime::{BuiltinRuntime, DriverChoice, PodNetwork};
use rustix::process::Signal;
use tokio::io::Interest;
use tokio::sync::mpsc;

use super::Options;
use super::input::Input;
use super::instance::Instance;
use super::narrator::{Milestone, Narrator};
use super::screen::{MAX_UNREAD_LOG_BYTES, Screen};
use crate::image;
use crate::interrupts::Interrupts;
use crate::machine::{Directories, STATE_DIRECTORY};
use crate::terminal::{self, Transfers};

/// How long cancelled pulls get to delete their files. What is left then falls to the next command.
const TIDYING_LIMIT: Duration = Duration::from_secs(30);

struct Session<'a> {
    options: &'a Options,
    directories: &'a Directories,
    cgroups: Hierarchies,
    instance: Instance,
    network: Network,
    screen: Screen,
    interrupts: Interrupts,
    pulls: Transfers,
    /// A pidfd.
    spawner: Option<OwnedFd>,
}

pub(super) async fn run(
    options: &Options,
    directories: &Directories,
    node_name: String,
    input: Input,
) -> Result<ExitCode> {
    let interrupts = Interrupts::catch()?;
    let cgroups = Hierarchies::discover()?;
    let screen = Screen::open(!options.no_prefix)?;
    let instance = Instance::claim(&directories.data()?)?;
    let network = Network::new(minke_network::Config {
        owner: instance.name().to_owned(),
        range: options.pod_cidr,
        shared_dir: Path::new(STATE_DIRECTORY).join("network"),
    });
    let pulls = Transfers::default();
    let mut session =
        Session { options, directories, cgroups, instance, network, screen, interrupts, pulls, spawner: None };
    let outcome = session.run_pods(node_name, input).await;
    let closed = session.close().await;
    let (code, is_all_printed) = (outcome?, closed?);
    Ok(if code == 0 && !is_all_printed { ExitCode::FAILURE } else { code.into() })
}

impl Session<'_> {
    async fn run_pods(&mut self, node_name: String, Input { pods, objects }: Input) -> Result<u8> {
        // These two work in the background while the rest is set up.
        let spawner = Spawner::start(Path::new("/proc/self/exe"), &self.instance.keepers_cgroup())
            .context("starting the keepers' parent")?;
        self.spawner = Some(spawner.process()?);
        if pods.iter().any(|pod| pod.spec.as_ref().is_some_and(|spec| spec.host_network != Some(true))) {
            self.network.prepare();
        }
        if let Err(error) = minke_runtime::hold_scope(&spawner) {
            terminal::warning(format_args!("{error:#}"));
        }
        Instance::sweep_abandoned(&self.directories.data()?, &self.cgroups, &self.network).await;

        let runtime = Arc::new(BuiltinRuntime::new(self.runtime_config()?, spawner)?);
        let (narrator, milestones) = Narrator::new(&pods, self.screen.handle());
        let narrator = Arc::new(narrator);
        let node = Node::start(self.node_config(node_name)?, runtime, Arc::new(objects), narrator.clone())?;
        for pod in &pods {
            node.update(pod.clone())?;
        }
        self.supervise(&node, &narrator, &pods, milestones).await
    }

    /// Deletes each pod when it ends, or all of them when asked to, and returns once all are gone.
    async fn supervise(
        &mut self,
        node: &Node,
        narrator: &Narrator,
        pods: &[Arc<Pod>],
        mut milestones: mpsc::Receiver<Milestone>,
    ) -> Result<u8> {
        let uids = || pods.iter().filter_map(|pod| pod.metadata.uid.as_deref());
        let delete_all = |grace| uids().for_each(|uid| node.delete(uid, grace));
        let (mut codes, mut remaining) = (HashMap::new(), pods.len());
        let (mut interrupts, mut output_is_open) = (0, true);
        while remaining > 0 {
            tokio::select! {
                Some(milestone) = milestones.recv() => match milestone {
                    Milestone::Ended { uid, code } => {
                        node.delete(&uid, None);
                        codes.insert(uid, code);
                    }
                    Milestone::Gone => remaining -= 1,
                },
                () = self.screen.output_closed(), if output_is_open => {
                    output_is_open = false;
                    delete_all(None);
                }
                _ = self.interrupts.next() => {
                    interrupts += 1;
                    match interrupts {
                        1 => {
                            self.screen.note("stopping; press Ctrl-C again to cut the grace period short");
                            delete_all(None);
                        }
                        2 => {
                            self.screen.note("stopping within seconds; press Ctrl-C again to kill at once");
                            delete_all(Some(Duration::ZERO));
                        }
                        _ => {
                            self.screen.note("killing the pods");
                            narrator.expect_kill();
                            self.instance.kill(&self.cgroups)?;
                        }
                    }
                }
            }
        }
        let mut codes = uids().map(|uid| codes.get(uid).copied().unwrap_or(1));
        Ok(codes.find(|code| *code != 0).unwrap_or(0))
    }

    /// Returns whether all the output was printed.
    async fn close(mut self) -> Result<bool> {
        self.screen.close();
        self.end_spawner().await;
        let removed = self.instance.remove(&self.cgroups, self.network.shutdown()).await;
        tokio::select! {
            biased;
            _ = tokio::time::timeout(TIDYING_LIMIT, self.pulls.ended()) => {}
            _ = self.interrupts.next() => {}
        }
        image::sweep(&self.directories.store()?);
        removed.and(self.screen.drain(self.interrupts.next()).await)
    }

    /// A run can end before the spawner has made its cgroup, which would then be made after the clean-up.
    async fn end_spawner(&mut self) {
        let Some(Ok(process)) = self.spawner.take().map(|pidfd| minke_readiness::watch(pidfd, Interest::READABLE))
        else {
            return;
        };
        if rustix::process::pidfd_send_signal(process.get_ref(), Signal::KILL).is_ok() {
            let _ = tokio::time::timeout(TIDYING_LIMIT, process.readable()).await;
        }
    }

    fn runtime_config(&self) -> Result<minke_runtime::Config> {
        let pulls = self.pulls.clone();
        Ok(minke_runtime::Config {
            state_directory: self.instance.runtime_state(),
            data_directory: self.instance.runtime_data(),
            cgroups: self.cgroups.clone(),
            default_cgroup_parent: self.instance.cgroup(),
            cgroup_driver: DriverChoice::Cgroupfs,
            store: self.directories.store()?,
            network: PodNetwork::borrowed(self.network.clone()),
            max_unread_log_bytes: Some(MAX_UNREAD_LOG_BYTES),
            host_image: !self.options.no_host_image,
            handlers: Default::default(),
            watch_pull: Box::new(move |name| pulls.bars(name)),
        })
    }

    fn node_config(&self, name: String) -> Result<minke_node::Config> {
        let options = self.options;
        let mut config =
            minke_node::Config::new(name, minke_network::host_address()?.into(), self.instance.node_root());
        config.cgroup_root = Some(self.instance.cgroup());
        config.user_range_dir = crate::machine::USER_RANGES.into();
        config.pod_pid_limit = options.pod_max_pids;
        config.allowed_unsafe_sysctls.clone_from(&options.allowed_unsafe_sysctls);
        config.seccomp_dir = match &options.seccomp_dir {
            Some(directory) => std::path::absolute(directory)?,
            None => self.directories.data()?.join("seccomp"),
        };
        if let Some(milliseconds) = options.sidecar_head_start {
            config.lifecycle.sidecar_head_start = Duration::from_millis(milliseconds.into());
        }
        Ok(config)
    }
}
