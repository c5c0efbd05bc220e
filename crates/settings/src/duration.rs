//! Durations as Go writes them, such as `1m30s`. They are kept as signed nanoseconds, since some may be negative.

const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

pub(crate) fn parse(text: &str) -> Result<i64, String> {
    nanoseconds(text)
        .ok_or_else(|| format!("expected a duration in ms, s, m or h, such as 30s or 1h30m, found {text:?}"))
}

fn nanoseconds(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeral = |character: char| character.is_ascii_digit() || character == '.';
    let mut total: i64 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeral(character))?);
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let (_, unit) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let number: f64 = number.parse().ok()?;
        let whole = (number.trunc() as i64).checked_mul(*unit)?;
        total = total.checked_add(whole)?.checked_add((number.fract() * *unit as f64).round() as i64)?;
        if after.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = after;
    }
}

pub(crate) fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.saturating_abs();
    let (minutes, seconds) = (size / SECOND / 60, (size % (60 * SECOND)) as f64 / 1e9);
    match size {
        0 => "0s".into(),
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", size as f64 / 1e3),
        1_000_000..SECOND => format!("{sign}{}ms", size as f64 / 1e6),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
