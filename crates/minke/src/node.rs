//! `minke node`: the kubelet of a cluster.

mod adapters;
mod assembly;
mod cgroups;
mod configs;
mod devices;
mod help;
mod host;
mod lock_file;
mod remote;
mod shutdown;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use futures_util::future::OptionFuture;
use minke_certificates::{ClientCertificate, ClientConfig, keep_serving_certificate};
use minke_cluster::{ARCHITECTURE, Client};
use minke_settings::{Api, Certificate, Invocation, Problems, Settings};
use minke_shutdown::Logind;
use minke_throttle::Rate;

pub(crate) use self::assembly::Assembly;
pub(crate) use self::configs::{Configs, Embedding, LOG_LINKS, pods_cgroup};
pub(crate) use self::help::described;
pub(crate) use self::host::{is_own_address, prepare, refuse_machine};
use crate::daemon;
use crate::logging::{LogFormat, start_logging};
use crate::machine::{host_name, require_root};
use crate::{BAD_INPUT, terminal};

/// The Kubernetes that minke stands in for, as tools that compare versions expect it.
pub(crate) const VERSION: &str = concat!("v1.34.0+minke.", env!("CARGO_PKG_VERSION"));

#[derive(Args)]
#[command(about = help::ABOUT, after_help = help::AFTER_HELP, disable_help_flag = true)]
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
        Ok(Invocation::Help) => terminal::for_output(&described().render_help()),
        Ok(Invocation::Version) => format!("Kubernetes {VERSION}"),
        Ok(Invocation::RawVersion) => raw_version(),
        Err(problems) => {
            problems.to_string().lines().for_each(terminal::error);
            return Err(BAD_INPUT.into());
        }
    };
    Err(terminal::output(format!("{}\n", text.trim_end())).unwrap_or_else(terminal::fail))
}

/// In the form that the kubelet has, which is Go's.
fn raw_version() -> String {
    let mut numbers = VERSION.trim_start_matches('v').split('.');
    let [major, minor] = [(); 2].map(|()| numbers.next().unwrap_or_default());
    format!(
        "version.Info{{Major:{major:?}, Minor:{minor:?}, GitVersion:{VERSION:?}, GitCommit:\"\", GitTreeState:\"\", \
         BuildDate:\"\", GoVersion:\"\", Compiler:\"rustc\", Platform:\"linux/{ARCHITECTURE}\"}}"
    )
}

pub(crate) fn user_agent() -> String {
    format!("kubelet/{VERSION} (minke)")
}

fn start(settings: &Settings) -> Result<ExitCode> {
    let format = if settings.process.json_log { LogFormat::Json } else { LogFormat::Text };
    start_logging(settings.process.verbosity, format);
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // A second thread, so that a client that reads logs as fast as it can does not hold up pods.
    let threads = daemon::frugal_runtime(tokio::runtime::Builder::new_multi_thread().worker_threads(2))?;
    let outcome = threads.block_on(serve(settings));
    threads.shutdown_background();
    outcome
}

/// Takes nothing down at its end: pods go on, and the next node takes them up.
async fn serve(settings: &Settings) -> Result<ExitCode> {
    let name = settings.node.name.clone().unwrap_or_else(host_name);
    let certificate = match settings.api.as_ref().map(|api| client_certificate(api, &name)) {
        Some(Err(causes)) => {
            causes.lines().for_each(terminal::error);
            return Ok(BAD_INPUT.into());
        }
        opened => opened.and_then(Result::ok),
    };
    require_root("manage pods' mounts and cgroups")?;
    let termination = daemon::termination()?;
    tokio::select! {
        outcome = take_over(settings, name, certificate) => outcome?,
        () = termination => tracing::info!("stopped; pods go on running"),
    }
    Ok(ExitCode::SUCCESS)
}

fn client_certificate(api: &Api, node_name: &str) -> Result<ClientCertificate, String> {
    ClientCertificate::open(ClientConfig {
        node_name: node_name.into(),
        kubeconfig: api.kubeconfig.clone(),
        bootstrap_kubeconfig: api.bootstrap_kubeconfig.clone(),
        directory: api.certificate_directory.clone(),
        rotates: api.rotate_certificates,
        user_agent: user_agent(),
    })
}

/// It returns if the node cannot start, or is to make way for another.
async fn take_over(settings: &Settings, name: String, certificate: Option<ClientCertificate>) -> Result<()> {
    let lock_file = settings.process.lock_file.as_ref();
    let _turn = OptionFuture::from(lock_file.map(lock_file::take)).await.transpose()?;
    let contention = lock_file::contention(lock_file)?;
    let _lock = host::prepare(settings)?;
    let rate = configs::rate(settings.api.as_ref().map(|api| api.rate));
    let client = certificate.as_ref().map(|certificate| certificate.client(rate));
    let for_the_port = async {
        let source = settings.server.https.as_ref().map(|https| &https.certificate);
        if let (Some(Certificate::Requested { directory, .. }), Some(client)) = (source, &client) {
            keep_serving_certificate(client.aside(Rate::UNLIMITED), &name, directory).await;
        }
    };
    let certificates = async {
        tokio::join!(OptionFuture::from(certificate.as_ref().map(ClientCertificate::keep)), for_the_port);
        std::future::pending().await
    };
    tokio::select! {
        failure = assemble(settings, name.clone(), client.clone()) => failure?,
        () = contention => tracing::info!("stopped, since another process wants --lock-file; pods go on running"),
        () = certificates => {}
    }
    Ok(())
}

/// It returns only if the node cannot start.
async fn assemble(settings: &Settings, name: String, client: Option<Client>) -> Result<()> {
    let why = minke_why::Server::start();
    let addresses = host::addresses(settings, &name).await?;
    let configs = Configs::new(settings, name, addresses, None)?;
    let runtime = remote::connect(settings).await?;
    let status = format!("the node {}, with the runtime {}", configs.name, runtime.name());
    let assembly = Assembly { configs, runtime, client, why, logind: Some(Logind::of_this_machine()) };
    let on_started = || {
        daemon::notify_ready();
        daemon::notify_status(&status);
    };
    assembly.run(on_started, std::future::pending()).await
}
