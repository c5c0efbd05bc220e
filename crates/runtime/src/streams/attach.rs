//! Connects a client to a container's own input and output.
//!
//! The keeper writes the output to two nameless files, which are read here at the client's pace and emptied behind it.

use std::fs::File;
use std::future::pending;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::OptionFuture;
use minke_keeper::protocol::{Reply, Request};
use minke_streams::{Output, Stdio};
use rustix::buffer::spare_capacity;
use rustix::event::EventfdFlags;
use rustix::fs::{FallocateFlags, Mode, OFlags};
use tokio::io::AsyncWriteExt;

use super::{input, or_discard};
use crate::container::Container;
use crate::keeper::Call;
use crate::pipe::Pipe;
use crate::shared::blocking;

const READ_BYTES: usize = 128 << 10;
/// What has been read is freed in pieces of this size.
const HOLE_BYTES: u64 = 1 << 20;

/// The end of the client's input detaches it, unless that ends the container's input too.
pub(super) async fn serve(
    container: &Container,
    Stdio { stdin, stdout, stderr, terminal: sizes }: Stdio,
) -> Result<()> {
    container.ensure_running()?;
    let allowed = container.input;
    let (stdin, sizes) = (stdin.filter(|_| allowed.is_open), sizes.filter(|_| allowed.is_terminal));
    let spools = [Spool::new(container.data_directory(), stdout)?, Spool::new(container.data_directory(), stderr)?];
    let bell = Pipe::reading(rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)?;
    let request = Request::Attach { container: container.id.clone(), input: stdin.is_some() || sizes.is_some() };
    let fds = [spools[0].file.as_fd(), spools[1].file.as_fd(), bell.as_fd()];
    let call = container.sandbox.keeper.call_with(&request, &fds)?;
    let keys = call.answer().await?.fds.pop();
    let terminal = keys.as_ref().filter(|_| allowed.is_terminal).map(|keys| keys.try_clone()).transpose()?;
    let keys = keys.map(Pipe::writing).transpose()?;

    let feed = async {
        let fed = OptionFuture::from(stdin.zip(keys).map(|(client, keys)| input::feed(client, keys))).await;
        if fed.is_none() || allowed.is_once {
            pending().await
        }
    };
    let resize = async {
        OptionFuture::from(sizes.zip(terminal.as_ref()).map(|(sizes, it)| input::follow_size(sizes, it))).await;
        pending().await
    };
    tokio::select! {
        never = resize => never,
        ended = relay(spools, &bell, &call) => ended,
        () = feed => Ok(()),
    }
}

async fn relay([mut stdout, mut stderr]: [Spool; 2], bell: &Pipe, call: &Call) -> Result<()> {
    let mut rings = Vec::new();
    loop {
        let last_word = tokio::select! {
            () = bell.read(&mut rings) => None,
            reply = call.next() => Some(reply.map(|reply| reply.message)),
        };
        while stdout.pass_on().await? | stderr.pass_on().await? {}
        match last_word {
            None => {}
            Some(Some(Reply::Failed(cause))) => return Err(anyhow!(cause)),
            Some(Some(_)) => return Ok(()),
            Some(None) => bail!("the pod's keeper has died"),
        }
    }
}

struct Spool {
    file: Arc<File>,
    offset: u64,
    client: Output,
}

impl Spool {
    fn new(directory: &Path, client: Option<Output>) -> Result<Self> {
        let opened = rustix::fs::open(directory, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::empty());
        let file = File::from(opened.with_context(|| format!("making a file in {}", directory.display()))?);
        Ok(Self { file: file.into(), offset: 0, client: or_discard(client) })
    }

    /// Returns whether there was anything.
    async fn pass_on(&mut self) -> Result<bool> {
        let (file, from) = (self.file.clone(), self.offset);
        let chunk = blocking(move || {
            let mut chunk = Vec::with_capacity(READ_BYTES);
            let to = from + rustix::io::read(&file, spare_capacity(&mut chunk))? as u64;
            if from / HOLE_BYTES != to / HOLE_BYTES {
                let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
                rustix::fs::fallocate(&file, hole, from - from % HOLE_BYTES, HOLE_BYTES)?;
            }
            Ok(chunk)
        });
        let chunk = chunk.await.context("reading the container's output")?;
        self.offset += chunk.len() as u64;
        self.client.write_all(&chunk).await?;
        Ok(!chunk.is_empty())
    }
}
