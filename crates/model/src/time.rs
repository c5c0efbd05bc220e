//! Times, as objects hold them.

use jiff::Timestamp;
use serde_json::Value;

/// To the second.
pub fn write(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}

pub fn now() -> Value {
    write(Timestamp::now())
}

pub fn read(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// So many seconds later, or as late or as early as a time can be.
pub fn after(time: Timestamp, seconds: i64) -> Timestamp {
    let seconds = time.as_second().saturating_add(seconds);
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// How long ago a time was, for a table's cell.
pub fn age(time: &Value) -> String {
    read(time).map_or_else(|| "<unknown>".into(), |time| span(Timestamp::now().as_second() - time.as_second()))
}

/// A length of time in two or three digits, as kubectl shows it.
pub fn span(seconds: i64) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    const YEAR: i64 = 365 * DAY;
    let both = |large: i64, large_unit: char, small: i64, small_unit: char| match seconds % large / small {
        0 => format!("{}{large_unit}", seconds / large),
        rest => format!("{}{large_unit}{rest}{small_unit}", seconds / large),
    };
    match seconds {
        ..-1 => "<invalid>".into(),
        _ if seconds < 2 * MINUTE => format!("{}s", seconds.max(0)),
        _ if seconds < 10 * MINUTE => both(MINUTE, 'm', 1, 's'),
        _ if seconds < 3 * HOUR => format!("{}m", seconds / MINUTE),
        _ if seconds < 8 * HOUR => both(HOUR, 'h', MINUTE, 'm'),
        _ if seconds < 2 * DAY => format!("{}h", seconds / HOUR),
        _ if seconds < 8 * DAY => both(DAY, 'd', HOUR, 'h'),
        _ if seconds < 2 * YEAR => format!("{}d", seconds / DAY),
        _ if seconds < 8 * YEAR => both(YEAR, 'y', DAY, 'd'),
        _ => format!("{}y", seconds / YEAR),
    }
}

#[test]
fn a_span_loses_its_smaller_unit_as_it_grows() {
    let spans = [-5, -1, 119, 120, 599, 600, 10_860, 28_800, 176_400, 691_200, 63_158_400].map(span);
    assert_eq!(spans, ["<invalid>", "0s", "119s", "2m", "9m59s", "10m", "3h1m", "8h", "2d1h", "8d", "2y1d"]);
}
