//! Exec and attach: the standard streams, the terminal's size, and a last word on the error stream.

use std::time::Duration;

use tokio::sync::watch;

use super::resize;
use super::status::Outcome;
use crate::connection::{Opened, Stream};
use crate::wire::{Label, StreamId};
use crate::{Backend, Stdio, Wanted};

/// In the order of their channels.
const KINDS: [&str; 5] = ["stdin", "stdout", "stderr", "error", "resize"];

type Streams = [Option<Stream>; KINDS.len()];

pub(super) struct Command<'a> {
    pub(super) backend: &'a dyn Backend,
    pub(super) container: &'a str,
    /// There is none for an attach.
    pub(super) command: Option<&'a [String]>,
    pub(super) wanted: Wanted,
    pub(super) over_channels: bool,
    pub(super) version: u8,
    pub(super) setup: Duration,
}

impl Command<'_> {
    /// Those that the client must open, each with its channel.
    pub(super) fn streams(&self) -> Vec<(StreamId, Label)> {
        let Wanted { stdin, stdout, stderr, tty } = self.wanted;
        let needed = [stdin, stdout, stderr, true, tty && (self.over_channels || self.version >= 3)];
        let all = (0..).zip(KINDS).map(|(id, kind)| (id, Label { kind: kind.to_owned(), ..Label::default() }));
        all.zip(needed).filter_map(|(stream, is_needed)| is_needed.then_some(stream)).collect()
    }

    pub(super) async fn run(&self, opened: Opened) {
        let mut streams = Streams::default();
        let outcome = match tokio::time::timeout(self.setup, self.gather(opened, &mut streams)).await {
            Ok(Some(())) => self.work(&mut streams).await,
            Ok(None) => return,
            Err(_) => Outcome::Failed(format!("the client did not open its streams within {:?}", self.setup)),
        };
        let [_, _, _, error, _] = &streams;
        if let Some((error, last_word)) = error.as_ref().zip(outcome.render(self.version)) {
            error.send(last_word).await;
        }
        for stream in streams.iter().flatten() {
            stream.finish().await;
        }
    }

    /// `None` if the client went first.
    async fn gather(&self, mut opened: Opened, streams: &mut Streams) -> Option<()> {
        let mut missing = self.streams();
        while !missing.is_empty() {
            let stream = opened.recv().await?;
            match missing.iter().position(|(_, label)| label.kind == stream.label.kind) {
                Some(place) => {
                    let is_read = matches!(stream.label.kind.as_str(), "stdin" | "resize");
                    streams[missing.remove(place).0 as usize] =
                        Some(if is_read { stream } else { stream.without_input() });
                }
                None => stream.finish().await,
            }
        }
        Some(())
    }

    async fn work(&self, [stdin, stdout, stderr, error, resize]: &mut Streams) -> Outcome {
        // An empty message tells a client of channels that the server is there.
        if let Some(first) = stdout.as_ref().or(stderr.as_ref()).or(error.as_ref()).filter(|_| self.over_channels) {
            first.send("").await;
        }
        let (teller, sizes) = watch::channel(None);
        let stdio = Stdio {
            stdin: stdin.as_mut().map(Stream::take_input),
            stdout: stdout.as_ref().map(Stream::output),
            stderr: stderr.as_ref().map(Stream::output),
            terminal: self.wanted.tty.then_some(sizes),
        };
        let follow_sizes = async {
            resize::follow(resize.as_mut().map(Stream::take_input), teller).await;
            std::future::pending().await
        };
        tokio::select! {
            // So that a size which has come already is the first that the command sees.
            biased;
            never = follow_sizes => never,
            outcome = self.call_backend(stdio) => outcome,
        }
    }

    async fn call_backend(&self, stdio: Stdio) -> Outcome {
        let (step, ended) = match self.command {
            Some(command) => ("executing command in", self.backend.exec(self.container, command, stdio).await),
            None => ("attaching to", self.backend.attach(self.container, stdio).await.map(|()| 0)),
        };
        ended.map_or_else(|failure| Outcome::Failed(format!("error {step} container: {failure}")), Outcome::Exited)
    }
}
