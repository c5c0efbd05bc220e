//! `minke completions`: a script with which a shell completes commands and flags.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use clap_complete::aot::{Bash, Fish, Zsh, generate};

use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  minke completions bash | sudo tee /usr/share/bash-completion/completions/minke
  minke completions zsh | sudo tee /usr/local/share/zsh/site-functions/_minke
  minke completions fish > ~/.config/fish/completions/minke.fish";

/// Print a script with which a shell completes minke's commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    // In memory, since the generators panic if a write fails.
    let (command, mut script) = (&mut crate::described(), Vec::new());
    match options.shell {
        Shell::Bash => generate(Bash, command, "minke", &mut script),
        Shell::Zsh => generate(Zsh, command, "minke", &mut script),
        Shell::Fish => generate(Fish, command, "minke", &mut script),
    }
    terminal::output(script)
}
