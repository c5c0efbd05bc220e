//! A schedule from its text. An error says what the text must be.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Calendar, Schedule};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];

impl FromStr for Schedule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("TZ") {
            return Err("cannot have TZ or CRON_TZ in it; use the field timeZone");
        }
        if let Some(period) = text.strip_prefix("@every ") {
            let seconds = seconds(period).ok_or("must have a duration after @every, such as 1h30m")?;
            return Ok(Self::Every(seconds.max(1)));
        }
        let fields = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => {
                return Err("must be @yearly, @monthly, @weekly, @daily, @hourly or @every DURATION");
            }
            _ => text,
        };
        let [minute, hour, day, month, weekday] = Vec::from_iter(fields.split_whitespace().take(6))[..] else {
            return Err("must have 5 fields: minute, hour, day, month and weekday");
        };
        let minutes = field(minute, 0..=59, &[]).ok_or("must have minutes from 0 to 59, as in 5 or 0-30/10 or *")?;
        let hours = field(hour, 0..=23, &[]).ok_or("must have hours from 0 to 23, as in 5 or 8-18/2 or *")?;
        let days = field(day, 1..=31, &[]).ok_or("must have days of the month from 1 to 31, as in 5 or 1,15 or *")?;
        let months = field(month, 1..=12, &MONTHS).ok_or("must have months from 1 to 12, as in 5 or jan-mar or *")?;
        let weekdays =
            field(weekday, 0..=6, &DAYS).ok_or("must have days of the week from 0 to 6, as in 5 or mon-fri or *")?;
        let is_either_day = (days | weekdays) & ANY == 0;
        Ok(Self::Calendar(Calendar { minutes, hours, days, months, weekdays, is_either_day }))
    }
}

/// The bit of a field that has a `*` with no step.
const ANY: u64 = 1 << 63;

/// `names` are those of its values, from the first on.
fn field(text: &str, values: RangeInclusive<u8>, names: &[&str]) -> Option<u64> {
    text.split(',').filter(|part| !part.is_empty()).try_fold(0, |bits, part| Some(bits | range(part, &values, names)?))
}

/// `*`, `?`, `A` or `A-B`, with an optional `/STEP`. `A/STEP` goes on to the last value.
fn range(text: &str, values: &RangeInclusive<u8>, names: &[&str]) -> Option<u64> {
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let step = usize::try_from(step.parse::<i64>().ok()?).ok().filter(|step| *step > 0)?;
    let value = |text: &str| {
        let named = values.clone().zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|(value, _)| value).or_else(|| text.parse().ok()).filter(|value| values.contains(value))
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let is_any = matches!(first, "*" | "?");
    let chosen = match is_any {
        true => values.clone(),
        false if text.contains('/') && !range.contains('-') => value(first)?..=*values.end(),
        false => value(first)?..=value(last)?,
    };
    let any = if is_any && step == 1 { ANY } else { 0 };
    (!chosen.is_empty()).then(|| chosen.step_by(step).fold(any, |bits, value| bits | 1 << value))
}

/// Of a duration as Go writes one: numbers, each with a unit.
fn seconds(text: &str) -> Option<i64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    if !text.starts_with(is_numeric) || text.ends_with(is_numeric) {
        return (text == "0").then_some(0);
    }
    let numbers = text.split(|c| !is_numeric(c)).filter(|number| !number.is_empty());
    let units = text.split(is_numeric).filter(|unit| !unit.is_empty());
    let nanoseconds = numbers.zip(units).try_fold(0.0, |sum, (number, unit)| {
        Some(sum + number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1)
    })?;
    (nanoseconds < i64::MAX as f64).then_some((sign * nanoseconds / 1e9) as i64)
}

#[test]
fn a_schedule_made_of_sound_fields_is_valid_and_no_text_panics() {
    let sound = ["*", "?", "1", "2-5", "*/100", "3/2", "1-6/2", "1,,2", "+4"];
    let broken = ["60", "5-2", "*/0", "1/2/3", "1-2-3", "-1", "L", "1#2", "é", "/", "1-", "99999999999999999999"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut fields = [(); 5].map(|()| sound[random.usize(..sound.len())]);
        assert!(fields.join(" ").parse::<Schedule>().is_ok(), "{fields:?}");
        fields[random.usize(..5)] = broken[random.usize(..broken.len())];
        assert!(fields.join(" ").parse::<Schedule>().is_err(), "{fields:?}");
        assert!(format!("@every {}", fields.concat()).parse::<Schedule>().is_err(), "{fields:?}");
    }
}

#[test]
fn a_period_is_in_whole_seconds_and_at_least_one() {
    for (text, seconds) in [("1h30m", 5400), ("1.5m500ms", 90), ("0", 1), ("-5m", 1), ("10us", 1)] {
        assert_eq!(format!("@every {text}").parse(), Ok(Schedule::Every(seconds)), "{text}");
    }
    assert!("@every 9999999h".parse::<Schedule>().is_err());
}
