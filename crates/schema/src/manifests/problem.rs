//! Messages about manifests, as `file:line:column: field.path: cause`.

use std::fmt::{self, Write};

use crate::Position;

/// The most problems reported at once.
const MAX_PROBLEMS: usize = 50;
/// Each part of a message can quote the input, which can be any length.
const MAX_PART_CHARS: usize = 400;

/// An error or a note about a place in the input. It displays as one line, without control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problem {
    /// The file as it was named; `<stdin>` for standard input.
    pub file: String,
    /// Absent when the whole file is meant.
    pub position: Option<Position>,
    /// The field's path; empty when the whole object is meant.
    pub field: String,
    /// What is wrong, or what was done.
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_part(f, &self.file)?;
        if let Some(Position { line, column }) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        for part in [&self.field, &self.cause].into_iter().filter(|part| !part.is_empty()) {
            f.write_str(": ")?;
            write_part(f, part)?;
        }
        Ok(())
    }
}

/// Shortens in the middle, since the advice comes last. What cannot be seen, or would steer a terminal, is escaped.
fn write_part(f: &mut fmt::Formatter<'_>, part: &str) -> fmt::Result {
    let left_out = MAX_PART_CHARS / 2..part.chars().count().saturating_sub(MAX_PART_CHARS / 2);
    part.chars().enumerate().try_for_each(|(index, character)| match character {
        _ if left_out.contains(&index) => f.write_str(if index == left_out.start { "…" } else { "" }),
        '"' | '\'' | '\\' => f.write_char(character),
        _ => write!(f, "{}", character.escape_debug()),
    })
}

/// Why the input was refused. It displays as one line for each problem.
#[derive(Clone, Debug, Default)]
pub struct Problems {
    shown: Vec<Problem>,
    left_out: bool,
}

impl Problems {
    /// The first problems, in the order of the input.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.shown.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.left_out
    }

    pub(super) fn push(&mut self, problem: Problem) {
        if self.shown.len() < MAX_PROBLEMS {
            self.shown.push(problem);
        } else {
            self.left_out = true;
        }
    }

    /// Puts the problems in the order of `files`, then of their lines.
    pub(super) fn sort(&mut self, files: &[String]) {
        self.shown
            .sort_by_cached_key(|problem| (files.iter().position(|file| *file == problem.file), problem.position));
    }
}

impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(all: I) -> Self {
        let mut problems = Self::default();
        all.into_iter().for_each(|problem| problems.push(problem));
        problems
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.iter().map(Problem::to_string).collect();
        lines.extend(self.left_out.then(|| format!("and more problems than these {MAX_PROBLEMS}")));
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}
