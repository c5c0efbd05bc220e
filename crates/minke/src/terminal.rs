//! minke's own voice: results on standard output, and notes, warnings, errors, questions and bars on standard error.

mod advice;
mod colour;
mod progress;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use console::{StyledObject, style};

pub(crate) use self::colour::{for_output, settle_colours};
pub(crate) use self::progress::{Transfers, without_bars};

/// A line on standard output about work that is done, and that stays done if nobody hears of it.
pub(crate) fn print(text: impl Display) {
    let _ = output(format!("{text}\n"));
}

/// What a command was run for, on standard output. A reader that has had enough, as `head` has, is no error.
pub(crate) fn output(bytes: impl AsRef<[u8]>) -> Result<ExitCode> {
    let mut output = std::io::stdout().lock();
    match output.write_all(bytes.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Prints the help, the version or the complaint at which clap has stopped.
pub(crate) fn answer_for_clap(mut stop: clap::Error) -> Result<ExitCode> {
    if !stop.use_stderr() {
        return output(for_output(&stop.render()));
    }
    advice::on_command(&mut stop);
    say(&colour::for_errors(&stop.render()));
    Ok(crate::BAD_INPUT.into())
}

/// Tells of what has ended a command, or a part of its work.
pub(crate) fn fail(cause: anyhow::Error) -> ExitCode {
    error(format_args!("{cause:#}"));
    ExitCode::FAILURE
}

/// The same, for a command that needs much of the machine. `doctor` is the command line that checks that.
pub(crate) fn fail_and_refer(cause: anyhow::Error, doctor: &str) -> ExitCode {
    let is_about_the_machine = advice::is_about_the_machine(&format!("{cause:#}"));
    let code = fail(cause);
    if is_about_the_machine {
        help(format_args!("`{doctor}` checks this machine, and says how to mend what it finds"));
    }
    code
}

/// Whether the user answers yes. With no input, they do not.
pub(crate) fn confirms(question: impl Display) -> bool {
    say(&format!("{} [y/N] ", printable(&question.to_string())));
    let mut answer = String::new();
    if !matches!(std::io::stdin().read_line(&mut answer), Ok(1..)) {
        say("\n");
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

pub(crate) fn note(message: impl Display) {
    say(&note_line(message));
}

/// For whoever has to print it later.
pub(crate) fn note_line(message: impl Display) -> String {
    line(style("note:").cyan(), message)
}

pub(crate) fn warning(message: impl Display) {
    say(&line(style("warning:").yellow(), message));
}

pub(crate) fn error(message: impl Display) {
    let message = message.to_string();
    say(&line(style("error:").red(), &message));
    advice::on_error(&message).into_iter().for_each(help);
}

fn help(advice: impl Display) {
    say(&line(style("help:").cyan(), advice));
}

/// A line of another minke's.
pub(crate) fn relay(line: &str) {
    say(&(printable(line) + "\n"));
}

fn line(label: StyledObject<&str>, message: impl Display) -> String {
    format!("{} {}\n", label.bold().for_stderr(), printable(&message.to_string()))
}

fn say(line: &str) {
    // With standard error closed there is nowhere to complain.
    let _ = without_bars(|| std::io::stderr().write_all(line.as_bytes()));
}

/// Messages quote manifests, registries and probes, none of which may steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && !matches!(c, '\n' | '\t') { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

/// Prints the warnings of minke's other crates.
pub(crate) fn show_warnings() {
    minke_journal::listen(tracing::Level::WARN, warning);
}
