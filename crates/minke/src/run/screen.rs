//! Prints containers' output and the lines about them, in order.
//!
//! It has a thread of its own, so a slow reader never holds up the node. The output waits in the logs.

mod follower;
mod label;
mod output;
mod printer;

use std::fs::{File, OpenOptions};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustix::event::EventfdFlags;
use tokio::sync::{Notify, oneshot};

pub(super) use self::label::Label;
use self::printer::Printer;

/// Messages that wait for a reader. Further ones are counted, and dropped.
const BACKLOG: usize = 65_536;

/// How much of a container's output may wait for a reader. Beyond that its writes block, as they would on a pipe.
pub(super) const MAX_UNREAD_LOG_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Bad,
}

enum Message {
    Say { label: Label, tone: Tone, text: String, at: Duration },
    Note(&'static str),
    OpenLog(Label, File),
    ShowLog(Label),
    EndLog(Label),
}

/// Between the printer and everyone else.
struct Shared {
    inbox: Mutex<Inbox>,
    /// An eventfd, written after each change to the inbox.
    doorbell: OwnedFd,
    output_closed: Notify,
}

#[derive(Default)]
struct Inbox {
    messages: Vec<(Timestamp, Message)>,
    dropped: usize,
    is_closing: bool,
}

pub(super) struct Screen {
    handle: Handle,
    finished: oneshot::Receiver<Result<()>>,
}

/// None of its methods blocks.
#[derive(Clone)]
pub(super) struct Handle {
    shared: Arc<Shared>,
    opened: Instant,
}

impl Shared {
    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, change: impl FnOnce(&mut Inbox)) {
        change(&mut self.inbox());
        // It fails only when the counter is full, and then the printer is due to wake anyway.
        let _ = rustix::io::write(&self.doorbell, &1u64.to_ne_bytes());
    }
}

impl Screen {
    pub(super) fn open(with_names: bool) -> Result<Self> {
        let doorbell = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let shared = Arc::new(Shared { inbox: Mutex::default(), doorbell, output_closed: Notify::new() });
        let handle = Handle { shared: shared.clone(), opened: Instant::now() };
        let (done, finished) = oneshot::channel();
        std::thread::Builder::new()
            .name("screen".into())
            .spawn(move || done.send(Printer::new(&shared, with_names).run()))?;
        Ok(Self { handle, finished })
    }

    pub(super) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub(super) fn note(&self, text: &'static str) {
        self.handle.send(Message::Note(text));
    }

    /// Waits until the output cannot be written to, as when `head` has had enough.
    pub(super) async fn output_closed(&self) {
        self.handle.shared.output_closed.notified().await;
    }

    /// Begins at once. The future ends when everything has been printed.
    pub(super) fn close(self) -> impl Future<Output = Result<()>> {
        self.handle.shared.post(|inbox| inbox.is_closing = true);
        async { self.finished.await.context("the screen's thread has died")? }
    }
}

impl Handle {
    /// A line of minke's own. It follows all that containers have written so far.
    pub(super) fn say(&self, label: &Label, tone: Tone, text: String) {
        self.send(Message::Say { label: label.clone(), tone, text, at: self.opened.elapsed() });
    }

    /// The file can be deleted from now on, and still be printed.
    pub(super) fn open_log(&self, label: &Label, path: &Path) {
        match OpenOptions::new().read(true).write(true).open(path) {
            Ok(file) => self.send(Message::OpenLog(label.clone(), file)),
            Err(error) => {
                self.say(label, Tone::Bad, format!("its output cannot be shown: {}: {error}", path.display()))
            }
        }
    }

    /// Starts printing the log that was opened under `label`.
    pub(super) fn show_log(&self, label: &Label) {
        self.send(Message::ShowLog(label.clone()));
    }

    /// Prints the rest of that log, and closes it.
    pub(super) fn end_log(&self, label: &Label) {
        self.send(Message::EndLog(label.clone()));
    }

    fn send(&self, message: Message) {
        self.shared.post(|inbox| {
            if inbox.messages.len() < BACKLOG {
                inbox.messages.push((Timestamp::now(), message))
            } else {
                inbox.dropped += 1
            }
        });
    }
}
