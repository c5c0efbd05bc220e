//! Real files and real inotify, with a runtime that only writes logs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod fake_runtime;
mod reading;
mod rotation;

use futures_util::StreamExt;
use minke_logs::Text;
use minke_testbed::patience;
use tokio::time::timeout;

/// Reads until it has `bytes`, or to the end.
async fn take(text: &mut Text, bytes: usize) -> String {
    let mut all = Vec::new();
    while all.len() < bytes {
        let Some(piece) = timeout(patience(), text.next()).await.unwrap() else { break };
        all.extend(piece.unwrap());
    }
    String::from_utf8(all).unwrap()
}

async fn to_end(mut text: Text) -> String {
    take(&mut text, usize::MAX).await
}
