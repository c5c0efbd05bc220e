//! A limit on how often something is done: a steady rate, with a burst after a rest.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// The steady time between two turns.
    pub interval: Duration,
    pub burst: u32,
}

impl Rate {
    pub const UNLIMITED: Self = Self { interval: Duration::ZERO, burst: 1 };

    /// As Kubernetes' settings have it: a count of 0 is no limit.
    pub fn per_second(count: u32, burst: u32) -> Self {
        Self { interval: Duration::from_secs(1).checked_div(count).unwrap_or_default(), burst }
    }
}

#[derive(Debug)]
pub struct Throttle {
    rate: Rate,
    /// When all turns taken so far will have been paid for.
    rested_at: Mutex<Option<Instant>>,
}

impl Throttle {
    pub fn new(rate: Rate) -> Self {
        Self { rate, rested_at: Mutex::default() }
    }

    /// Waits for a turn. A caller that gives up has taken none.
    pub async fn turn(&self) {
        while let Err(wait) = self.try_turn(Instant::now()) {
            tokio::time::sleep(wait).await;
        }
    }

    /// Takes a turn, or says how long it is until there is one.
    pub fn try_turn(&self, now: Instant) -> Result<(), Duration> {
        let mut rested_at = self.rested_at.lock().unwrap_or_else(PoisonError::into_inner);
        let debt = rested_at.map_or(Duration::ZERO, |moment| moment.saturating_duration_since(now));
        let wait = debt.saturating_sub(self.rate.interval.saturating_mul(self.rate.burst.saturating_sub(1)));
        if !wait.is_zero() {
            return Err(wait);
        }
        *rested_at = Some(now + debt + self.rate.interval);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_the_rest_is_paced() {
        let (throttle, start) = (Throttle::new(Rate::per_second(10, 3)), Instant::now());
        let at = |millis| throttle.try_turn(start + Duration::from_millis(millis)).map_err(|wait| wait.as_millis());
        assert_eq!([0, 0, 0, 0, 60, 100, 100].map(at), [Ok(()), Ok(()), Ok(()), Err(100), Err(40), Ok(()), Err(100)]);
        assert_eq!([9000; 4].map(at), [Ok(()), Ok(()), Ok(()), Err(100)]);
    }

    #[test]
    fn a_count_of_zero_is_no_limit() {
        let (throttle, now) = (Throttle::new(Rate::per_second(0, 0)), Instant::now());
        assert!((0..1000).all(|_| throttle.try_turn(now).is_ok()));
    }
}
