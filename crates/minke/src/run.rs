//! `minke run`: the node, with files as its source of pods and the terminal as its sink.

mod input;
mod instance;
mod narrator;
mod screen;
mod session;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use minke_network::{DEFAULT_RANGE, Ipv4Net};

pub(crate) use self::instance::RUNS;
use crate::machine::{Directories, allow_many_open_files, host_name, require_root};
use crate::{BAD_INPUT, terminal};

const AFTER_HELP: &str = "\
Ctrl-C deletes the pods gracefully. After a second one, hooks get one more second, and containers two seconds
from their stop signal. A third kills them at once.

Exit status: 0 if every pod succeeded; else the code of the first container that failed, or 1; 2 for bad input.

Examples:
  sudo minke run pod.yaml
  kubectl get pod web -o yaml | sudo minke run -";

/// Run pods from manifests, in the foreground, until they end
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Options {
    /// Manifests in YAML or JSON: files, directories of them, or - for standard input
    #[arg(required_unless_present = "filename", value_name = "FILE|DIR|-")]
    manifests: Vec<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short, long, value_name = "FILE|DIR|-")]
    filename: Vec<PathBuf>,
    /// Print containers' output as it is, without their names
    #[arg(long)]
    no_prefix: bool,
    /// Turn off the built-in image, which shows pods this machine's /usr
    #[arg(long)]
    no_host_image: bool,
    /// The range that pods' addresses come from
    #[arg(long, value_name = "CIDR", default_value_t = DEFAULT_RANGE, value_parser = crate::pod_range::parse)]
    pod_cidr: Ipv4Net,
    /// The most processes and threads in one pod [default: no limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pod_max_pids: Option<u32>,
    /// Sysctls that pods may set besides the safe ones: names, or prefixes that end in *
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    allowed_unsafe_sysctls: Vec<String>,
    /// Where Localhost seccomp profiles are [default: seccomp in the data directory]
    #[arg(long, value_name = "DIR")]
    seccomp_dir: Option<PathBuf>,
    /// How long a sidecar with no startup probe or postStart hook runs before the next container starts [default: 200]
    #[arg(long, value_name = "MILLISECONDS")]
    sidecar_head_start: Option<u32>,
}

pub(crate) fn run(options: &Options, directories: &Directories) -> Result<ExitCode> {
    let node_name = host_name();
    let paths = [&options.filename[..], &options.manifests].concat();
    if paths.iter().any(|path| path == "-") && std::io::stdin().is_terminal() {
        terminal::note("reading manifests from the terminal; Ctrl-D ends them");
    }
    let Some(input) = input::read(&paths, &node_name)? else { return Ok(BAD_INPUT.into()) };
    require_root("make namespaces, mounts and cgroups")?;
    allow_many_open_files();
    // One thread serves: all that the pods' owners do between waits is brief, and the slow work has threads of its own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(session::run(options, directories, node_name, input));
    runtime.shutdown_background();
    code
}
