//! The command line. It wires the other crates together, and is the only one that prints.

mod api;
mod backup;
mod control_plane;
mod daemon;
mod down;
mod image;
mod interrupts;
mod kubeconfig;
mod layout;
mod machine;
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

use clap::{Parser, Subcommand};

use crate::machine::Directories;

/// For a command line or a manifest that is wrong, as clap has it.
const BAD_INPUT: u8 = 2;

/// Kubernetes pods in one small binary.
#[derive(Parser)]
#[command(version, after_help = "Examples:\n  sudo minke up\n  sudo minke run pod.yaml")]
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
    Down,
    /// Tell whether the cluster is up. The exit status is 3 unless it is, and is ready
    Status,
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
}

/// Under the name `kubelet`, minke is `minke node`.
fn arguments() -> Vec<OsString> {
    let mut arguments = std::env::args_os().peekable();
    let is_kubelet = arguments.next_if(|name| Path::new(name).file_name().is_some_and(|name| name == "kubelet"));
    // After `--`, none of the kubelet's flags is taken for one of minke's own.
    is_kubelet.into_iter().flat_map(|_| ["minke", "node", "--"].map(OsString::from)).chain(arguments).collect()
}

fn main() -> ExitCode {
    minke_keeper::take_over_if_spawner();
    daemon::meet_supervisor();
    let Cli { command, directories } = Cli::parse_from(arguments());
    // A daemon has a log instead.
    if !matches!(command, Command::Up(_) | Command::Api(_) | Command::Node(_) | Command::Runtime(_)) {
        terminal::show_warnings();
    }
    // What minke makes for a pod has the same modes whoever started it.
    rustix::process::umask(0o022.into());
    let outcome = match command {
        Command::Up(options) => up::run(&options, &directories),
        Command::Down => down::run(&directories),
        Command::Status => status::run(&directories),
        Command::Kubeconfig(options) => kubeconfig::run(&options, &directories),
        Command::Backup(options) => backup::back_up(&options, &directories),
        Command::Restore(options) => backup::restore(&options, &directories),
        Command::Reset(options) => reset::run(&options, &directories),
        Command::Api(options) => api::run(&options, &directories),
        Command::Run(options) => run::run(&options, &directories),
        Command::Node(arguments) => node::run(arguments),
        Command::Why(options) => why::run(&options),
        Command::Image(command) => image::run(command, &directories),
        Command::Runtime(options) => runtime::run(&options, &directories).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
