//! `minke node`: the kubelet of a cluster.

mod adapters;
mod assembly;
mod configs;
mod host;
mod shutdown;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use minke_cluster::Client;
use minke_settings::{Invocation, Settings};

use crate::daemon::{self, LogFormat};
use crate::machine::require_root;
use crate::{BAD_INPUT, terminal};

/// The Kubernetes that minke stands in for, as tools that compare versions expect it.
const VERSION: &str = concat!("v1.34.0+minke.", env!("CARGO_PKG_VERSION"));

/// Be a node of a Kubernetes cluster, with the kubelet's flags and configuration file
#[derive(Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    flags: Vec<OsString>,
}

pub(crate) fn run(arguments: Arguments) -> Result<ExitCode> {
    let text = match minke_settings::load(arguments.flags) {
        Ok(Invocation::Run(settings)) => return start(&settings),
        Ok(Invocation::Help) => minke_settings::help(),
        Ok(Invocation::Version) => format!("Kubernetes {VERSION}"),
        Err(problems) => {
            problems.to_string().lines().for_each(terminal::error);
            return Ok(BAD_INPUT.into());
        }
    };
    // Its reader may have seen enough.
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
    Ok(ExitCode::SUCCESS)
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
        let agent = format!("kubelet/{VERSION} (minke)");
        match Client::from_kubeconfig(&api.kubeconfig, &agent, configs::rate(Some(api.rate))).await {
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
        failure = assembly::run(settings, client) => failure?,
        () = termination => tracing::info!("stopped; pods go on running"),
    }
    Ok(ExitCode::SUCCESS)
}
