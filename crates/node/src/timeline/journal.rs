//! A pod's entries in order of time, in bounded memory: what repeats is folded, and the middle of a long life is dropped.

use super::GROWTH;
use crate::explanation::{Dropped, Entry, Kind, Outcome};

const ENTRIES_PER_POD: usize = 64;
const ENTRIES_PER_CONTAINER: usize = 32;
const MAX_ENTRIES: usize = 512;

pub(super) struct Journal {
    pub entries: Vec<Entry>,
    pub dropped: Option<Dropped>,
    limit: usize,
}

impl Journal {
    pub(super) fn for_containers(count: usize) -> Self {
        let limit = MAX_ENTRIES.min(ENTRIES_PER_POD + count * ENTRIES_PER_CONTAINER);
        Self { entries: Vec::new(), dropped: None, limit }
    }

    /// Work is added when it ends, and takes its place by when it began.
    pub(super) fn add(&mut self, entry: Entry) {
        let place = self.entries.partition_point(|each| each.at <= entry.at);
        if let Some(first) = repeated(&mut self.entries[..place], &entry) {
            *first = Entry { at: first.at, count: first.count.saturating_add(1), ..entry };
            return;
        }
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(GROWTH);
        }
        self.entries.insert(place, entry);
        if self.entries.len() > self.limit {
            self.drop_one();
        }
    }

    /// The first quarter stays, since it tells how the pod started. Of the rest, what has been quiet for longest goes,
    /// except that a flapping probe cannot crowd out starts and exits.
    fn drop_one(&mut self) {
        let is_chatter = |entry: &Entry| entry.kind.is_probe() || entry.kind == Kind::Readiness;
        let rest = || self.entries.iter().enumerate().skip(self.limit / 4);
        let is_crowded = rest().filter(|(_, entry)| is_chatter(entry)).count() > self.limit / 3;
        let candidates = rest().filter(|(_, entry)| !is_crowded || is_chatter(entry));
        let Some((index, _)) = candidates.min_by_key(|(_, entry)| entry.last_at) else { return };
        let Entry { at, last_at, count, .. } = self.entries.remove(index);
        let so_far = self.dropped.unwrap_or(Dropped { count: 0, from: at, to: last_at });
        let (from, to) = (so_far.from.min(at), so_far.to.max(last_at));
        self.dropped = Some(Dropped { count: so_far.count + u64::from(count), from, to });
    }
}

