//! Whether there is colour. One rule holds for all output, since clap's and `console`'s differ.

use std::env::var_os;
use std::io::{IsTerminal, stderr, stdout};

use clap::builder::StyledStr;

/// Call it before anything is printed.
pub(crate) fn settle_colours() {
    let is_declined = var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || var_os("CLICOLOR").is_some_and(|value| value == "0")
        || var_os("TERM").is_none_or(|kind| kind == "dumb");
    console::set_colors_enabled(stdout().is_terminal() && !is_declined);
    console::set_colors_enabled_stderr(stderr().is_terminal() && !is_declined);
}

/// clap's text, as standard output is to have it.
pub(crate) fn for_output(text: &StyledStr) -> String {
    render(text, console::colors_enabled())
}

pub(super) fn for_errors(text: &StyledStr) -> String {
    render(text, console::colors_enabled_stderr())
}

fn render(text: &StyledStr, has_colour: bool) -> String {
    if has_colour { text.ansi().to_string() } else { text.to_string() }
}
