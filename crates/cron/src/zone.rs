//! Time zones. They come from the machine's database, since one of our own would grow the binary and go stale.

use std::path::Path;

use jiff::tz::TimeZone;

pub const DATABASE: &str = "/usr/share/zoneinfo";

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Malformed,
    NoDatabase,
    Unknown,
}

pub fn named(name: &str) -> Result<TimeZone, Error> {
    let is_part = |part: &str| {
        (1..=14).contains(&part.len())
            && !matches!(part, "." | "..")
            && !part.starts_with('-')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
    };
    match name {
        _ if !name.split('/').all(is_part) || name.eq_ignore_ascii_case("Local") => Err(Error::Malformed),
        "UTC" | "Etc/UTC" => Ok(TimeZone::UTC),
        _ if !Path::new(DATABASE).is_dir() => Err(Error::NoDatabase),
        _ => read(&Path::new(DATABASE).join(name)).ok_or(Error::Unknown),
    }
}

/// The machine's own, or UTC if it has none.
pub fn local() -> TimeZone {
    read(Path::new("/etc/localtime")).unwrap_or(TimeZone::UTC)
}

fn read(path: &Path) -> Option<TimeZone> {
    TimeZone::tzif("", &std::fs::read(path).ok()?).ok()
}

#[test]
fn a_name_cannot_leave_the_database() {
    for name in ["", "/etc/localtime", "../../../etc/localtime", "Europe/./Paris", "local"] {
        assert_eq!(named(name), Err(Error::Malformed), "{name}");
    }
}
