//! A limit on how much is done at once, under which nothing that is stuck holds up the rest.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Rate, Throttle};

#[derive(Debug)]
pub struct Queue {
    places: Semaphore,
    throttle: Throttle,
    /// After this, work goes on without its place.
    longest_turn: Duration,
}

impl Queue {
    pub fn new(places: usize, rate: Rate, longest_turn: Duration) -> Self {
        let places = Semaphore::new(places.clamp(1, Semaphore::MAX_PERMITS));
        Self { places, throttle: Throttle::new(rate), longest_turn }
    }

    /// First come, first served.
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        self.holding(self.place().await, work).await
    }

    /// The same, but it leaves the queue if `give_up` comes before its turn. Work that has begun goes on.
    pub async fn in_turn_unless<T>(&self, give_up: impl Future, work: impl Future<Output = T>) -> Option<T> {
        let place = tokio::select! {
            biased;
            _ = give_up => return None,
            place = self.place() => place,
        };
        Some(self.holding(place, work).await)
    }

    async fn place(&self) -> Option<SemaphorePermit<'_>> {
        let place = self.places.acquire().await.ok();
        self.throttle.turn().await;
        place
    }

    async fn holding<T>(&self, place: Option<SemaphorePermit<'_>>, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(result) = tokio::time::timeout(self.longest_turn, &mut work).await {
            return result;
        }
        drop(place);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_place_is_free_when_its_work_ends_or_has_had_its_turn() {
        let (queue, began) = (Queue::new(1, Rate::UNLIMITED, Duration::from_secs(5)), Instant::now());
        let work = |seconds| {
            queue.in_turn(async move {
                let start = began.elapsed().as_secs();
                sleep(Duration::from_secs(seconds)).await;
                (start, began.elapsed().as_secs())
            })
        };
        assert_eq!(tokio::join!(biased; work(2), work(60), work(1)), ((0, 2), (2, 62), (7, 8)));
    }

    #[tokio::test(start_paused = true)]
    async fn only_work_that_has_not_begun_is_given_up() {
        let (queue, began) = (Queue::new(1, Rate::UNLIMITED, Duration::from_secs(5)), Instant::now());
        let work = async || {
            let done = queue.in_turn_unless(sleep(Duration::from_secs(1)), sleep(Duration::from_secs(3))).await;
            (done, began.elapsed().as_secs())
        };
        assert_eq!(tokio::join!(biased; work(), work()), ((Some(()), 3), (None, 1)));
    }
}
