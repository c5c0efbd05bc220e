//! Cron schedules and time zones.
//!
//! Cron libraries take `L`, `#`, a Sunday of 7 and a field of seconds, and not `@every`. Upstream does the reverse.

use std::ops::RangeInclusive;
use std::path::Path;

use minke_model::{At, Json};

use crate::checks::rule;

const ZONES: &str = "/usr/share/zoneinfo";
const NAMED: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Each field's values, their names from the first on, and what to say if it is wrong.
const FIELDS: [(RangeInclusive<i64>, &[&str], &str); 5] = [
    (0..=59, &[], "must have minutes from 0 to 59, as in 5 or 0-30/10 or *"),
    (0..=23, &[], "must have hours from 0 to 23, as in 5 or 8-18/2 or *"),
    (1..=31, &[], "must have days of the month from 1 to 31, as in 5 or 1,15 or *"),
    (1..=12, &MONTHS, "must have months from 1 to 12, as in 5 or jan-mar or *"),
    (0..=6, &DAYS, "must have days of the week from 0 to 6, as in 5 or mon-fri or *"),
];

pub(super) fn schedule(text: &str) -> Result<(), &'static str> {
    rule(!text.contains("TZ"), "cannot have TZ or CRON_TZ in it; use the field timeZone")?;
    if let Some(period) = text.strip_prefix("@every ") {
        return rule(is_duration(period), "must have a duration after @every, such as 1h30m");
    }
    if text.starts_with('@') {
        return rule(NAMED.contains(&text), "must be @yearly, @monthly, @weekly, @daily, @hourly or @every DURATION");
    }
    rule(text.split_whitespace().count() == FIELDS.len(), "must have 5 fields: minute, hour, day, month and weekday")?;
    text.split_whitespace().zip(FIELDS).try_for_each(|(field, (values, names, requirement))| {
        rule(field.split(',').all(|part| part.is_empty() || is_range(part, &values, names)), requirement)
    })
}

/// `*`, `?`, `A` or `A-B`, with an optional `/STEP`.
fn is_range(text: &str, values: &RangeInclusive<i64>, names: &[&str]) -> bool {
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let value = |text: &str| {
        let named = values.clone().zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|(value, _)| value).or_else(|| text.parse().ok()).filter(|value| values.contains(value))
    };
    let is_ordered = value(first).zip(value(last)).is_some_and(|(first, last)| first <= last);
    (matches!(first, "*" | "?") || is_ordered) && step.parse::<i64>().is_ok_and(i64::is_positive)
}

/// As Go writes one: numbers, each with a unit.
fn is_duration(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut numbers = text.split(|c| !is_numeric(c)).filter(|number| !number.is_empty());
    let mut units = text.split(is_numeric).filter(|unit| !unit.is_empty());
    text == "0"
        || text.starts_with(is_numeric)
            && !text.ends_with(is_numeric)
            && numbers.all(|number| number.parse::<f64>().is_ok())
            && units.all(|unit| ["ns", "us", "µs", "μs", "ms", "s", "m", "h"].contains(&unit))
}

/// It is looked up in the machine's database, since one of our own would grow the binary and go stale.
pub(super) fn time_zone(zone: &At) {
    let is_part = |part: &str| {
        (1..=14).contains(&part.len())
            && !matches!(part, "." | "..")
            && !part.starts_with('-')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
    };
    let name = zone.text();
    if !name.split('/').all(is_part) || name.eq_ignore_ascii_case("Local") {
        zone.invalid("must name a time zone, such as Europe/Paris or Etc/UTC");
    } else if name != "UTC" && !Path::new(ZONES).is_dir() {
        zone.warn(format_args!("was not checked: the server has no {ZONES}; install tzdata there"));
    } else if name != "UTC" {
        let is_known = std::fs::read(Path::new(ZONES).join(name)).is_ok_and(|file| file.starts_with(b"TZif"));
        zone.check(is_known, "unknown time zone");
    }
}

#[test]
fn a_schedule_made_of_sound_fields_is_valid_and_no_text_panics() {
    let sound = ["*", "?", "1", "2-5", "*/100", "3/2", "1-6/2", "1,,2", "+4"];
    let broken = ["60", "5-2", "*/0", "1/2/3", "1-2-3", "-1", "L", "1#2", "é", "/", "1-", "99999999999999999999"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut fields = [(); 5].map(|()| sound[random.usize(..sound.len())]);
        assert_eq!(schedule(&fields.join(" ")), Ok(()), "{fields:?}");
        fields[random.usize(..5)] = broken[random.usize(..broken.len())];
        assert!(schedule(&fields.join(" ")).is_err(), "{fields:?}");
        assert!(schedule(&format!("@every {}", fields.concat())).is_err(), "{fields:?}");
    }
}
