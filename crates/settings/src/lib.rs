//! Reads the kubelet's flags and `KubeletConfiguration`, as Kubernetes 1.34 has them.
//!
//! | Module | Step |
//! |---|---|
//! | `table` | every setting: its field, flag, type and default, and what minke does with it |
//! | `sources` | the file, the drop-ins and the flags, each laid over the one before |
//! | `values` | the result, in which each value remembers where it was written |
//! | `duration` | lengths of time, as Go writes them |
//! | `review` | refuses, or warns of, what minke does not do |
//! | `settings` | checks the rest against each other, and gives it types |
//! | `manual` | the table as a list of flags, and as a page of the docs |
//!
//! To honour one more setting, change its row in `table` and read it in `settings`.

mod duration;
mod manual;
mod review;
mod settings;
mod sources;
mod table;
mod values;

use std::ffi::OsString;

pub use manual::{Flag, Takes, flags, reference};
pub use minke_schema::Problems;
pub use settings::*;
use sources::CommandLine;
use values::Values;

/// What a command line asks for.
#[derive(Debug)]
pub enum Invocation {
    /// Run a node.
    Run(Box<Settings>),
    /// List the [`flags`].
    Help,
    /// Print the version.
    Version,
    /// Print all that is known of the build, as `--version=raw` does.
    RawVersion,
}

/// For a node that is part of a larger command. Settings go by the names in the table.
#[derive(Default)]
pub struct Presets {
    /// In place of the kubelet's defaults, each as a flag would give it.
    pub defaults: Vec<(&'static str, String)>,
    /// Those that keep their defaults whatever is given, each with the reason.
    pub fixed: Vec<(&'static str, &'static str)>,
}

/// Reads the flags, which come without the program's name, and the files that they name.
pub fn load(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Invocation, Problems> {
    load_over(Presets::default(), arguments)
}

pub fn load_over(
    presets: Presets,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<Invocation, Problems> {
    let command_line = CommandLine::parse(arguments.into_iter().map(Into::into));
    if command_line.is_on("help") {
        return Ok(Invocation::Help);
    }
    match command_line.text("version") {
        Some("true") => return Ok(Invocation::Version),
        Some("raw") => return Ok(Invocation::RawVersion),
        _ => {}
    }
    let mut values = Values::default();
    presets.defaults.iter().for_each(|(name, text)| values.preset(name, text));
    sources::gather(command_line, &mut values);
    presets.fixed.iter().for_each(|(name, reason)| values.fix(name, reason));
    // Checks of one setting against another would only echo a value that could not be read.
    values.check()?;
    review::review(&mut values);
    let settings = Settings::read(&mut values);
    values.check()?;
    Ok(Invocation::Run(Box::new(settings)))
}
