//! The command line. It wires the other crates together, and is the only one that prints.

mod daemon;
mod image;
mod interrupts;
mod machine;
mod node;
mod pod_range;
mod run;
mod runtime;
mod terminal;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::machine::Directories;

/// For a command line or a manifest that is wrong, as clap has it.
const BAD_INPUT: u8 = 2;

/// Kubernetes pods in one small binary.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  sudo minke run pod.yaml")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    directories: Directories,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Options),
    Node(node::Arguments),
    Runtime(runtime::Options),
    Why(why::Options),
    /// Manage the images on this machine
    #[command(subcommand, after_help = "Example:\n  sudo minke image list")]
    Image(image::Command),
}

fn main() -> ExitCode {
    minke_keeper::take_over_if_spawner();
    let Cli { command, directories } = Cli::parse();
    // A daemon has a log instead.
    if matches!(command, Command::Run(_) | Command::Image(_)) {
        terminal::show_warnings();
    }
    // What minke makes for a pod has the same modes whoever started it.
    rustix::process::umask(0o022.into());
    let outcome = match command {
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
