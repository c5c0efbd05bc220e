//! A log as a stream of the text that the container wrote.

mod printer;
mod records;
mod tail;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use jiff::{SignedDuration, Timestamp};
use minke_cri::Stream;
use tokio::task::spawn_blocking;

use self::printer::Printer;
use self::records::Records;
use crate::Logs;
use crate::files::Segment;
use crate::ledger::{Backlog, Ledger};
use crate::watcher::{Alarm, Watcher};

/// Which part of a log is wanted. The default is all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// Only so many of the last lines, counted over both streams.
    pub tail_lines: Option<u64>,
    pub since: Option<Timestamp>,
    pub stream: Option<Stream>,
    /// Whether each line starts with its time.
    pub timestamps: bool,
    pub limit_bytes: Option<u64>,
}

/// It ends with an error rather than leave lines out.
pub type Text = BoxStream<'static, io::Result<Bytes>>;

impl Logs {
    /// Reads the log at `path`, and its rotated files, as far as they go now. Given `follow_until`, it goes on with what
    /// is written until that is ready, which it must be only once the container has exited.
    pub async fn read(
        &self,
        path: &Path,
        query: Query,
        follow_until: Option<BoxFuture<'static, ()>>,
    ) -> io::Result<Text> {
        let ledger = self.ledgers.of(path);
        let directory = path.parent().unwrap_or(path).to_owned();
        let following = follow_until.map(|exit| Following {
            alarm: self.watcher.on_change(&directory),
            watcher: self.watcher.clone(),
            ledger: ledger.clone(),
            directory,
            exit,
        });

        let mut followers = ledger.lock().await;
        let mut segments = Segment::open_all(path)?;
        let newest = segments.last_mut().ok_or(io::ErrorKind::NotFound)?;
        if following.is_none() {
            newest.end = newest.file.metadata()?.len();
        }
        let (backlog, kept) = (Arc::new(Backlog::new(segments.clone())), segments);
        if following.is_some() {
            followers.add(&backlog);
        }
        drop(followers);

        let cursor = spawn_blocking(move || Cursor::new(&kept, backlog, query)).await??;
        Ok(Box::pin(stream::try_unfold((cursor, following), next_text)))
    }
}

struct Following {
    /// Set before the reads that it follows.
    alarm: Alarm,
    watcher: Arc<Watcher>,
    directory: PathBuf,
    ledger: Arc<Ledger>,
    exit: BoxFuture<'static, ()>,
}

type Reader = (Cursor, Option<Following>);

async fn next_text((mut cursor, mut following): Reader) -> io::Result<Option<(Bytes, Reader)>> {
    while !cursor.printer.is_at_limit() {
        let text;
        (text, cursor) = spawn_blocking(move || (cursor.advance(), cursor)).await?;
        match (text?, &mut following) {
            (Some(text), _) if text.is_empty() => {}
            (Some(text), _) => return Ok(Some((text.into(), (cursor, following)))),
            (None, None) => break,
            (None, Some(it)) => tokio::select! {
                () = it.alarm.rung() => it.alarm = it.watcher.on_change(&it.directory),
                () = cursor.backlog.changed.notified() => {}
                () = &mut it.exit => {
                    // A rotation that is under way still has a file to hand over.
                    drop(it.ledger.lock().await);
                    following = None;
                }
            },
        }
    }
    Ok(None)
}

/// A place in a log. Its calls block.
struct Cursor {
    records: Records,
    backlog: Arc<Backlog>,
    printer: Printer,
}

impl Cursor {
    /// `backlog` starts with `kept`, which is not empty.
    fn new(kept: &[Segment], backlog: Arc<Backlog>, query: Query) -> io::Result<Self> {
        let mut start = query.tail_lines.map_or(Ok(tail::Start::default()), |lines| tail::find(kept, lines))?;
        let is_too_old = |segment: &Segment| query.since.is_some_and(|since| was_complete_before(segment, since));
        while start.segment + 1 < kept.len() && is_too_old(&kept[start.segment]) {
            start = tail::Start { segment: start.segment + 1, ..Default::default() };
        }
        let first = backlog.with(|all| all.drain(..=start.segment).next_back())?.ok_or(io::ErrorKind::NotFound)?;
        let records = Records::new(Segment { start: start.offset, ..first });
        Ok(Self { records, backlog, printer: Printer::new(query, start.skipped_lines) })
    }

    /// The text of the next block, or `None` if there is no more for now.
    fn advance(&mut self) -> io::Result<Option<Vec<u8>>> {
        // Asked first: a file may grow between a read that finds its end and the news of its successor.
        let is_complete = self.backlog.with(|all| !all.is_empty())?;
        let mut text = Vec::new();
        if !self.records.read_block(|record| self.printer.print(record, &mut text))? {
            let next = self.backlog.with(|all| all.pop_front_if(|_| is_complete))?;
            let Some(next) = next else { return Ok(None) };
            self.records = Records::new(next);
        }
        Ok(Some(text))
    }
}

fn was_complete_before(segment: &Segment, time: Timestamp) -> bool {
    /// A file's time comes from a coarser clock than its records'.
    const SLACK: SignedDuration = SignedDuration::from_secs(2);
    let written = segment.file.metadata().and_then(|file| file.modified()).ok();
    written.and_then(|at| Timestamp::try_from(at).ok()).is_some_and(|at| time.duration_since(at) > SLACK)
}
