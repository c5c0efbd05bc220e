//! minke's own log. It takes the events that every crate gives to `tracing`, and makes an `entry` of each.

mod entry;

pub use entry::Entry;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// Gives `sink` each event of at least this weight. Only a process's first call counts.
pub fn listen(level: Level, sink: impl Fn(Entry) + Send + Sync + 'static) {
    let _ = tracing::subscriber::set_global_default(Listener { level, sink: Box::new(sink) });
}

struct Listener {
    level: Level,
    sink: Box<dyn Fn(Entry) + Send + Sync>,
}

impl Subscriber for Listener {
    /// Libraries are left out, since they may log headers and bodies, and so secrets.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.level && metadata.target().starts_with("minke")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn event(&self, event: &Event<'_>) {
        (self.sink)(Entry::of(event));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
