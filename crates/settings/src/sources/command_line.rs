//! Reads flags in the syntax of Go's pflag, which clap does not have: there `--flag -1` and `-v=2` are values.

use std::collections::BTreeMap;
use std::ffi::OsString;

use minke_schema::{Problem, nearest};
use serde_json::Value;

use crate::table::{self, Kind, Row};
use crate::values::{Source, Values, problem};

#[derive(Default)]
pub(crate) struct CommandLine {
    /// By flag.
    flags: BTreeMap<&'static str, (&'static Row, Value)>,
    problems: Vec<Problem>,
}

impl CommandLine {
    pub(crate) fn parse(arguments: impl Iterator<Item = OsString>) -> Self {
        let mut line = Self::default();
        let arguments: Vec<_> = arguments.filter_map(|argument| line.text_of(argument)).collect();
        let mut arguments = arguments.iter().map(String::as_str).peekable();
        while let Some(argument) = arguments.next() {
            let Some((flag, attached)) = split(argument) else {
                // A unit file leaves an empty word for a variable that is not set.
                if !["", "--"].contains(&argument) {
                    line.problems.push(problem(format!("{argument:?}"), stray(argument)));
                }
                continue;
            };
            let Some(row) = table::by_flag(&flag) else {
                line.problems.push(problem(argument.split('=').next().unwrap_or(argument), unknown(&flag)));
                // Its value would only be a second error.
                arguments.next_if(|next| attached.is_none() && !next.starts_with('-'));
                continue;
            };
            let bare = (row.kind == Kind::Bool || flag == "version").then_some("true");
            let text = attached.or(bare).or_else(|| arguments.next()).ok_or_else(|| "needs a value".to_owned());
            match text.and_then(|text| row.kind.read_flag(text)) {
                Ok(value) => line.add(row, value),
                Err(cause) => line.problems.push(problem(format!("--{flag}"), cause)),
            }
        }
        line
    }

    pub(crate) fn is_on(&self, flag: &str) -> bool {
        self.flags.get(flag).is_some_and(|(_, value)| *value == true)
    }

    pub(crate) fn text(&self, flag: &str) -> Option<&str> {
        self.flags.get(flag).and_then(|(_, value)| value.as_str()).filter(|text| !text.is_empty())
    }

    /// A flag replaces the files' value, except that feature gates are added to theirs.
    pub(super) fn apply(self, values: &mut Values) {
        if self.text("version").is_some_and(|version| version != "false") {
            values.without_effect.push("--version (minke reports its own)".into());
        }
        values.problems.extend(self.problems);
        for (row, value) in self.flags.into_values() {
            match row.kind {
                Kind::Switches => values.merge(row.name, value, Source::Flag),
                Kind::Choice(_) if value == "" => values.unset(row.name),
                _ => values.set(row.name, value, Source::Flag),
            }
        }
    }

    fn text_of(&mut self, argument: OsString) -> Option<String> {
        argument.into_string().map_err(|bytes| self.problems.push(problem(bytes.display(), "is not UTF-8"))).ok()
    }

    /// Lists and maps grow when their flag is repeated. Of other flags, and of `--node-ip`, the last counts.
    fn add(&mut self, row: &'static Row, value: Value) {
        match (self.flags.get_mut(row.flag).filter(|_| row.flag != "node-ip"), value) {
            (Some((_, Value::Array(earlier))), Value::Array(more)) => earlier.extend(more),
            (Some((_, Value::Object(earlier))), Value::Object(more)) => earlier.extend(more),
            (_, value) => drop(self.flags.insert(row.flag, (row, value))),
        }
    }
}

/// The flag's name, and the value that is attached to it.
fn split(argument: &str) -> Option<(String, Option<&str>)> {
    if let Some(long) = argument.strip_prefix("--").filter(|long| !long.is_empty()) {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        return Some((name.replace('_', "-"), value));
    }
    match argument.split_at_checked(2)? {
        ("-h", "") => Some(("help".into(), None)),
        ("-v", "") => Some(("v".into(), None)),
        ("-v", level) if !level.starts_with(char::is_alphabetic) => {
            Some(("v".into(), Some(level.strip_prefix('=').unwrap_or(level))))
        }
        _ => None,
    }
}

fn stray(argument: &str) -> &'static str {
    match argument {
        "true" | "false" => "unexpected; a boolean flag takes its value after `=`, as in --flag=false",
        _ if argument.starts_with(['-', '–', '—']) => "unexpected; a flag starts with two hyphens",
        _ => "unexpected; the node takes only flags",
    }
}

fn unknown(flag: &str) -> String {
    let flags = table::rows().map(|row| row.flag).filter(|flag| !flag.is_empty());
    let field = nearest(flag, table::rows().map(|row| row.name)).and_then(table::by_name);
    match (nearest(flag, flags), field) {
        (Some(meant), _) => format!("unknown flag; did you mean --{meant}?"),
        (None, Some(row)) if row.flag.is_empty() => format!("unknown flag; set {} in the --config file", row.name),
        (None, Some(row)) => format!("unknown flag; did you mean --{}?", row.flag),
        (None, None) => "unknown flag; --help lists them".into(),
    }
}
