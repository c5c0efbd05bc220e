//! The formats of strings that upstream checks. Where it is lenient so are these, since objects rely on that.

use std::net::Ipv6Addr;

use minke_model::formats;

use crate::pattern;

pub(crate) fn is_known_format(format: &str) -> bool {
    test_of(format).is_some()
}

/// An unknown format allows anything.
pub(super) fn allows(format: &str, text: &str) -> bool {
    test_of(format).is_none_or(|test| test(text))
}

fn test_of(format: &str) -> Option<fn(&str) -> bool> {
    Some(match format.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_card_number,
        "date" => |text| date(text).is_some(),
        "datetime" => is_date_time,
        "duration" => |text| duration(text).is_some(),
        "email" => is_email,
        "hexcolor" => |text| fits("#?([[:xdigit:]]{3}){1,2}", text),
        "hostname" => is_hostname,
        "ipv4" => |text| text.contains('.') && formats::legacy_ip_address(text).is_ok(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn(text, 10) || is_isbn(text, 13),
        "isbn10" => |text| is_isbn(text, 10),
        "isbn13" => |text| is_isbn(text, 13),
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb,
        "ssn" => |text| fits(r"\d{3}[- ]\d\d[- ]\d{4}", text),
        "uri" => is_uri,
        "uuid" => |text| is_uuid(text, "[[:xdigit:]]", "[[:xdigit:]]"),
        "uuid3" => |text| is_uuid(text, "3", "[[:xdigit:]]"),
        "uuid4" => |text| is_uuid(text, "4", "[89abAB]"),
        "uuid5" => |text| is_uuid(text, "5", "[89abAB]"),
        _ => return None,
    })
}

/// A duration's length, or a time's distance from 1970. Times beyond 1677 and 2262 count as those.
pub(crate) fn nanoseconds(format: &str, text: &str) -> Option<i64> {
    let time: jiff::Timestamp = match format {
        "duration" => return duration(text),
        // The usual way to say "never" is a day past the last that jiff has.
        "date" | "date-time" if text.starts_with("9999-") && allows(format, text) => return Some(i64::MAX),
        "date" => format!("{}T00:00:00Z", date(text)?).parse().ok()?,
        "date-time" => text.parse().ok()?,
        _ => return None,
    };
    Some(time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

fn fits(whole: &str, text: &str) -> bool {
    pattern::is_match(&format!("^({whole})$"), text) == Ok(true)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && text.len() - digits.len() <= 2 && digits.bytes().all(is_digit)
}

fn is_cidr(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, length)| {
        let most = if address.contains(':') { 128 } else { 32 };
        formats::legacy_ip_address(address).is_ok()
            && is_digits(length)
            && length.parse().is_ok_and(|it: u8| it <= most)
    })
}

fn is_card_number(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let issued =
        r"4\d{12}(\d{3})?|(5[1-5]\d\d|6011|65\d\d|35\d\d)\d{12}|(3[47]\d\d|2131|1800)\d{11}|3(0[0-5]|[68]\d)\d{11}";
    let weighed = digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| u32::from(digit - b'0') * by);
    fits(issued, &digits) && weighed.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

fn date(text: &str) -> Option<jiff::civil::Date> {
    let is_plain = text.len() == 10 && text.split('-').map(str::len).eq([4, 2, 2]);
    text.parse().ok().filter(|_| is_plain)
}

