//! Carries a client's keys, and the size of its terminal, to a process.

use std::os::fd::OwnedFd;
use std::time::Duration;

use minke_keeper::protocol::TerminalSize;
use minke_streams::{Input, Sizes};
use tokio::io::AsyncReadExt;

use crate::pipe::{CHUNK_BYTES, Pipe};

/// A client sends its size as soon as it has connected, or never.
const FIRST_SIZE_TIMEOUT: Duration = Duration::from_millis(250);

/// Returns when the client's input ends, having closed `process`. What the process no longer takes is dropped.
pub(super) async fn feed(mut client: Input, process: Pipe) {
    let (mut chunk, mut is_taken) = (Vec::with_capacity(CHUNK_BYTES), true);
    while let Ok(1..) = client.read_buf(&mut chunk).await {
        is_taken = is_taken && process.write_all(&chunk).await.is_ok();
        chunk.clear();
    }
}

/// A program may look at its terminal's size only once, and it starts sooner than the client's first message comes.
pub(super) async fn first_size(sizes: &mut Sizes) -> TerminalSize {
    let _ = tokio::time::timeout(FIRST_SIZE_TIMEOUT, sizes.wait_for(Option::is_some)).await;
    newest(sizes).unwrap_or_default()
}

/// Returns when no more sizes will come.
pub(super) async fn follow_size(mut sizes: Sizes, terminal: &OwnedFd) {
    loop {
        if let Some(size) = newest(&mut sizes) {
            // It fails only once the terminal is gone, which its output shows.
            let _ = size.apply_to(terminal);
        }
        if sizes.changed().await.is_err() {
            return;
        }
    }
}

fn newest(sizes: &mut Sizes) -> Option<TerminalSize> {
    sizes.borrow_and_update().map(|size| TerminalSize { columns: size.columns, rows: size.rows })
}
