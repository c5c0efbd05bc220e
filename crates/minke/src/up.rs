//! `minke up`: the API, the controllers, the node and the runtime in one process.
//!
//! | Module | Job |
//! |---|---|
//! | `presets` | the node's settings, over defaults for a small machine |
//! | `tenancy` | what a cluster occupies on the machine, and its removal |
//! | `assembly` | starts the parts side by side, and runs them |
//! | `services` | the rules for Services, and pods' way to the API and to DNS |
//! | `revival` | sets the pods going again that a shutdown stopped |
//! | `name_server` | the cluster's DNS, whose sockets outlive the process |
//! | `storage` | the default StorageClass, and its volumes' folders |
//! | `control` | the socket through which the other commands reach it |
//! | `detach`, `greeting` | how it goes to the background, and what it says when it is ready |

mod assembly;
pub(crate) mod control;
mod detach;
mod greeting;
mod name_server;
mod presets;
mod revival;
mod services;
pub(crate) mod storage;
pub(crate) mod tenancy;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use clap::Args;
use minke_apply::Manifests;
use minke_settings::Settings;

pub(crate) use self::assembly::stop_pods;
use self::control::Server;
use self::name_server::NameServer;
pub(crate) use self::presets::load_settings;
use self::tenancy::{Claim, Tenancy};
use crate::daemon;
use crate::layout::Layout;
use crate::logging::{LogFormat, start_logging};
use crate::machine::{DATA_VARIABLE, Directories, allow_many_open_files, require_root};
use crate::runtime::Abilities;
use crate::{control_plane, node};

const AFTER_HELP: &str = "\
Pods outlive it: after Ctrl-C or a crash, the next `minke up` takes them over. `minke down` stops them.

Examples:
  sudo minke up
  sudo minke up --detach && sudo minke kubeconfig --merge
  sudo minke up --detach -f manifests/
  sudo minke up --bind-address 0.0.0.0 --tls-san box.example -- --max-pods 200";

/// Run a whole Kubernetes cluster of one node
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[group(skip)]
pub(crate) struct Options {
    /// Go to the background, and return once a pod can be created
    #[arg(short, long)]
    detach: bool,
    /// Apply the manifests in a file or a directory, or on standard input for -
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR")]
    manifests: Vec<PathBuf>,
    #[command(flatten)]
    pub cluster: control_plane::Options,
    /// A KubeletConfiguration for the node
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    abilities: Abilities,
    /// Flags of `minke node`
    #[arg(last = true, value_name = "NODE FLAGS")]
    node_flags: Vec<OsString>,
}

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<ExitCode> {
    start(options, directories).inspect_err(detach::report)
}

fn start(options: &Options, directories: &Directories) -> Result<ExitCode> {
    let layout = directories.layout()?;
    let settings = match node::settings_of(load_settings(options, &layout)) {
        Ok(settings) => settings,
        Err(code) => return Ok(code),
    };
    require_root("make namespaces, mounts and cgroups")?;
    if let Some(pid) = control::running() {
        bail!("`minke up` is running already, as process {pid}; `minke status` tells more");
    }
    let tenancy = Tenancy::of_this_process(&layout, &settings)?;
    if options.detach && !detach::is_detached() {
        return detach::run(&layout, reads_standard_input(&options.manifests));
    }
    let manifests = Manifests::read(&options.manifests)?;
    if options.detach {
        detach::take_over()?;
    }
    let format = if settings.process.json_log { LogFormat::Json } else { LogFormat::Text };
    let (verbosity, format) = (options.cluster.verbosity, options.cluster.log_format.unwrap_or(format));
    start_logging(verbosity.unwrap_or(settings.process.verbosity), format);
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    allow_many_open_files();

    if tenancy::is_ending() {
        finish_down()?;
    }
    let claim = Claim::take()?;
    tenancy::refuse_pods_of_another(&layout)?;
    let lock = layout.lock()?;
    layout.claim()?;
    let threads = daemon::serving_runtime()?;
    let outcome = threads.block_on(serve(options, &layout, &settings, &tenancy, manifests));
    threads.shutdown_background();
    // Whoever gets these next takes it that no thread of this process is still at work.
    std::mem::forget((claim, lock));
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Pods that are left half stopped would end after the revival, and so stay dead. It takes a process of its own, since
/// that may have to start a whole cluster to stop them.
fn finish_down() -> Result<()> {
    // If that `minke down` is still at work, this says so.
    drop(Claim::take()?);
    tracing::info!("finishing a `minke down` that was cut short");
    let mut down = Command::new(std::env::current_exe()?);
    let ended = down.arg("down").env_remove(DATA_VARIABLE).output().context("starting `minke down`")?;
    if !ended.status.success() {
        tracing::warn!("it failed: {}", String::from_utf8_lossy(&ended.stderr).lines().last().unwrap_or_default());
    }
    Ok(())
}

/// Takes nothing down at its end: pods go on, and the next `minke up` adopts them.
async fn serve(
    options: &Options,
    layout: &Layout,
    settings: &Settings,
    tenancy: &Tenancy,
    manifests: Manifests,
) -> Result<()> {
    let termination = daemon::termination()?;
    let server = Server::start(layout).context("opening the control socket")?;
    let names = NameServer::default();
    let end = async {
        tokio::select! {
            () = termination => {}
            () = server.asked_to_exit() => {}
        }
        names.hand_over().await;
    };
    tokio::select! {
        outcome = assembly::serve(options, layout, settings, tenancy, &server, &names, manifests) => {
            if outcome.is_err() {
                names.hand_over().await;
            }
            outcome?;
            tracing::info!("stopped, with all pods");
            server.confirm_down().await;
        }
        () = end => tracing::info!("stopped; pods go on running until `minke down`"),
    }
    Ok(())
}

fn reads_standard_input(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| [Path::new("-"), Path::new("/dev/stdin")].contains(&path.as_path()))
}
