//! `minke node`: the kubelet of a cluster.

mod adapters;
mod assembly;
mod configs;
mod host;
mod remote;
mod shutdown;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use minke_cluster::Client;
use minke_settings::{Invocation, Problems, Settings};
use minke_shutdown::Logind;

pub(crate) use self::assembly::Assembly;
pub(crate) use self::configs::{Configs, Embedding, LOG_LINKS, pods_cgroup};
pub(crate) use self::host::{is_own_address, prepare};
use crate::daemon::{self, LogFormat};
use crate::machine::{host_name, require_root};
use crate::{BAD_INPUT, terminal, why};

/// The Kubernetes that minke stands in for, as tools that compare versions expect it.
pub(crate) const VERSION: &str = concat!("v1.34.0+minke.", env!("CARGO_PKG_VERSION"));

/// Be a node of a Kubernetes cluster, with the kubelet's flags and configuration file
#[derive(Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    flags: Vec<OsString>,
}

pub(crate) fn run(arguments: Arguments) -> Result<ExitCode> {
    settings_of(minke_settings::load(arguments.flags)).map_or_else(Ok, |settings| start(&settings))
}

/// Without settings to run with, it prints what there is instead, and gives the exit status.
pub(crate) fn settings_of(loaded: Result<Invocation, Problems>) -> Result<Box<Settings>, ExitCode> {
    let text = match loaded {
        Ok(Invocation::Run(settings)) => return Ok(settings),
        Ok(Invocation::Help) => minke_settings::help(),
        Ok(Invocation::Version) => format!("Kubernetes {VERSION}"),
        Err(problems) => {
            problems.to_string().lines().for_each(terminal::error);
            return Err(BAD_INPUT.into());
        }
    };
    terminal::print(text.trim_end());
    Err(ExitCode::SUCCESS)
}

pub(crate) fn user_agent() -> String {
    format!("kubelet/{VERSION} (minke)")
}

fn start(settings: &Settings) -> Result<ExitCode> {
    let format = if settings.process.json_log { LogFormat::Json } else { LogFormat::Text };
    daemon::start_logging(settings.process.verbosity, format);
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // A second thread, so that a client that reads logs as fast as it can does not hold up pods.
    let threads = daemon::frugal_runtime(tokio::runtime::Builder::new_multi_thread().worker_threads(2))?;
    let outcome = threads.block_on(serve(settings));
    threads.shutdown_background();
    outcome
}

/// Takes nothing down at its end: pods go on, and the next node takes them up.
async fn serve(settings: &Settings) -> Result<ExitCode> {
    let mut client = None;
    if let Some(api) = &settings.api {
        match Client::from_kubeconfig(&api.kubeconfig, &user_agent(), configs::rate(Some(api.rate))).await {
            Ok(made) => client = Some(made),
            Err(error) => {
                terminal::error(error);
                return Ok(BAD_INPUT.into());
            }
        }
    }
    require_root("manage pods' mounts and cgroups")?;
    let termination = daemon::termination()?;
    let _lock = host::prepare(settings)?;
    tokio::select! {
        failure = assemble(settings, client) => failure?,
        () = termination => tracing::info!("stopped; pods go on running"),
    }
    Ok(ExitCode::SUCCESS)
}

/// It returns only if the node cannot start.
async fn assemble(settings: &Settings, client: Option<Client>) -> Result<()> {
    let why = why::Server::start();
    let name = settings.node.name.clone().unwrap_or_else(host_name);
    let addresses = host::addresses(settings, &name).await?;
    let configs = Configs::new(settings, name, addresses, None)?;
    let runtime = remote::connect(settings).await?;
    let assembly = Assembly { configs, runtime, client, why, logind: Some(Logind::of_this_machine()) };
    assembly.run(daemon::notify_ready, std::future::pending()).await
}
