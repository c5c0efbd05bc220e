//! Connects a client to a command of its own.

use std::future::pending;

use anyhow::Result;
use futures_util::future::OptionFuture;
use minke_streams::Stdio;

use super::{input, or_discard};
use crate::container::Container;
use crate::exec;
use crate::pipe::Pipe;

pub(super) async fn serve(container: &Container, command: &[String], stdio: Stdio) -> Result<i32> {
    let Stdio { stdin, stdout, stderr, terminal: mut sizes } = stdio;
    let size = OptionFuture::from(sizes.as_mut().map(input::first_size)).await;
    let (running, keys) = exec::begin(container, command, size).await?;
    // A copy of a pipe would keep the input from ending. A terminal's never does.
    let terminal = size.map(|_| keys.try_clone()).transpose()?;
    let keys = Pipe::writing(keys)?;

    let feed = OptionFuture::from(stdin.zip(Some(keys)).map(|(client, keys)| input::feed(client, keys)));
    let resize = OptionFuture::from(sizes.zip(terminal.as_ref()).map(|(sizes, it)| input::follow_size(sizes, it)));
    let (mut stdout, mut stderr) = (or_discard(stdout), or_discard(stderr));
    tokio::select! {
        code = running.finish([&mut stdout, &mut stderr]) => code,
        never = async { tokio::join!(feed, resize); pending().await } => never,
    }
}
