//! An Event, as the node and the controllers write one.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::time;

/// It leaves room for the time in a name of 253.
const MAX_STEM_CHARS: usize = 200;

/// Something that has happened to an object, once or more.
pub struct Occurrence<'a> {
    pub name: &'a str,
    /// A reference to the object.
    pub subject: &'a Value,
    pub source: &'a str,
    pub is_warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
    pub count: u64,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Occurrence<'_> {
    pub fn to_json(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": self.name}, "involvedObject": self.subject,
            "type": if self.is_warning { "Warning" } else { "Normal" }, "reason": self.reason, "message": self.message,
            "count": self.count, "firstTimestamp": time::write(self.first), "lastTimestamp": time::write(self.last),
            "source": {"component": self.source}, "reportingComponent": self.source,
        })
    }

    /// For the Event that is there already.
    pub fn to_patch(&self) -> Value {
        json!({"count": self.count, "lastTimestamp": time::write(self.last), "message": self.message})
    }
}

/// Names sort by time, which is the order in which kubectl lists them.
pub fn name(subject_name: &str, first: Timestamp) -> String {
    let stem: String = subject_name.chars().take(MAX_STEM_CHARS).collect();
    format!("{}.{:x}", stem.trim_end_matches(['.', '-']), first.as_nanosecond())
}