/// The entry that `new` only repeats: the last of its sort, if that ended the same way and no run began or ended since.
fn repeated<'a>(earlier: &'a mut [Entry], new: &Entry) -> Option<&'a mut Entry> {
    let is_routine = new.kind.is_probe()
        || matches!(
            new.kind,
            Kind::FindImage
                | Kind::PullImage
                | Kind::RefreshVolumes
                | Kind::RenewTokens
                | Kind::ReferencesChanged
                | Kind::Event
        );
    if !is_routine && new.outcome != Outcome::Failed {
        return None;
    }
    let is_same_sort = |each: &Entry| each.kind == new.kind && (new.kind != Kind::Event || each.detail == new.detail);
    let is_turning_point = |each: &Entry| match each.kind {
        Kind::StartSandbox | Kind::StopSandbox => each.outcome == Outcome::Done,
        kind => matches!(kind, Kind::Start | Kind::Exit),
    };
    let mut own = earlier.iter_mut().rev().filter(|each| each.container == new.container);
    let last = own.find(|each| is_same_sort(each) || is_turning_point(each))?;
    let is_alike = (last.outcome, last.run, &last.subject) == (new.outcome, new.run, &new.subject);
    (is_same_sort(last) && is_alike).then_some(last)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::explanation::Moment;
    use Kind::*;
    use Outcome::{Done, Failed};

    fn second(number: i64) -> Moment {
        Moment(Timestamp::from_second(number).unwrap())
    }

    fn entry(at: i64, container: &str, kind: Kind, outcome: Outcome) -> Entry {
        let (container, detail) = (Some(container.into()), Some(format!("at {at}").into()));
        Entry { container, detail, outcome, ..Entry::new(second(at), kind) }
    }

    /// One a second, of one container.
    fn journal_of(steps: impl IntoIterator<Item = (Kind, Outcome)>) -> Journal {
        let mut journal = Journal::for_containers(1);
        (0..).zip(steps).for_each(|(at, (kind, outcome))| journal.add(entry(at, "a", kind, outcome)));
        journal
    }

    fn counts(journal: &Journal) -> Vec<(Kind, u32)> {
        journal.entries.iter().map(|each| (each.kind, each.count)).collect()
    }

    #[test]
    fn like_results_in_a_row_are_one_entry_with_the_first_time_and_the_last_detail() {
        let both = |readiness| [(LivenessProbe, Done), (ReadinessProbe, readiness)];
        let journal = journal_of([both(Done), both(Failed), both(Failed), both(Failed), both(Done)].concat());
        assert_eq!(
            counts(&journal),
            [(LivenessProbe, 5), (ReadinessProbe, 1), (ReadinessProbe, 3), (ReadinessProbe, 1)]
        );
        let failures = &journal.entries[2];
        assert_eq!((failures.at, failures.last_at, failures.detail.as_deref()), (second(3), second(7), Some("at 7")));
    }

    #[test]
    fn retries_are_folded_but_not_across_a_run_a_container_or_an_image() {
        let retry = [(FindImage, Done), (Create, Failed)];
        let mut journal = journal_of([retry, retry, [(Start, Done), (Exit, Failed)], retry].concat());
        journal.add(entry(8, "b", Create, Failed));
        journal.add(Entry { subject: Some("new:2".into()), ..entry(9, "a", FindImage, Done) });
        let later = [(FindImage, 1), (Create, 1), (Create, 1), (FindImage, 1)];
        assert_eq!(counts(&journal), [[(FindImage, 2), (Create, 2), (Start, 1), (Exit, 1)], later].concat());
    }

    #[test]
    fn events_are_folded_only_if_they_say_the_same() {
        let mut journal = Journal::for_containers(1);
        for (at, message) in (0..).zip(["one", "two", "one"]) {
            journal.add(Entry { detail: Some(message.into()), ..Entry::new(second(at), Event) });
        }
        assert_eq!(counts(&journal), [(Event, 2), (Event, 1)]);
    }

    #[test]
    fn slow_work_takes_its_place_by_when_it_began() {
        let mut journal = Journal::for_containers(1);
        for (at, kind) in [(5, Create), (1, PullImage), (5, Start)] {
            journal.add(entry(at, "a", kind, Done));
        }
        assert_eq!(counts(&journal), [(PullImage, 1), (Create, 1), (Start, 1)]);
    }

    #[test]
    fn a_long_life_keeps_its_start_its_end_and_what_still_repeats_and_counts_the_rest() {
        let mut journal = Journal::for_containers(1);
        for at in 0..1000 {
            journal.add(entry(at, "crashing", Start, Done));
            if at >= 100 {
                journal.add(entry(at, "steady", LivenessProbe, Done));
            }
        }
        let times = Vec::from_iter(journal.entries.iter().map(|each| each.at));
        assert_eq!(times, Vec::from_iter((0..24).chain([100]).chain(929..1000).map(second)));
        assert_eq!(journal.entries[24].count, 900);
        assert_eq!(journal.dropped, Some(Dropped { count: 905, from: second(24), to: second(928) }));
        assert!(journal.entries.capacity() * size_of::<Entry>() <= 100 * 128);
    }

    #[test]
    fn a_flapping_probe_does_not_push_out_an_exit() {
        let flapping = [(ReadinessProbe, Done), (ReadinessProbe, Failed)].repeat(200);
        let journal = journal_of([&flapping[..], &[(Exit, Failed), (Start, Done)], &flapping].concat());
        assert_eq!(counts(&journal)[23..27], [(ReadinessProbe, 1), (Exit, 1), (Start, 1), (ReadinessProbe, 1)]);
        assert_eq!((journal.entries.len(), journal.dropped.unwrap().count), (96, 802 - 96));
    }
}
