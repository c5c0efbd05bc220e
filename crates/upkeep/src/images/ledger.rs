//! Remembers when each image appeared and was last used, and decides which may go.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use minke_cri::Image;
use minke_meters::Filesystem;

use crate::ImagePolicy;

#[derive(Default)]
pub(crate) struct Ledger {
    /// As last seen. It stays in use while the node has no pods.
    pub(super) sandbox_image: Option<String>,
    first_survey: Option<Instant>,
    /// By id.
    records: HashMap<String, Record>,
}

#[derive(Clone, Copy)]
struct Record {
    first_seen: Instant,
    last_used: Option<Instant>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Spare {
    pub id: String,
    pub size: u64,
    /// Whether it has been unused for longer than the maximum age.
    pub has_expired: bool,
}

impl Ledger {
    /// Takes note of the images, and of the ids and names that are in use. Returns those that may go, in that order.
    pub(super) fn survey(
        &mut self,
        now: Instant,
        policy: &ImagePolicy,
        images: &[Image],
        used: &HashSet<String>,
    ) -> Vec<Spare> {
        let first_survey = *self.first_survey.get_or_insert(now);
        let earlier = std::mem::take(&mut self.records);
        let mut spare = Vec::new();
        for image in images {
            let mut record = earlier.get(&image.id).copied().unwrap_or(Record { first_seen: now, last_used: None });
            // What was there from the start is of unknown age, and taken to be old enough.
            let is_young = record.first_seen != first_survey && now - record.first_seen < policy.min_age;
            if image.repo_tags.iter().chain(&image.repo_digests).chain([&image.id]).any(|name| used.contains(name)) {
                record.last_used = Some(now);
            } else if !image.pinned && !is_young {
                spare.push((record, image));
            }
            self.records.insert(image.id.clone(), record);
        }
        spare.sort_by_key(|(record, _)| (record.last_used, record.first_seen));
        let describe = |(record, image): (Record, &Image)| {
            let unused_for = now - record.last_used.unwrap_or(record.first_seen);
            let has_expired = policy.max_age.is_some_and(|age| !age.is_zero() && unused_for > age);
            Spare { id: image.id.clone(), size: image.size, has_expired }
        };
        spare.into_iter().map(describe).collect()
    }
}

/// The bytes to free, which are none until the filesystem is fuller than the high mark.
pub(super) fn excess(policy: &ImagePolicy, filesystem: &Filesystem) -> u64 {
    let (capacity, available) = (u128::from(filesystem.capacity), u128::from(filesystem.available));
    let used_percent = 100 - (available * 100).checked_div(capacity).unwrap_or(100).min(100);
    if policy.high_percent >= 100 || used_percent < policy.high_percent.into() {
        return 0;
    }
    (capacity * u128::from(100_u8.saturating_sub(policy.low_percent)) / 100).saturating_sub(available) as u64
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_least_recently_used_go_first_and_the_pinned_the_young_and_the_used_never() {
        let policy = ImagePolicy { max_age: Some(Duration::from_secs(3600)), ..ImagePolicy::default() };
        let image = |id: char| Image {
            id: id.into(),
            repo_tags: vec![id.to_uppercase().collect()],
            pinned: id == 'p',
            ..Image::default()
        };
        // The minute, the images, those in use by id or by tag, and the spare ones with `!` after the expired.
        let steps = [
            (0, "abcp", "aB", "c"),
            (5, "abcdp", "a", "cb"),
            (6, "abcdp", "", "cba"),
            (7, "dabcp", "", "cdba"),
            (61, "abcdp", "", "c!db!a"),
            (62, "abdp", "bD", "a"),
            (63, "abcdp", "", "abd"),
        ];
        let (mut ledger, start) = (Ledger::default(), Instant::now());
        for (minute, images, used, expected) in steps {
            let (images, used): (Vec<_>, _) =
                (images.chars().map(image).collect(), used.chars().map(Into::into).collect());
            let spare = ledger.survey(start + Duration::from_secs(minute * 60), &policy, &images, &used);
            let spare: String =
                spare.iter().flat_map(|it| [it.id.as_str(), if it.has_expired { "!" } else { "" }]).collect();
            assert_eq!(spare, expected, "at minute {minute}");
        }
    }

    #[test]
    fn from_the_high_mark_all_down_to_the_low_one_is_excess() {
        for (high_percent, low_percent, capacity, available, expected) in [
            (85, 80, 1000, 160, 0),
            (85, 80, 1000, 150, 50),
            (85, 80, 1000, 0, 200),
            (100, 80, 1000, 0, 0),
            (0, 0, 1000, 900, 100),
            (85, 80, 0, 0, 0),
            (85, 0, u64::MAX, 0, u64::MAX),
        ] {
            let policy = ImagePolicy { high_percent, low_percent, ..ImagePolicy::default() };
            assert_eq!(excess(&policy, &Filesystem { capacity, available, ..Filesystem::default() }), expected);
        }
    }
}
