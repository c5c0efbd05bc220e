//! Keeps a daemon from staying as large as it was at its busiest.

use std::time::Duration;

use tokio::time::timeout;

/// By then the threads that did the slow work have ended too.
const LULL: Duration = Duration::from_secs(12);

/// Releases free memory whenever pods have gone, and then none for a while. It never returns.
pub(crate) async fn give_memory_back<Departure: Future<Output = ()>>(departure: impl Fn() -> Departure) {
    loop {
        departure().await;
        while timeout(LULL, departure()).await.is_ok() {}
        minke_keeper::release_free_memory();
    }
}
