//! The client against real containerd, and the server against the client and against raw frames.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod containerd;
mod server;

/// Fails the test if `work` does not end.
fn run<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(2 * minke_testbed::patience(), work).await.expect("an end") })
}

/// Lets other tasks run meanwhile. [`run`] sets the limit.
async fn until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}
