//! A range of numbers, of which some are taken.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Every operation takes logarithmic time, however full or large the range is.
pub(super) struct Pool {
    range: RangeInclusive<u128>,
    /// Numbers below this are handed out last, so that those who ask for one by value find it free.
    upper_band: u128,
    /// From the first to the last of each run of taken numbers. No two runs touch.
    runs: BTreeMap<u128, u128>,
}

impl Pool {
    pub(super) fn new(range: RangeInclusive<u128>, upper_band: u128) -> Self {
        Self { upper_band: upper_band.min(*range.end()).max(*range.start()), range, runs: BTreeMap::new() }
    }

    pub(super) fn contains(&self, number: u128) -> bool {
        self.range.contains(&number)
    }

    pub(super) fn is_taken(&self, number: u128) -> bool {
        self.run_with(number).is_some()
    }

    pub(super) fn take(&mut self, number: u128) {
        if self.contains(number) && !self.is_taken(number) {
            let before = number.checked_sub(1).and_then(|before| self.run_with(before));
            let after = number.checked_add(1).and_then(|after| self.runs.remove(&after));
            self.runs.insert(before.map_or(number, |(first, _)| first), after.unwrap_or(number));
        }
    }

    pub(super) fn free(&mut self, number: u128) {
        let Some((first, last)) = self.run_with(number) else { return };
        self.runs.remove(&first);
        if first < number {
            self.runs.insert(first, number - 1);
        }
        if number < last {
            self.runs.insert(number + 1, last);
        }
    }

    /// A free number that is not in `promised`. It is random, so that one just freed is unlikely to be used again soon.
    pub(super) fn pick(&self, promised: &Self) -> Option<u128> {
        if self.range.is_empty() {
            return None;
        }
        let starts = [fastrand::u128(self.upper_band..=*self.range.end()), self.upper_band, *self.range.start()];
        starts.into_iter().find_map(|mut number| {
            while let Some((_, last)) = self.run_with(number).or_else(|| promised.run_with(number)) {
                number = last.checked_add(1)?;
            }
            self.contains(number).then_some(number)
        })
    }

    /// The same range, with nothing taken.
    pub(super) fn emptied(&self) -> Self {
        Self::new(self.range.clone(), self.upper_band)
    }

    fn run_with(&self, number: u128) -> Option<(u128, u128)> {
        self.runs.range(..=number).next_back().map(|(first, last)| (*first, *last)).filter(|(_, last)| number <= *last)
    }
}

#[test]
fn a_pool_agrees_with_a_plain_set() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut pool, mut taken) = (Pool::new(10..=21, 14), std::collections::BTreeSet::new());
    for _ in 0..5000 {
        let number = random.u128(10..=21);
        if random.u8(..4) == 0 {
            pool.free(number);
            taken.remove(&number);
        } else {
            pool.take(number);
            taken.insert(number);
        }
        assert!((9..=22).all(|number| pool.is_taken(number) == taken.contains(&number)));
        let has_room = |band: RangeInclusive<u128>| band.into_iter().any(|number| !taken.contains(&number));
        match pool.pick(&pool.emptied()) {
            Some(picked) => assert!(!taken.contains(&picked) && (picked >= 14) == has_room(14..=21)),
            None => assert!(!has_room(10..=21)),
        }
    }
}
