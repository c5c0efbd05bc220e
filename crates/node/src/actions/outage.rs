//! Waiting for a runtime that is away, in the calls whose failure would be held against a container.

use std::time::Duration;

use minke_cri::{ErrorKind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Repeats a call for as long as the runtime gives no answer to it. Only dropping the future ends that.
pub(super) async fn until_answered<T, Call: Future<Output = Result<T>>>(mut call: impl FnMut() -> Call) -> Result<T> {
    let mut pause = FIRST_PAUSE;
    loop {
        match call().await {
            Err(error) if error.kind == ErrorKind::Unavailable => tracing::debug!("trying again: {error}"),
            answer => return answer,
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
