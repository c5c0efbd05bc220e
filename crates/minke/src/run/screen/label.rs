//! The name at the start of a line.

use std::sync::Arc;

use console::{Color, Style};
use minke_cri::Stream;

/// Red is kept for trouble.
const COLOURS: [Color; 5] = [Color::Blue, Color::Cyan, Color::Green, Color::Magenta, Color::Yellow];

#[derive(Clone)]
pub(in crate::run) struct Label {
    /// Tells it from every other label.
    pub(super) number: usize,
    padded: Arc<str>,
}

impl Label {
    pub(in crate::run) fn new(number: usize, name: &str, width: usize) -> Self {
        Self { number, padded: format!("{name:width$}").into() }
    }

    /// With `mark` after it, and in colour if `stream` is a terminal.
    pub(super) fn prefix(&self, mark: char, stream: Stream) -> String {
        let style = Style::new().fg(COLOURS[self.number % COLOURS.len()]);
        let style = if stream == Stream::Stderr { style.for_stderr() } else { style };
        format!("{} ", style.apply_to(format_args!("{} {mark}", self.padded)))
    }
}
