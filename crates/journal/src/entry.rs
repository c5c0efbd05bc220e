//! One event, and its forms as text.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

pub struct Entry {
    level: Level,
    message: String,
    fields: Vec<(&'static str, String)>,
}

impl Entry {
    pub(crate) fn of(event: &Event<'_>) -> Self {
        let mut entry = Self { level: *event.metadata().level(), message: String::new(), fields: Vec::new() };
        event.record(&mut entry);
        entry
    }

    pub fn text_line(&self, time: Timestamp) -> String {
        let mut line = format!("{time:.3} {:<5} ", self.level);
        // Messages quote pods and registries, which must not be able to forge a line or steer a terminal.
        for c in self.message.chars() {
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        line + &self.fields_as_text() + "\n"
    }

    pub fn json_line(self, time: Timestamp) -> String {
        let (level, message) = (self.level.as_str().to_lowercase(), Value::from(self.message));
        let mut line = format!(r#"{{"time":"{time:.3}","level":"{level}","msg":{message}"#);
        for (name, value) in self.fields {
            line += &format!(",{}:{}", Value::from(name), Value::from(value));
        }
        line + "}\n"
    }

    fn fields_as_text(&self) -> String {
        self.fields.iter().map(|(name, value)| format!(" {name}={value:?}")).collect()
    }
}

/// The message as it is, then any other fields.
impl Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.message, self.fields_as_text())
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

#[test]
fn an_entry_is_one_line_whatever_it_quotes() {
    let entry =
        Entry { level: Level::WARN, message: "no \"tag\"\n\x1b[0m".into(), fields: vec![("pod", "a\nb".into())] };
    let text = r#"1970-01-01T00:00:00.000Z WARN  no "tag"\n\u{1b}[0m pod="a\nb""#;
    let json = r#"{"time":"1970-01-01T00:00:00.000Z","level":"warn","msg":"no \"tag\"\n\u001b[0m","pod":"a\nb"}"#;
    assert_eq!(entry.text_line(Timestamp::UNIX_EPOCH), format!("{text}\n"));
    assert_eq!(entry.json_line(Timestamp::UNIX_EPOCH), format!("{json}\n"));
}
