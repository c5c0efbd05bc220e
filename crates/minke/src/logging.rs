//! A daemon's log: one line on standard error for each of `tracing`'s events.

use std::io::Write;

use clap::ValueEnum;
use jiff::Timestamp;
use tracing::Level;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// `verbosity` is on Kubernetes' scale, where 2 is usual, 4 is for debugging and 6 traces.
pub(crate) fn start_logging(verbosity: u32, format: LogFormat) {
    let level = match verbosity {
        ..4 => Level::INFO,
        4..6 => Level::DEBUG,
        6.. => Level::TRACE,
    };
    minke_journal::listen(level, move |entry| {
        let line = match format {
            LogFormat::Text => entry.text_line(Timestamp::now()),
            LogFormat::Json => entry.json_line(Timestamp::now()),
        };
        // With standard error closed there is nowhere to complain.
        let _ = std::io::stderr().write_all(line.as_bytes());
    });
}
