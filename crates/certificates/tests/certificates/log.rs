//! What has been logged on this thread, which is where all of a test's tasks run.

use std::cell::RefCell;

thread_local! {
    static LINES: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn start() {
    minke_journal::listen(tracing::Level::TRACE, |entry| LINES.with_borrow_mut(|all| *all += &format!("{entry}\n")));
}

pub(crate) fn text() -> String {
    LINES.with_borrow(String::clone)
}
