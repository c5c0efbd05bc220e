//! The command line. It wires the other crates together, and is the only one that prints.
//!
//! | Module | Has |
//! |---|---|
//! | `up`, `down`, `status`, `reset`, `backup`, `kubeconfig` | `minke up`, and the commands around its cluster |
//! | `api`, `node`, `runtime` | one part each, as a daemon |
//! | `run`, `why`, `image`, `doctor` | the other commands |
//! | `manual`, `completions` | the man pages and shells' completions, made from the flags |
//! | `control_plane` | the API and its controllers, as `up` and `api` start them |
//! | `machine`, `layout` | what the commands need of the machine, and where their files are |
//! | `terminal`, `logging` | a command's voice, and a daemon's |
//! | `interrupts`, `pod_range` | the signals, and the type of flag, that several commands share |

mod api;
mod backup;
mod completions;
mod control_plane;
mod doctor;
mod down;
mod image;
mod interrupts;
mod kubeconfig;
mod layout;
mod logging;
mod machine;
mod manual;
mod node;
mod pod_range;
mod reset;
mod run;
mod runtime;
mod status;
mod terminal;
mod up;
mod why;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use minke_daemon as daemon;

use crate::machine::Directories;

#[global_allocator]
static HEAP: minke_keeper::Heap = minke_keeper::Heap;

/// For a command line or a manifest that is wrong, as clap has it.
const BAD_INPUT: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  sudo minke doctor
  sudo minke up --detach && sudo minke kubeconfig --merge
  sudo minke run pod.yaml
  minke up --help";

/// Kubernetes in one small binary: a cluster, a kubelet, a container runtime, or just one pod
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    directories: Directories,
}

#[derive(Subcommand)]
enum Command {
    Up(Box<up::Options>),
    /// Stop the cluster and its pods, gracefully. The next `minke up` brings them back
    #[command(after_help = "Example:\n  sudo minke down")]
    Down,
    /// Tell whether the cluster is up. The exit status is 3 unless it is, and is ready
    #[command(after_help = "Example:\n  sudo minke status || sudo minke up --detach")]
    Status,
    Doctor(doctor::Options),
    Kubeconfig(kubeconfig::Options),
    Backup(backup::BackupOptions),
    Restore(backup::RestoreOptions),
    Reset(reset::Options),
    Run(run::Options),
    Api(api::Options),
    Node(node::Arguments),
    Runtime(runtime::Options),
    Why(why::Options),
    /// Manage the images on this machine
    #[command(subcommand, after_help = "Example:\n  sudo minke image list")]
    Image(image::Command),
    Completions(completions::Options),
    Manual(manual::Options),
}

/// Under the name `kubelet`, minke is `minke node`.
fn arguments() -> Vec<OsString> {
    let mut arguments = std::env::args_os().peekable();
    let is_kubelet = arguments.next_if(|name| Path::new(name).file_name().is_some_and(|name| name == "kubelet"));
    // After `--`, none of the kubelet's flags is taken for one of minke's own.
    let as_node = is_kubelet.into_iter().flat_map(|_| ["minke", "node", "--"].map(OsString::from));
    let arguments = Vec::from_iter(as_node.chain(arguments));
    match &arguments[..] {
        // clap does not know that command's flags.
        [program, help, node] if help == "help" && node == "node" => vec![program.into(), node.into(), "--help".into()],
        _ => arguments,
    }
}

/// Every command, with the flags of `minke node`. It is to be shown, and not to parse with.
fn described() -> clap::Command {
    Cli::command().mut_subcommand("node", |_| node::described())
}

fn main() -> ExitCode {
    minke_keeper::take_over_if_spawner();
    minke_keeper::forgo_backtraces_of_errors();
    daemon::meet_supervisor();
    terminal::settle_colours();
    let outcome = match Cli::try_parse_from(arguments()) {
        Ok(cli) => dispatch(cli),
        Err(stop) => terminal::answer_for_clap(stop),
    };
    outcome.unwrap_or_else(terminal::fail)
}

fn dispatch(Cli { command, directories }: Cli) -> anyhow::Result<ExitCode> {
    // A daemon has a log instead, and the doctor its findings.
    if !matches!(
        command,
        Command::Up(_) | Command::Api(_) | Command::Node(_) | Command::Runtime(_) | Command::Doctor(_)
    ) {
        terminal::show_warnings();
    }
    // What minke makes for a pod has the same modes whoever started it.
    rustix::process::umask(0o022.into());
    let refer = |cause| Ok(terminal::fail_and_refer(cause, &directories.layout()?.command("doctor")));
    match command {
        Command::Up(options) => up::run(&options, &directories).or_else(refer),
        Command::Down => down::run(&directories),
        Command::Status => status::run(&directories),
        Command::Doctor(options) => doctor::run(options, &directories),
        Command::Kubeconfig(options) => kubeconfig::run(&options, &directories),
        Command::Backup(options) => backup::back_up(&options, &directories),
        Command::Restore(options) => backup::restore(&options, &directories),
        Command::Reset(options) => reset::run(&options, &directories),
        Command::Api(options) => api::run(&options, &directories),
        Command::Run(options) => run::run(&options, &directories).or_else(refer),
        Command::Node(arguments) => node::run(arguments),
        Command::Why(options) => why::run(&options),
        Command::Image(command) => image::run(command, &directories),
        Command::Runtime(options) => runtime::run(&options, &directories).or_else(refer),
        Command::Completions(options) => completions::run(&options),
        Command::Manual(options) => manual::run(&options),
    }
}

#[cfg(test)]
mod tests;
