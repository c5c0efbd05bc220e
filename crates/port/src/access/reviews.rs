//! Keeps the API server's answers to one kind of review, and bounds what is asked of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;

const MAX_ANSWERS: usize = 1024;
const MAX_IN_FLIGHT: usize = 16;
/// With the wait for a turn.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// An answer is `Some` for yes. Failures are not kept.
pub(super) struct Reviews<T> {
    /// By the question's digest, so that no token stays in memory. All who ask meanwhile share one review.
    answers: Mutex<HashMap<[u8; 32], Cell<T>>>,
    turns: Semaphore,
    yes_ttl: Duration,
    no_ttl: Duration,
}

type Cell<T> = Arc<OnceCell<Answer<T>>>;

struct Answer<T> {
    value: Option<T>,
    given: Instant,
}

impl<T: Clone> Reviews<T> {
    pub(super) fn new(yes_ttl: Duration, no_ttl: Duration) -> Self {
        Self { answers: Mutex::default(), turns: Semaphore::new(MAX_IN_FLIGHT), yes_ttl, no_ttl }
    }

    pub(super) async fn answer(
        &self,
        question: &[u8],
        review: impl Future<Output = Result<Option<T>, String>>,
    ) -> Result<Option<T>, String> {
        let cell = self.cell(Sha256::digest(question).into());
        let ask = cell.get_or_try_init(|| async {
            let _turn = self.turns.acquire().await;
            review.await.map(|value| Answer { value, given: Instant::now() })
        });
        let answer = timeout(TIME_LIMIT, ask).await.map_err(|_| format!("no answer within {TIME_LIMIT:?}"))??;
        Ok(answer.value.clone())
    }

    fn is_stale(&self, answer: &Answer<T>) -> bool {
        answer.given.elapsed() >= if answer.value.is_some() { self.yes_ttl } else { self.no_ttl }
    }

    fn cell(&self, key: [u8; 32]) -> Cell<T> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cell) = answers.get(&key).filter(|cell| !cell.get().is_some_and(|answer| self.is_stale(answer))) {
            return cell.clone();
        }
        // One that is unanswered, and that nobody waits for, has failed.
        answers.retain(|_, cell| cell.get().map_or(Arc::strong_count(cell) > 1, |answer| !self.is_stale(answer)));
        if answers.len() >= MAX_ANSWERS {
            // A yes goes last, so that made-up tokens push out no real one.
            let worth = |cell: &OnceCell<Answer<T>>| cell.get().map(|answer| (answer.value.is_some(), answer.given));
            let least = answers.iter().min_by_key(|(_, cell)| worth(cell)).map(|(key, _)| *key);
            least.and_then(|key| answers.remove(&key));
        }
        answers.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn each_kind_of_answer_has_its_own_life_and_a_failure_has_none() {
        let reviews = Reviews::new(HOUR, Duration::ZERO);
        let ask = |fresh| reviews.answer(b"question", async { fresh });
        assert_eq!(ask(Err("down".into())).await, Err("down".into()));
        assert_eq!(ask(Ok(None)).await, Ok(None));
        assert_eq!(ask(Ok(Some(1))).await, Ok(Some(1)));
        assert_eq!(ask(Ok(Some(2))).await, Ok(Some(1)));
    }

    #[tokio::test]
    async fn those_who_ask_together_share_one_review() {
        let reviews = Reviews::new(HOUR, HOUR);
        let review = |number| async move {
            tokio::task::yield_now().await;
            Ok(Some(number))
        };
        let answers = join_all((0..5).map(|number| reviews.answer(b"question", review(number)))).await;
        assert_eq!(answers, vec![Ok(Some(0)); 5]);
    }

    #[tokio::test]
    async fn refusals_neither_pile_up_nor_displace_a_yes() {
        let reviews = Reviews::new(HOUR, HOUR);
        reviews.answer(b"good", async { Ok(Some(1)) }).await.unwrap();
        for number in 0..2 * MAX_ANSWERS {
            reviews.answer(&number.to_be_bytes(), async { Ok(None) }).await.unwrap();
        }
        assert_eq!(reviews.answers.lock().unwrap().len(), MAX_ANSWERS);
        assert_eq!(reviews.answer(b"good", async { Ok(None) }).await, Ok(Some(1)));
    }
}
