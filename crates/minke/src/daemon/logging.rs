//! A daemon's log: one line on standard error for each of `tracing`'s events.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use clap::ValueEnum;
use jiff::Timestamp;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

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
    // It fails only if it is called twice.
    let _ = tracing::subscriber::set_global_default(Log { level, format });
}

struct Log {
    level: Level,
    format: LogFormat,
}

impl Subscriber for Log {
    /// Libraries are left out, since they may log headers and bodies, and so secrets.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.level && metadata.target().starts_with("minke")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut entry = Entry::default();
        event.record(&mut entry);
        let line = entry.line(self.format, Timestamp::now(), *event.metadata().level());
        // With standard error closed there is nowhere to complain.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Entry {
    message: String,
    fields: Vec<(&'static str, String)>,
}

impl Entry {
    fn line(self, format: LogFormat, time: Timestamp, level: Level) -> String {
        let mut line = String::new();
        // Writing to a string cannot fail.
        let _ = match format {
            LogFormat::Text => self.write_text(&mut line, time, level),
            LogFormat::Json => self.write_json(&mut line, time, level),
        };
        line + "\n"
    }

    fn write_text(self, line: &mut String, time: Timestamp, level: Level) -> fmt::Result {
        write!(line, "{time:.3} {level:<5} ")?;
        // Messages quote pods and registries, which must not be able to forge a line or steer a terminal.
        for c in self.message.chars() {
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        self.fields.iter().try_for_each(|(name, value)| write!(line, " {name}={value:?}"))
    }

    fn write_json(self, line: &mut String, time: Timestamp, level: Level) -> fmt::Result {
        let (level, message) = (level.as_str().to_lowercase(), Value::from(self.message));
        write!(line, r#"{{"time":"{time:.3}","level":"{level}","msg":{message}"#)?;
        for (name, value) in self.fields {
            write!(line, ",{}:{}", Value::from(name), Value::from(value))?;
        }
        line.write_char('}')
    }
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => self.fields.push((name, format!("{value:?}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_line_whatever_it_quotes() {
        let line = |format| {
            let entry = Entry { message: "no \"tag\"\n\x1b[0m".into(), fields: vec![("pod", "a\nb".into())] };
            entry.line(format, Timestamp::UNIX_EPOCH, Level::WARN)
        };
        let text = r#"1970-01-01T00:00:00.000Z WARN  no "tag"\n\u{1b}[0m pod="a\nb""#;
        let json = r#"{"time":"1970-01-01T00:00:00.000Z","level":"warn","msg":"no \"tag\"\n\u001b[0m","pod":"a\nb"}"#;
        assert_eq!(line(LogFormat::Text), format!("{text}\n"));
        assert_eq!(line(LogFormat::Json), format!("{json}\n"));
    }
}
