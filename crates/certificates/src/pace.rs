//! How long to wait after each outcome of a request, and what is logged of it.

use std::time::Duration;

use minke_client::Backoff;
use minke_throttle::doubled;
use tokio::time::{Instant, sleep};

use crate::held::Held;
use crate::request::{Failure, Role};
use crate::{date, now};

/// Before a request that follows a spent one. It doubles up to the second, since each stays in the API for an hour.
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(900);
/// A trouble that lasts is told again, for those who read only the end of the log.
const REMINDER: Duration = Duration::from_secs(60);

pub(crate) struct Pace {
    role: Role,
    backoff: Backoff,
    spent: u32,
    /// The certificate that was last got, and the time before which it is not replaced.
    newest: Option<(Held, u64)>,
    told: Option<(String, Instant)>,
}

impl Pace {
    pub(crate) fn new(role: Role) -> Self {
        Self { role, backoff: Backoff::default(), spent: 0, newest: None, told: None }
    }

    /// When to ask for its successor. `is_wanting` is for one that is not what is needed.
    pub(crate) fn due(&self, held: &Held, is_wanting: bool) -> u64 {
        let earliest = self.newest.as_ref().filter(|(newest, _)| newest.leaf == held.leaf).map(|(_, time)| *time);
        earliest.unwrap_or(0).max(if is_wanting { 0 } else { held.due() })
    }

    /// A signer may leave a name out, or date a brief certificate so far back that it is due at once. So each is
    /// kept for half of what is left of its life.
    pub(crate) fn succeeded(&mut self, held: Held) {
        let earliest = now().midpoint(held.end).max(now() + 1);
        let (end, due) = (date(held.end), date(earliest.max(held.due())));
        tracing::info!("got a {} that expires at {end}, and is due for renewal at {due}", self.role.noun());
        *self = Self { newest: Some((held, earliest)), ..Self::new(self.role) };
    }

    /// For when something else is wanted than what was last asked for.
    pub(crate) fn start_afresh(&mut self) {
        self.newest = None;
    }

    pub(crate) async fn failed(&mut self, failure: Failure) {
        let noun = self.role.noun();
        let wait = match failure {
            Failure::Call(error) => {
                let trouble = format!("cannot ask for a {noun}, and will go on trying: {error}");
                if self.backoff.has_lasted() && self.is_news(&trouble) {
                    tracing::warn!("{trouble}");
                }
                self.backoff.after(&error)
            }
            Failure::Other(cause) => {
                self.tell(&format!("cannot get a {noun}: {cause}"));
                self.backoff.pause().max(FIRST_REST)
            }
            Failure::Spent(cause) => {
                let rest = doubled([FIRST_REST, LONGEST_REST], self.spent);
                self.spent = self.spent.saturating_add(1);
                tracing::warn!("cannot get a {noun}: {cause}; the node asks again in {rest:?}");
                rest
            }
        };
        sleep(wait).await;
    }

    /// Of what a person has to mend.
    pub(crate) fn tell(&mut self, trouble: &str) {
        if self.is_news(trouble) {
            tracing::error!("{trouble}");
        }
    }

    fn is_news(&mut self, trouble: &str) -> bool {
        let is_news = self.told.as_ref().is_none_or(|(told, time)| told != trouble || time.elapsed() >= REMINDER);
        if is_news {
            self.told = Some((trouble.into(), Instant::now()));
        }
        is_news
    }
}
