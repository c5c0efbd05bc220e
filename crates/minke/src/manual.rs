//! `minke manual`: each command's help as a manual page.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::{Args, Command, ValueHint};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  minke manual | man -l -
  sudo minke manual /usr/local/share/man/man1";

/// Print the manual page minke(1), or write a page for each command
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// Where to write minke.1, minke-up.1 and the rest. It is made if need be
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let mut minke = crate::described().disable_help_subcommand(true);
    minke.build();
    let Some(directory) = &options.directory else { return terminal::output(page(&minke)?) };
    fs::create_dir_all(directory).with_context(|| format!("cannot make {}", directory.display()))?;
    write_pages(&minke, directory).map(|()| ExitCode::SUCCESS)
}

fn write_pages(command: &Command, directory: &Path) -> Result<()> {
    let path = directory.join(format!("{}.1", name(command)));
    fs::write(&path, page(command)?).with_context(|| format!("cannot write {}", path.display()))?;
    command.get_subcommands().try_for_each(|command| write_pages(command, directory))
}

/// As in `minke-image-pull`.
fn name(command: &Command) -> &str {
    command.get_display_name().unwrap_or(command.get_name())
}

fn page(command: &Command) -> io::Result<Vec<u8>> {
    let source = concat!("minke ", env!("CARGO_PKG_VERSION"));
    // The synopsis would otherwise list flags without their values, and leave out `--`.
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    // An empty date would be no argument at all, and the source would take its place.
    let man =
        Man::new(command.clone().override_usage(usage)).title(name(command).to_uppercase()).date("\"\"").source(source);
    // The whole page's `render` would run the examples together in one paragraph.
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (notes, examples) = split_off_examples(&after_help);
    let (mut page, mut more, mut end) = (Vec::new(), Roff::new(), Roff::new());
    for paragraph in notes.split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
        more.control("PP", []).text([roman(paragraph)]);
    }
    end.control("SH", ["EXAMPLES"]).control("nf", []).text([roman(examples.join("\n"))]).control("fi", []);
    if command.get_name() != "minke" {
        end.control("SH", ["SEE ALSO"]).control("BR", ["minke", "(1)"]);
    }

    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    more.to_writer(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    man.render_options_section(&mut page)?;
    end.to_writer(&mut page)?;
    Ok(page)
}

/// The end of a command's help is any notes, and then its examples, indented under their heading.
pub(crate) fn split_off_examples(after_help: &str) -> (&str, Vec<&str>) {
    let parts = ["Examples:\n", "Example:\n"].into_iter().find_map(|heading| after_help.split_once(heading));
    let (notes, examples) = parts.unwrap_or((after_help, ""));
    (notes.trim_end(), examples.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect())
}
