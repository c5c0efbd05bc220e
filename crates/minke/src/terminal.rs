//! minke's own voice, on standard error: notes, warnings, errors, questions and progress bars.

mod progress;

use std::fmt::{self, Display};
use std::io::Write;

use console::{StyledObject, style};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

pub(crate) use self::progress::{Transfers, without_bars};

/// A command's result, on standard output and in one write.
pub(crate) fn print(text: impl Display) {
    // Its reader may have seen enough.
    let _ = std::io::stdout().write_all(format!("{text}\n").as_bytes());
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
    say(&line(style("error:").red(), message));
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
    // It fails only if it is called twice.
    let _ = tracing::subscriber::set_global_default(Warnings);
}

struct Warnings;

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::WARN && metadata.target().starts_with("minke")
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = Text(String::new());
        event.record(&mut text);
        warning(text.0);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The message, then any other fields.
struct Text(String);

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.0.insert_str(0, &format!("{value:?}")),
            name => self.0.push_str(&format!(" {name}={value:?}")),
        }
    }
}
