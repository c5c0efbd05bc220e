//! When a schedule is due: whenever the zone's clocks show a time that it names. So a time that they skip is not kept,
//! and one that they show twice is kept twice.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::{Calendar, Schedule};

/// Two 29ths of February can be eight years apart.
const HORIZON: SignedDuration = SignedDuration::from_hours(9 * 365 * 24);

impl Schedule {
    /// The first time after `last`. None if there is no such date, as with the 30th of February.
    pub fn next(&self, last: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Every(seconds) => Timestamp::from_second(last.as_second().checked_add(*seconds)?).ok(),
            Self::Calendar(calendar) => calendar.next(last, zone),
        }
    }

    /// The latest time after `last` that has come by `now`, however many there have been.
    pub fn latest(&self, last: Timestamp, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let due_after = |second| self.next(Timestamp::from_second(second).ok()?, zone).filter(|time| *time <= now);
        let (mut latest, mut end) = (due_after(last.as_second())?, now.as_second());
        if let Self::Every(seconds) = self {
            return Timestamp::from_second(end - (end - last.as_second()) % seconds).ok();
        }
        // None is due after `end`.
        while latest.as_second() < end {
            let middle = latest.as_second() + (end - latest.as_second()) / 2;
            match due_after(middle) {
                Some(later) => latest = later,
                None => end = middle,
            }
        }
        Some(latest)
    }
}

impl Calendar {
    fn next(&self, last: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut start = Timestamp::from_second(last.as_second() + 1).ok()?;
        let horizon = start.checked_add(HORIZON).ok()?;
        // Between two changes of the clocks, local time is plain arithmetic.
        while start < horizon {
            let offset = zone.to_offset(start);
            let end = zone.following(start).next().map_or(horizon, |change| change.timestamp().min(horizon));
            if let Some(time) = self.first(offset.to_datetime(start), offset.to_datetime(end)) {
                return offset.to_timestamp(time).ok();
            }
            start = end;
        }
        None
    }

    fn first(&self, start: DateTime, end: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(start.date()), |date| date.tomorrow().ok());
        let dates = dates.take_while(|date| *date <= end.date()).filter(|date| self.has(*date));
        let hours = dates.flat_map(|date| values(self.hours, 24).map(move |hour| (date, hour)));
        let hours = hours.filter(|hour| *hour >= (start.date(), start.hour()));
        let mut times = hours.flat_map(|(date, hour)| values(self.minutes, 60).map(move |it| date.at(hour, it, 0, 0)));
        times.find(|time| *time >= start).filter(|time| *time < end)
    }

    fn has(&self, date: Date) -> bool {
        let (day, weekday) = (has(self.days, date.day()), has(self.weekdays, date.weekday().to_sunday_zero_offset()));
        let has_a_time = self.minutes != 0 && self.hours != 0;
        has_a_time && has(self.months, date.month()) && if self.is_either_day { day || weekday } else { day && weekday }
    }
}

fn has(bits: u64, value: i8) -> bool {
    bits >> value & 1 == 1
}

fn values(bits: u64, count: i8) -> impl Iterator<Item = i8> {
    (0..count).filter(move |value| has(bits, *value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        format!("{text}:00Z").parse().unwrap()
    }

    fn paris() -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    #[test]
    fn the_next_time_is_by_the_zone_s_clocks() {
        for (schedule, last, next) in [
            ("* * * * *", "2030-01-01T00:00", Some("2030-01-01T00:01")),
            ("@daily", "2030-01-01T00:00", Some("2030-01-01T23:00")),
            ("@daily", "2030-07-01T00:00", Some("2030-07-01T22:00")),
            ("50/5 * * * *", "2030-01-01T00:50", Some("2030-01-01T00:55")),
            ("30 2 * * *", "2030-03-30T01:30", Some("2030-04-01T00:30")),
            ("30 2 * * *", "2030-10-27T00:30", Some("2030-10-27T01:30")),
            ("0 12 13 * fri", "2030-01-01T00:00", Some("2030-01-04T11:00")),
            ("0 12 * * fri", "2030-01-05T00:00", Some("2030-01-11T11:00")),
            ("0 12 */10 * fri", "2030-01-19T00:00", Some("2030-01-21T11:00")),
            ("0 12 29 feb ?", "2096-03-01T00:00", Some("2104-02-29T11:00")),
            ("0 0 30 2 *", "2030-01-01T00:00", None),
            (", * * * *", "2030-01-01T00:00", None),
            ("@every 90m", "2030-01-01T00:07", Some("2030-01-01T01:37")),
        ] {
            assert_eq!(schedule.parse::<Schedule>().unwrap().next(at(last), &paris()), next.map(at), "{schedule}");
        }
    }

    #[test]
    fn the_latest_time_is_the_last_of_all_the_next_ones() {
        let (mut random, zone) = (fastrand::Rng::with_seed(1), paris());
        for text in ["*/20 2 * * *", "0 9-17 * * 1-5", "@weekly", "@every 7h", "0 0 30 2 *"] {
            let schedule: Schedule = text.parse().unwrap();
            for _ in 0..20 {
                let last = at("2030-10-20T00:00") + SignedDuration::from_secs(random.i64(0..600_000));
                let now = last + SignedDuration::from_secs(random.i64(-100..900_000));
                let all = std::iter::successors(schedule.next(last, &zone), |time| schedule.next(*time, &zone));
                assert_eq!(schedule.latest(last, now, &zone), all.take_while(|time| *time <= now).last(), "{text}");
            }
        }
    }
}
