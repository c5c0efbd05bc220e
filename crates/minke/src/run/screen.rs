//! Prints containers' output and the lines about them, in order.
//!
//! It has a thread of its own, so a slow reader never holds up the node. The output waits in the logs.

mod follower;
mod label;
mod output;
mod printer;
mod remarks;

use std::fs::{File, OpenOptions};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use console::style;
use jiff::Timestamp;
use minke_cri::Stream;
use rustix::event::EventfdFlags;
use tokio::sync::{Notify, oneshot};

pub(super) use self::label::Label;
use self::printer::Printer;
use self::remarks::Remarks;
use crate::terminal;

/// Messages that wait for a reader. Further ones are counted, and dropped.
const BACKLOG: usize = 65_536;

/// How much of a container's output may wait for a reader. Beyond that its writes block, as they would on a pipe.
pub(super) const MAX_UNREAD_LOG_BYTES: u64 = 64 << 20;

/// How long the end of the output, and then the word that it was discarded, get once the user will wait no more.
const LAST_CHANCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Bad,
}

enum Message {
    /// It is the turn of the remark that was added at this time.
    Tell(Instant),
    OpenLog(Label, File),
    ShowLog(Label),
    EndLog(Label),
}

/// Between the printer and everyone else.
struct Shared {
    inbox: Mutex<Inbox>,
    /// An eventfd, written after each change to the inbox.
    doorbell: OwnedFd,
    remarks: Remarks,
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
        let shared = Arc::new(Shared {
            inbox: Mutex::default(),
            doorbell,
            remarks: Remarks::default(),
            output_closed: Notify::new(),
        });
        let handle = Handle { shared: shared.clone(), opened: Instant::now() };
        let (done, finished) = oneshot::channel();
        let print = move || start_overtaking(&shared).and_then(|()| Printer::new(&shared, with_names).run());
        std::thread::Builder::new().name("screen".into()).spawn(move || done.send(print()))?;
        Ok(Self { handle, finished })
    }

    pub(super) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub(super) fn note(&self, text: &str) {
        self.handle.remark(terminal::note_line(text));
    }

    /// Waits until the output cannot be written to, as when `head` has had enough.
    pub(super) async fn output_closed(&self) {
        self.handle.shared.output_closed.notified().await;
    }

    /// Nothing more is to be shown. The printing of the rest begins at once.
    pub(super) fn close(&self) {
        self.handle.shared.post(|inbox| inbox.is_closing = true);
    }

    /// Waits for a closed screen to print everything, and returns whether it did. The reader may be slow, or asleep,
    /// so `give_up` ends the wait.
    pub(super) async fn drain(mut self, give_up: impl Future) -> Result<bool> {
        let shared = self.handle.shared;
        // It has no turn, so it is told only if it becomes overdue.
        shared.remarks.add(terminal::note_line("waiting for the output to be read; press Ctrl-C to discard the rest"));
        let too_late = async {
            give_up.await;
            tokio::time::sleep(LAST_CHANCE).await;
        };
        tokio::select! {
            biased;
            printed = &mut self.finished => return printed.context("the screen's thread has died")?.map(|()| true),
            () = too_late => {}
        }
        // Standard error may be as stuck as standard output.
        let said = tokio::task::spawn_blocking(move || {
            let _ = shared.remarks.tell_until(Instant::now());
            terminal::error("the output was not being read, so the rest of it has been discarded");
        });
        let _ = tokio::time::timeout(LAST_CHANCE, said).await;
        Ok(false)
    }
}

/// Lets remarks go ahead of output that is held up, unless both go to one file, where there is no way past.
fn start_overtaking(shared: &Arc<Shared>) -> Result<()> {
    if !output::is_one_file() {
        let shared = shared.clone();
        let tell = move || shared.remarks.tell_overdue().inspect_err(|_| shared.output_closed.notify_one());
        std::thread::Builder::new().name("remarks".into()).spawn(tell)?;
    }
    Ok(())
}

impl Handle {
    /// A line of minke's own. It follows all that containers have written so far, if that is being read.
    pub(super) fn say(&self, label: &Label, tone: Tone, text: String) {
        let prefix = label.prefix('*', Stream::Stderr);
        let text = terminal::printable(&text).replace('\n', &format!("\n{prefix}"));
        let text = match tone {
            Tone::Plain => style(text).dim(),
            Tone::Bad => style(text).red(),
        };
        let time = style(format!("[{:.3}s]", self.opened.elapsed().as_secs_f64())).dim().for_stderr();
        self.remark(format!("{prefix}{} {time}\n", text.for_stderr()));
    }

    /// The file can be deleted from now on, and still be printed.
    pub(super) fn open_log(&self, label: &Label, path: &Path) {
        match OpenOptions::new().read(true).write(true).open(path) {
            Ok(file) => self.send(|| Message::OpenLog(label.clone(), file)),
            Err(error) => {
                self.say(label, Tone::Bad, format!("its output cannot be shown: {}: {error}", path.display()))
            }
        }
    }

    /// Starts printing the log that was opened under `label`.
    pub(super) fn show_log(&self, label: &Label) {
        self.send(|| Message::ShowLog(label.clone()));
    }

    /// Prints the rest of that log, and closes it.
    pub(super) fn end_log(&self, label: &Label) {
        self.send(|| Message::EndLog(label.clone()));
    }

    fn remark(&self, line: String) {
        self.send(|| Message::Tell(self.shared.remarks.add(line)));
    }

    fn send(&self, message: impl FnOnce() -> Message) {
        self.shared.post(|inbox| {
            if inbox.messages.len() < BACKLOG {
                inbox.messages.push((Timestamp::now(), message()))
            } else {
                inbox.dropped += 1
            }
        });
    }
}
