//! Keeps a troubled pod from flooding the API with events: repeats are counted, near repeats combined, and a rate kept.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use minke_node::Event;
use minke_throttle::{Rate, Throttle};

use super::events::Subject;

/// For each reason about each container, so that a failing probe cannot crowd out the event that explains a kill.
const RATE: Rate = Rate { interval: Duration::from_secs(300), burst: 25 };
/// So many different messages for one reason, with no pause of this length between them, become one event.
const MAX_DISTINCT: usize = 10;
const PAUSE: Duration = Duration::from_secs(600);
/// Beyond this, the half that was heard of longest ago is forgotten.
const MAX_TOPICS: usize = 512;
const MAX_NAME_BYTES: usize = 253;

/// An event's object in the API.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub name: String,
    pub message: String,
    pub count: u32,
    pub first: Timestamp,
}

#[derive(Default)]
pub(super) struct Correlator {
    hasher: RandomState,
    /// By the hash of subject and reason.
    topics: HashMap<u64, Topic>,
    /// The last number that ended a name.
    serial: i128,
}

struct Topic {
    /// The hash of the subject's uid.
    object: u64,
    heard: Instant,
    throttle: Throttle,
    /// By the hash of the message. The last of a full list stands for all further messages.
    tallies: Vec<(u64, Tally)>,
}

struct Tally {
    serial: i128,
    count: u32,
    first: Timestamp,
}

impl Correlator {
    /// What to send. An event that is held back is still counted, and shows in the next that is sent.
    pub(super) fn take(&mut self, subject: &Subject, event: &Event, time: Timestamp, now: Instant) -> Option<Series> {
        if self.topics.len() >= MAX_TOPICS {
            self.forget_old_topics();
        }
        let object = self.hasher.hash_one(subject.uid.as_str());
        let fresh = || Topic { object, heard: now, throttle: Throttle::new(RATE), tallies: Vec::new() };
        let topic = self.topics.entry(self.hasher.hash_one((subject, &event.reason))).or_insert_with(fresh);
        let said = self.hasher.hash_one(&event.message);
        if now.saturating_duration_since(std::mem::replace(&mut topic.heard, now)) > PAUSE {
            topic.tallies.retain(|(message, _)| *message == said);
        }
        let known = topic.tallies.iter().position(|(message, _)| *message == said);
        let index = known.unwrap_or(topic.tallies.len()).min(MAX_DISTINCT - 1);
        if index == topic.tallies.len() {
            self.serial = time.as_nanosecond().max(self.serial + 1);
            topic.tallies.push((said, Tally { serial: self.serial, count: 0, first: time }));
        }
        let (_, tally) = topic.tallies.get_mut(index)?;
        tally.count = tally.count.saturating_add(1);
        topic.throttle.try_turn(now).ok()?;

        let suffix = format!(".{:x}", tally.serial);
        let stem = &subject.name[..subject.name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())];
        let prefix = if index == MAX_DISTINCT - 1 { "(combined from similar events): " } else { "" };
        Some(Series {
            name: format!("{}{suffix}", stem.trim_end_matches(['-', '.'])),
            message: format!("{prefix}{}", event.message),
            count: tally.count,
            first: tally.first,
        })
    }

    /// For an object that has gone.
    pub(super) fn forget(&mut self, uid: &str) {
        let object = self.hasher.hash_one(uid);
        self.topics.retain(|_, topic| topic.object != object);
        self.topics.shrink_to(2 * self.topics.len());
    }

    fn forget_old_topics(&mut self) {
        let mut times: Vec<_> = self.topics.values().map(|topic| topic.heard).collect();
        let (_, middle, _) = times.select_nth_unstable(self.topics.len() / 2);
        self.topics.retain(|_, topic| topic.heard > *middle);
    }
}

#[cfg(test)]
mod tests {
    use minke_node::Severity;

    use super::*;

    struct Rig(Correlator, Instant);

    impl Rig {
        fn new() -> Self {
            Self(Correlator::default(), Instant::now())
        }

        fn say(&mut self, second: u64, name: &str, reason: &str, message: &str) -> Option<Series> {
            let event =
                Event { severity: Severity::Warning, reason: reason.into(), message: message.into(), container: None };
            self.0.take(&Subject::node(name), &event, Timestamp::UNIX_EPOCH, self.1 + Duration::from_secs(second))
        }
    }

    #[test]
    fn a_repeat_is_counted_under_the_same_name_and_held_back_after_a_burst() {
        let mut rig = Rig::new();
        let sent: Vec<_> = (0..40).filter_map(|_| rig.say(0, "a", "Unhealthy", "no")).collect();
        assert_eq!((sent.len(), sent[24].count, &sent[24].name), (25, 25, &sent[0].name));
        assert_ne!(rig.say(0, "a", "Killing", "no").unwrap().name, sent[0].name);
        assert_eq!(rig.say(300, "a", "Unhealthy", "no").unwrap().count, 41);
    }

    #[test]
    fn many_different_messages_are_combined_until_there_is_a_pause() {
        let mut rig = Rig::new();
        let sent: Vec<_> = (0..12).filter_map(|number| rig.say(0, "a", "Unhealthy", &number.to_string())).collect();
        assert_eq!((sent[8].message.as_str(), sent[8].count), ("8", 1));
        assert_eq!((sent[11].message.as_str(), sent[11].count), ("(combined from similar events): 11", 3));
        assert_eq!(rig.say(601, "a", "Unhealthy", "new").unwrap().message, "new");
    }

    #[test]
    fn nothing_is_kept_of_an_object_that_has_gone() {
        let mut rig = Rig::new();
        for (name, reason) in [("a", "Started"), ("a", "Killing"), ("b", "Started")] {
            rig.say(0, name, reason, "");
        }
        rig.0.forget("a");
        assert_eq!(rig.0.topics.len(), 1);
        assert_eq!(rig.say(0, "b", "Started", "").unwrap().count, 2);
        rig.0.forget("b");
        assert_eq!(rig.0.topics.capacity(), 0);
    }

    #[test]
    fn names_stay_valid_and_memory_bounded() {
        let mut rig = Rig::new();
        assert_eq!(rig.say(0, &"a".repeat(253), "Failed", "").unwrap().name.len(), 253);
        (0..10_000).for_each(|number| drop(rig.say(number, &number.to_string(), "Started", "")));
        assert!(rig.0.topics.len() <= MAX_TOPICS);
    }
}
