//! One file that a test, its containers and their hooks all write to.
//!
//! It gives the true order of events across containers, and lets each side wait for the other without a clock.

use std::fs::{self, OpenOptions};
use std::io::Write;

use minke_testbed::wait_until;

/// On the machine. Containers have it as `/shared`.
pub(super) const SHARED: &str = "/tmp/shared";
const JOURNAL: &str = "/tmp/shared/journal";

/// Scripts start with these. `serve NAME` runs until SIGTERM, and says when it is ready for that, since process 1
/// ignores a signal that it has no trap for.
pub(super) const SHELL_FUNCTIONS: &str = r#"
note() { echo "$*" >>/shared/journal; }
noted() { grep -sqx "$*" /shared/journal; }
await() { until noted "$*"; do sleep 0.05; done; }
idle() { while :; do sleep 3600 & wait; done; }
serve() { trap "note $1 stops; exit 0" TERM; note $1 serves; idle; }
"#;

pub(super) fn note(entry: &str) {
    fs::create_dir_all(SHARED).unwrap();
    let mut journal = OpenOptions::new().create(true).append(true).open(JOURNAL).unwrap();
    journal.write_all(format!("{entry}\n").as_bytes()).unwrap();
}

pub(super) fn clear() {
    fs::create_dir_all(SHARED).and_then(|()| fs::write(JOURNAL, "")).unwrap();
}

pub(super) fn entries() -> Vec<String> {
    fs::read_to_string(JOURNAL).unwrap_or_default().lines().map(String::from).collect()
}

pub(super) fn noted(entry: &str) -> bool {
    entries().iter().any(|it| it == entry)
}

#[track_caller]
pub(super) fn await_note(entry: &str) {
    wait_until(&format!("{entry:?} in the journal"), || noted(entry));
}
