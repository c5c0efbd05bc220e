//! The screen's thread.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use anyhow::{Context, Result};
use jiff::Timestamp;
use minke_cri::Stream;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::follower::{Follower, Left};
use super::output::Output;
use super::{Inbox, Label, Message, Shared};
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
            // Timed under the lock, so every message that is still to come is later.
            let (Inbox { messages, dropped, is_closing }, now) = {
                let mut inbox = self.shared.inbox();
                (std::mem::take(&mut *inbox), Timestamp::now())
            };
            self.note_changed_logs();
            for (time, message) in messages {
                while self.read_due_logs(time) {}
                self.take(message);
            }
            if is_closing {
                self.logs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|number| self.end_log(number));
            }
            self.read_due_logs(now);
            self.output.flush();
            if dropped > 0 {
                terminal::warning(format_args!("the output was not being read, so {dropped} changes are not shown"));
            }
            if self.output.error.is_some() {
                self.shared.output_closed.notify_one();
            }
            if is_closing {
                let failure = self.output.error.filter(|error| error.kind() != ErrorKind::BrokenPipe);
                return failure.map_or(Ok(()), Err).context("writing the output");
            }
            self.wait()?;
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Tell(added) => {
                self.output.flush();
                self.output.record(self.shared.remarks.tell_until(added));
            }
            Message::OpenLog(label, file) => self.open_log(&label, file),
            Message::ShowLog(label) => {
                self.logs.entry(label.number).and_modify(|log| log.is_shown = true);
                self.due.insert(label.number);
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
        while self.read_log(number, |_| false) == Left::More {}
        let Some(Log { follower, prefixes, watch, .. }) = self.logs.remove(&number) else { return };
        follower.finish(|stream, text: &[u8], ends_line| self.output.line(prefixes.as_ref(), stream, text, ends_line));
        if let (Some(all), Some(watch)) = (&self.inotify, watch) {
            // The kernel may have removed it already, with the file.
            let _ = inotify::remove_watch(all, watch);
        }
    }

    /// Reads a part of each, up to `until`. Returns whether there is more from before then.
    fn read_due_logs(&mut self, until: Timestamp) -> bool {
        // The keeper's times all have this form, so they compare as text.
        let written = |time: Timestamp| format!("{time:.9}").into_bytes();
        let until = written(until);
        // A time that has not come yet means that the clock was set back, which must not hold up the output.
        let is_early = |time: &[u8]| *time > *until && *time <= *written(Timestamp::now());
        let mut has_more = false;
        for number in std::mem::take(&mut self.due) {
            let left = self.read_log(number, is_early);
            self.due.extend((left != Left::Nothing).then_some(number));
            has_more |= left == Left::More;
        }
        has_more
    }

    fn read_log(&mut self, number: usize, is_early: impl Fn(&[u8]) -> bool) -> Left {
        let Some(Log { follower, prefixes, is_shown: true, .. }) = self.logs.get_mut(&number) else {
            return Left::Nothing;
        };
        let print = |stream, text: &[u8], ends_line| self.output.line(prefixes.as_ref(), stream, text, ends_line);
        let read = follower.read(is_early, print);
        self.output.flush();
        read.inspect_err(|error| terminal::warning(format_args!("cannot follow a log: {error}")))
            .unwrap_or(Left::Nothing)
    }

    /// Until there is a message, or a log may have grown.
    fn wait(&self) -> Result<()> {
        let polling = self.logs.values().any(|log| log.watch.is_none()).then_some(POLL_INTERVAL);
        let timeout = if self.due.is_empty() { polling } else { Some(Timespec::default()) };
        let sources = [self.shared.doorbell.as_fd()].into_iter().chain(self.inotify.as_ref().map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, timeout.as_ref()))?;
        // It fails if nobody has rung.
        let _ = rustix::io::read(&self.shared.doorbell, &mut [0; 8]);
        Ok(())
    }

    fn note_changed_logs(&mut self) {
        /// What the kernel reports when it has lost events.
        const ANY_WATCH: i32 = -1;
        let mut changed = BTreeSet::new();
        if let Some(all) = &self.inotify {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(all, &mut buffer);
            // One read, or busy containers could keep this going for ever.
            while let Ok(event) = events.next() {
                changed.insert(event.wd());
                if events.is_buffer_empty() {
                    break;
                }
            }
        }
        let is_due = |log: &Log| changed.contains(&ANY_WATCH) || log.watch.is_none_or(|watch| changed.contains(&watch));
        self.due.extend(self.logs.iter().filter(|(_, log)| is_due(log)).map(|(number, _)| *number));
    }
}
