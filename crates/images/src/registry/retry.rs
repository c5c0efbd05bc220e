//! Decides whether, and when, to try a request again.

use std::time::Duration;

use crate::{Error, Result};

/// Failures in a row, with no byte gained, after which a request is given up.
const MAX_ATTEMPTS: u32 = 4;
/// How often one download may break, however far it gets each time.
const MAX_RESUMPTIONS: u32 = 50;
const FIRST_DELAY: Duration = Duration::from_millis(250);
/// The longest `Retry-After` that is waited for.
const MAX_DELAY: Duration = Duration::from_secs(10);

pub(super) struct Failure {
    error: Error,
    outlook: Outlook,
}

enum Outlook {
    Lasting,
    /// Worth another try, after at least this long.
    Passing(Duration),
    /// It has cost a whole timeout, so it is worth another try only if the last one got somewhere.
    Stalled,
}

impl Failure {
    pub(super) fn passing(error: Error) -> Self {
        Self::passing_after(error, Duration::ZERO)
    }

    pub(super) fn passing_after(error: Error, delay: Duration) -> Self {
        Self { error, outlook: if delay > MAX_DELAY { Outlook::Lasting } else { Outlook::Passing(delay) } }
    }

    pub(super) fn stalled(error: Error) -> Self {
        Self { error, outlook: Outlook::Stalled }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, outlook: Outlook::Lasting }
    }
}

/// Each method returns when it is time for the next attempt, or gives the error back if there is to be none.
#[derive(Default)]
pub(super) struct Attempts {
    failures: u32,
    resumptions: u32,
}

impl Attempts {
    pub(super) async fn after(&mut self, failure: Failure) -> Result<()> {
        self.failures += 1;
        match failure.outlook {
            Outlook::Passing(delay) if self.failures < MAX_ATTEMPTS => {
                tracing::debug!("trying again after: {}", failure.error);
                tokio::time::sleep(delay.max(FIRST_DELAY * (1 << (self.failures - 1)))).await;
                Ok(())
            }
            _ => Err(failure.error),
        }
    }

    pub(super) async fn after_progress(&mut self, failure: Failure) -> Result<()> {
        (self.failures, self.resumptions) = (0, self.resumptions + 1);
        match failure.outlook {
            Outlook::Passing(_) | Outlook::Stalled if self.resumptions <= MAX_RESUMPTIONS => {
                self.after(Failure::passing(failure.error)).await
            }
            _ => Err(failure.error),
        }
    }
}
