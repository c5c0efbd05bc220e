//! A bar for each layer in flight. Nothing is drawn unless standard error is a terminal.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use minke_images::Progress;
use tokio::sync::watch;

const TEMPLATE: &str =
    "{prefix} {msg} [{wide_bar}] {decimal_bytes:>9} / {decimal_total_bytes:<9} {decimal_bytes_per_sec:>11}";

static ALL_BARS: OnceLock<MultiProgress> = OnceLock::new();

/// Takes the bars off the screen while `print` writes.
pub(crate) fn without_bars<T>(print: impl FnOnce() -> T) -> T {
    match ALL_BARS.get() {
        Some(bars) => bars.suspend(print),
        None => print(),
    }
}

/// The pulls and imports in progress.
#[derive(Clone, Default)]
pub(crate) struct Transfers(watch::Sender<()>);

impl Transfers {
    /// The bars go when this is dropped.
    pub(crate) fn bars(&self, title: &str) -> Arc<dyn Progress> {
        Arc::new(Bars { title: super::printable(title), layers: Mutex::default(), _in_progress: self.0.subscribe() })
    }

    /// One that was cancelled keeps its bars until it has deleted its files.
    pub(crate) async fn ended(&self) {
        self.0.closed().await;
    }
}

struct Bars {
    title: String,
    layers: Mutex<HashMap<usize, ProgressBar>>,
    _in_progress: watch::Receiver<()>,
}

impl Bars {
    fn layers(&self) -> MutexGuard<'_, HashMap<usize, ProgressBar>> {
        self.layers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Bars {
    fn started(&self, layer: usize, name: &str, size: u64) {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ALL_BARS.get_or_init(MultiProgress::new).add(ProgressBar::new(size));
        let bar = bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear);
        self.layers().insert(layer, bar.with_prefix(self.title.clone()).with_message(name.to_owned()));
    }

    fn advanced(&self, layer: usize, position: u64) {
        if let Some(bar) = self.layers().get(&layer) {
            bar.set_position(position);
        }
    }

    fn finished(&self, layer: usize) {
        self.layers().remove(&layer);
    }
}