/// It is in every condition of every status, so it needs no pattern compiled.
fn is_date_time(text: &str) -> bool {
    let is_clock = |text: &str, limits: &[&str]| {
        let mut parts = text.split(':');
        let is_within = |limit: &&str| parts.next().is_some_and(|it| it.len() == 2 && is_digits(it) && it <= *limit);
        limits.iter().all(is_within) && parts.next().is_none()
    };
    let Some((day, time)) = text.split_once(['T', 't']) else { return false };
    let Some((time, zone)) = time.find(['Z', 'z', '+', '-']).map(|start| time.split_at(start)) else { return false };
    let (clock, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
    let has_zone = if zone.starts_with(['+', '-']) { is_clock(&zone[1..], &["99", "99"]) } else { zone.len() == 1 };
    date(day).is_some() && is_clock(clock, &["23", "59", "59"]) && is_digits(fraction) && has_zone
}

/// Go's `1h30m`, or words as in `3 days`. One known unit is enough.
fn duration(text: &str) -> Option<i64> {
    const UNITS: [(&[&str], &str, f64); 8] = [
        (&["ns"], "nano", 1.0),
        (&["us", "µs", "μs"], "micro", 1e3),
        (&["ms"], "milli", 1e6),
        (&["s"], "sec", 1e9),
        (&["m"], "min", 60e9),
        (&["h", "hr"], "hour", 3600e9),
        (&["d"], "day", 86_400e9),
        (&["w", "wk"], "week", 604_800e9),
    ];
    let (mut rest, mut total) = (text, matches!(text, "0" | "+0" | "-0").then_some(0_i64));
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    while let Some(start) = rest.find(is_numeric) {
        let after = rest[start..].trim_start_matches(is_numeric);
        let number = &rest[start..rest.len() - after.len()];
        let after = after.trim_start();
        rest = after.trim_start_matches(char::is_alphabetic);
        let word = after[..after.len() - rest.len()].to_lowercase();
        let unit = UNITS.iter().find(|(short, long, _)| short.contains(&word.as_str()) || word.starts_with(long));
        if let (Some((_, _, unit)), Ok(number)) = (unit, number.parse::<f64>()) {
            total = Some(total.unwrap_or(0).saturating_add((number * unit).round() as i64));
        }
    }
    total.map(|total| if text.starts_with('-') { -total } else { total })
}

fn is_email(text: &str) -> bool {
    let word = r#"[^\s()<>\[\]:;@\\,."]+"#;
    let address = format!(
        r#"({word}(\.{word})*|"([^"\\]|\\.)+")@({word}(\.{word})*|\[(\d+(\.\d+){{3}}|[[:xdigit:]]*:[[:xdigit:]:.]+)\])"#
    );
    fits(&format!(r#"\s*({address}(\s*\(.*\))?|([^<>@,:;"]|"[^"]*")*<{address}>)\s*"#), text)
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |it: char| it.is_alphanumeric() || "-$+<=>^`|~".contains(it) || !it.is_ascii();
        (1..=63).contains(&label.len())
            && label.chars().all(is_allowed)
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    let is_top_level = |(_, last): (&str, &str)| last.chars().count() > 1 && last.chars().all(char::is_alphabetic);
    text.len() <= 255 && text.split('.').all(is_label) && text.rsplit_once('.').is_none_or(is_top_level)
}

fn is_isbn(text: &str, length: usize) -> bool {
    let symbols: Vec<_> = text.chars().filter(|it| !it.is_whitespace() && *it != '-').take(length + 1).collect();
    let weighed = symbols.iter().zip(1..).map(|(symbol, place)| match length {
        10 => symbol.to_digit(10).or((*symbol == 'X' && place == 10).then_some(10)).map(|digit| digit * place),
        _ => symbol.to_digit(10).map(|digit| digit * (3 - 2 * (place % 2))),
    });
    let modulus = if length == 10 { 11 } else { 10 };
    symbols.len() == length && weighed.sum::<Option<u32>>().is_some_and(|sum| sum % modulus == 0)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let mut groups = text.split(separator);
        [12, 16, 40].contains(&(groups.clone().count() * width)) && groups.all(|it| it.len() == width && is_hex(it))
    })
}

fn is_rgb(text: &str) -> bool {
    let is_level = |part: &str| part.trim().parse::<u8>().is_ok_and(|level| level.to_string() == part.trim());
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').all(is_level))
}

/// As the target of an HTTP request: with a scheme, or an absolute path.
pub(crate) fn is_uri(text: &str) -> bool {
    let is_in_scheme = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
    let after_scheme = text.trim_start_matches(is_in_scheme).strip_prefix(':');
    let after_scheme = after_scheme.filter(|_| text.starts_with(|first: char| first.is_ascii_alphabetic()));
    let path = after_scheme.unwrap_or(text).split('?').next().unwrap_or_default();
    let is_escape = |after: &str| after.get(..2).is_some_and(is_hex);
    let authority = path.strip_prefix("//").filter(|_| after_scheme.is_some()).and_then(|rest| rest.split('/').next());
    let is_well_formed = match path.starts_with('/') {
        true => path.split('%').skip(1).all(is_escape) && authority.is_none_or(is_authority),
        false => after_scheme.is_some() || text == "*",
    };
    is_well_formed && !text.contains(|it: char| it.is_ascii_control())
}

fn is_authority(text: &str) -> bool {
    let host = text.rsplit('@').next().unwrap_or_default();
    let port = match host.strip_prefix('[').map(|rest| rest.rsplit_once(']')) {
        Some(Some((address, port))) if address.split('%').next().is_some_and(|it| it.parse::<Ipv6Addr>().is_ok()) => {
            port
        }
        Some(_) => return false,
        None => host.rfind(':').map_or("", |start| &host[start..]),
    };
    let is_port = port.is_empty() || port.strip_prefix(':').is_some_and(|it| it.is_empty() || is_digits(it));
    is_port && !text.contains([' ', '#', '\\', '^', '`', '{', '|', '}'])
}

fn is_uuid(text: &str, version: &str, variant: &str) -> bool {
    let hex = "[[:xdigit:]]";
    fits(&format!("{hex}{{8}}-?{hex}{{4}}-?{version}{hex}{{3}}-?{variant}{hex}{{3}}-?{hex}{{12}}"), text)
}
