//! The screen's thread.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use anyhow::{Context, Result};
use console::style;
use minke_cri::Stream;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::follower::Follower;
use super::output::Output;
use super::{Inbox, Label, Message, Shared, Tone};
use crate::terminal;

/// How often logs are read when the machine has no inotify watches left.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(super) struct Printer<'a> {
    shared: &'a Shared,
    /// By the label's number, as is the next.
    logs: BTreeMap<usize, Log>,
    /// The logs that may hold something unread.
    due: BTreeSet<usize>,
    inotify: Option<OwnedFd>,
    output: Output,
}

struct Log {
    follower: Follower,
    /// For stdout and stderr.
    prefixes: Option<[String; 2]>,
    watch: Option<i32>,
    /// A program can print before its start has been reported. Its output waits for that line.
    is_shown: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(shared: &'a Shared, with_names: bool) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { shared, logs: BTreeMap::new(), due: BTreeSet::new(), inotify, output: Output::new(with_names) }
    }

    pub(super) fn run(mut self) -> Result<()> {
        loop {
            let Inbox { messages, dropped, is_closing } = std::mem::take(&mut *self.shared.inbox());
            messages.into_iter().for_each(|message| self.take(message));
            if is_closing {
                self.logs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|number| self.end_log(number));
            }
            self.read_due_logs();
            self.output.flush();
            if dropped > 0 {
                terminal::warning(format_args!("the output was not being read, so {dropped} changes are not shown"));
            }
            if self.output.error.is_some() {
                self.shared.output_closed.notify_one();
            }
            if is_closing {
                let failure = self.output.error.filter(|error| error.kind() != ErrorKind::BrokenPipe);
                return failure.map_or(Ok(()), Err).context("writing to standard output");
            }
            self.wait()?;
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Say { label, tone, text, at } => {
                self.read_log(label.number);
                let prefix = label.prefix('*', Stream::Stderr);
                let text = terminal::printable(&text).replace('\n', &format!("\n{prefix}"));
                let text = match tone {
                    Tone::Plain => style(text).dim(),
                    Tone::Bad => style(text).red(),
                };
                let time = style(format!("[{:.3}s]", at.as_secs_f64())).dim().for_stderr();
                self.output.write(Stream::Stderr, &[format!("{prefix}{} {time}\n", text.for_stderr()).as_bytes()]);
            }
            Message::Note(text) => {
                self.output.flush();
                terminal::note(text);
            }
            Message::OpenLog(label, file) => self.open_log(&label, file),
            Message::ShowLog(label) => {
                self.logs.entry(label.number).and_modify(|log| log.is_shown = true);
                self.read_log(label.number);
            }
            Message::EndLog(label) => self.end_log(label.number),
        }
    }

    fn open_log(&mut self, label: &Label, file: File) {
        self.end_log(label.number);
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let watch = self.inotify.as_ref().and_then(|all| inotify::add_watch(all, path, WatchFlags::MODIFY).ok());
        let prefixes = self.output.with_names.then(|| [Stream::Stdout, Stream::Stderr].map(|it| label.prefix('|', it)));
        self.logs.insert(label.number, Log { follower: Follower::new(file), prefixes, watch, is_shown: false });
    }

    fn end_log(&mut self, number: usize) {
        self.logs.entry(number).and_modify(|log| log.is_shown = true);
        while self.read_log(number) {}
        let Some(Log { follower, prefixes, watch, .. }) = self.logs.remove(&number) else { return };
        follower.finish(|stream, text: &[u8], ends_line| self.output.line(prefixes.as_ref(), stream, text, ends_line));
        if let (Some(all), Some(watch)) = (&self.inotify, watch) {
            // The kernel may have removed it already, with the file.
            let _ = inotify::remove_watch(all, watch);
        }
    }

    fn read_due_logs(&mut self) {
        for number in std::mem::take(&mut self.due) {
            self.read_log(number);
        }
    }

    /// Returns whether it may hold more, and leaves it due if so.
    fn read_log(&mut self, number: usize) -> bool {
        let Some(Log { follower, prefixes, is_shown: true, .. }) = self.logs.get_mut(&number) else { return false };
        let read = follower
            .read(|stream, text: &[u8], ends_line| self.output.line(prefixes.as_ref(), stream, text, ends_line));
        let has_more =
            read.inspect_err(|error| terminal::warning(format_args!("cannot read a log: {error}"))).unwrap_or(false);
        self.output.flush();
        self.due.extend(has_more.then_some(number));
        has_more
    }

    /// Until there is a message, or a log is due.
    fn wait(&mut self) -> Result<()> {
        let unwatched = || self.logs.iter().filter(|(_, log)| log.watch.is_none()).map(|(number, _)| *number);
        let timeout =
            if self.due.is_empty() { unwatched().next().map(|_| POLL_INTERVAL) } else { Some(Timespec::default()) };
        self.due.extend(unwatched());
        let sources = [self.shared.doorbell.as_fd()].into_iter().chain(self.inotify.as_ref().map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, timeout.as_ref()))?;

        // It fails if nobody has rung.
        let _ = rustix::io::read(&self.shared.doorbell, &mut [0; 8]);
        let Some(all) = &self.inotify else { return Ok(()) };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(all, &mut buffer);
        let mut changed = BTreeSet::new();
        while let Ok(event) = events.next() {
            changed.insert(event.wd());
            if events.is_buffer_empty() {
                break;
            }
        }
        // A watch of -1 says that events were lost.
        let is_due = |log: &Log| changed.contains(&-1) || log.watch.is_some_and(|watch| changed.contains(&watch));
        self.due.extend(self.logs.iter().filter(|(_, log)| is_due(log)).map(|(number, _)| *number));
        Ok(())
    }
}
