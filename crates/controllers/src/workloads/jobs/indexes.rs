//! A set of completion indexes, written as in `1,3-5`.

use std::fmt::{self, Display};
use std::ops::Range;

/// In order, and with a gap between each two.
#[derive(Default)]
pub(super) struct Indexes(Vec<Range<i64>>);

impl Indexes {
    /// Leaves out what makes no sense, and what is not below `end`.
    pub(super) fn parse(text: &str, end: i64) -> Self {
        let mut all = Self::default();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            if let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>()) {
                all.add(first.into()..end.min(i64::from(last) + 1));
            }
        }
        all
    }

    pub(super) fn insert(&mut self, index: i64) {
        self.add(index..index + 1);
    }

    fn add(&mut self, new: Range<i64>) {
        if !new.is_empty() {
            let touched =
                self.0.partition_point(|it| it.end < new.start)..self.0.partition_point(|it| it.start <= new.end);
            let joined =
                self.0[touched.clone()].iter().fold(new, |all, it| all.start.min(it.start)..all.end.max(it.end));
            self.0.splice(touched, [joined]);
        }
    }

    pub(super) fn contains(&self, index: i64) -> bool {
        self.skip(index) != index
    }

    /// The first index from this one on that it lacks.
    pub(super) fn skip(&self, index: i64) -> i64 {
        let next = self.0.get(self.0.partition_point(|range| range.end <= index));
        next.filter(|range| range.start <= index).map_or(index, |range| range.end)
    }

    pub(super) fn count(&self) -> i64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub(super) fn count_shared(&self, other: &Self) -> i64 {
        let shared = |own: &Range<i64>| -> i64 {
            let from = &other.0[other.0.partition_point(|range| range.end <= own.start)..];
            from.iter()
                .take_while(|it| it.start < own.end)
                .map(|it| it.end.min(own.end) - it.start.max(own.start))
                .sum()
        };
        self.0.iter().map(shared).sum()
    }
}

impl Display for Indexes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, Range { start, end }) in self.0.iter().enumerate() {
            write!(out, "{}{start}", if position == 0 { "" } else { "," })?;
            if end - start > 1 {
                write!(out, "{}{}", if end - start == 2 { ',' } else { '-' }, end - 1)?;
            }
        }
        Ok(())
    }
}

#[test]
fn it_is_a_set_of_numbers_that_reads_what_it_writes() {
    assert_eq!(Indexes::parse("0,1,3-4,5,x,9-7,-1,11-99999", 13).to_string(), "0,1,3-5,11,12");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let [(one, plain), (other, plain_other)] = [(); 2].map(|()| {
            let (mut indexes, numbers) = (Indexes::default(), Vec::from_iter((0..20).map(|_| random.i64(0..30))));
            numbers.iter().for_each(|index| indexes.insert(*index));
            (Indexes::parse(&indexes.to_string(), 30), std::collections::BTreeSet::from_iter(numbers))
        });
        assert!((0..31).all(|index| one.contains(index) == plain.contains(&index) && !one.contains(one.skip(index))));
        assert_eq!(one.count(), plain.len() as i64);
        assert_eq!(one.count_shared(&other), plain.intersection(&plain_other).count() as i64);
    }
}
