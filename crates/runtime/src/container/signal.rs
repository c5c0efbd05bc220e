//! Reads a stop signal.

use anyhow::Result;
use rustix::process::Signal;

use crate::error::invalid;

/// As glibc numbers them, which is what images such as systemd's mean.
const REAL_TIME: std::ops::RangeInclusive<i32> = 34..=64;

macro_rules! named {
    ($($name:ident $(= $signal:ident)?),*) => { [$((stringify!($name), named!(@ $name $($signal)?))),*] };
    (@ $name:ident) => { Signal::$name };
    (@ $name:ident $signal:ident) => { Signal::$signal };
}

/// In the order in which CRI numbers them, from 1. The real-time signals follow.
const NAMES: &[(&str, Signal)] = &named![
    ABRT = ABORT,
    ALRM = ALARM,
    BUS,
    CHLD = CHILD,
    CLD = CHILD,
    CONT,
    FPE,
    HUP,
    ILL,
    INT,
    IO,
    IOT = ABORT,
    KILL,
    PIPE,
    POLL = IO,
    PROF,
    PWR = POWER,
    QUIT,
    SEGV,
    STKFLT,
    STOP,
    SYS,
    TERM,
    TRAP,
    TSTP,
    TTIN,
    TTOU,
    URG,
    USR1,
    USR2,
    VTALRM = VTALARM,
    WINCH,
    XCPU,
    XFSZ
];

/// `asked` is the container's, as CRI numbers it, and 0 leaves the choice to the image.
pub(super) fn choose(asked: i32, of_image: &str) -> Result<i32> {
    if asked == 0 {
        return parse(of_image);
    }
    let mut all = NAMES.iter().map(|(_, signal)| signal.as_raw()).chain(REAL_TIME);
    let signal = usize::try_from(asked).ok().and_then(|position| all.nth(position - 1));
    signal.ok_or_else(|| invalid(format!("{asked} is not one of CRI's stop signals")))
}

/// Takes `SIGQUIT`, `quit`, `3` or `SIGRTMIN+3`. Nothing means SIGTERM.
fn parse(text: &str) -> Result<i32> {
    let upper = text.to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let real_time = |base: &str, number: &i32| {
        let offset = name.strip_prefix(base)?;
        let number = number.checked_add(if offset.is_empty() { 0 } else { offset.parse().ok()? })?;
        REAL_TIME.contains(&number).then_some(number)
    };
    (text.is_empty().then_some(Signal::TERM.as_raw()))
        .or_else(|| NAMES.iter().find(|(known, _)| *known == name).map(|(_, signal)| signal.as_raw()))
        .or_else(|| text.parse().ok().filter(|number| (1..=*REAL_TIME.end()).contains(number)))
        .or_else(|| real_time("RTMIN", REAL_TIME.start()))
        .or_else(|| real_time("RTMAX", REAL_TIME.end()))
        .ok_or_else(|| invalid(format!("the image's stop signal {text:?} is not a signal")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        for (text, number) in
            [("", 15), ("SIGQUIT", 3), ("quit", 3), ("9", 9), ("SIGRTMIN+3", 37), ("RTMAX-1", 63), ("RTMIN", 34)]
        {
            assert_eq!(parse(text).unwrap(), number, "{text}");
        }
    }

    #[test]
    fn a_containers_own_signal_is_numbered_as_in_cri_and_wins() {
        let chosen = [0, 1, 13, 18, 23, 29, 34, 35, 50, 65].map(|asked| choose(asked, "SIGHUP").unwrap());
        assert_eq!(chosen, [1, 6, 9, 3, 15, 10, 25, 34, 49, 64]);
        assert!(choose(66, "").is_err() && choose(-1, "").is_err());
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["0", "65", "-1", "SIG", "SIGNOPE", "RTMIN-1", "RTMAX+1", "RTMIN+2147483647"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
