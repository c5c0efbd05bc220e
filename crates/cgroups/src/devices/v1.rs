//! Device rules for the v1 controller, which holds a default and a list of exceptions to it.

use super::{DeviceKind, DeviceRule, default_and_exceptions};
use crate::{Cgroup, Error, Result, file};

impl Cgroup {
    /// Sets the rules of a v1 cgroup that has no children yet. On v2, attach a [`device_program`](crate::device_program).
    pub fn restrict_devices(&self, rules: &[DeviceRule]) -> Result<()> {
        let (allow, rules) = default_and_exceptions(rules);
        let exceptions: Vec<_> = exceptions(allow, rules)?.iter().map(Exception::to_string).collect();
        let list = |allow| self.control_file(if allow { "devices.allow" } else { "devices.deny" });
        file::write(&list(allow)?, "a")?;
        file::write_each(&list(!allow)?, exceptions.iter().map(String::as_str))
    }
}

struct Exception {
    kind: char,
    numbers: [Option<u32>; 2],
    access: u32,
}

/// A rule that agrees with the default can take back whole earlier exceptions, but not cut a hole in a wider one.
/// The kernel would ignore that in silence, so it is refused here.
fn exceptions(default: bool, rules: &[DeviceRule]) -> Result<Vec<Exception>> {
    let mut exceptions: Vec<Exception> = Vec::new();
    for rule in rules {
        let kinds = match rule.kind {
            DeviceKind::All => "bc",
            DeviceKind::Block => "b",
            DeviceKind::Char => "c",
        };
        for kind in kinds.chars() {
            let new = Exception { kind, numbers: [rule.major, rule.minor], access: rule.access.bits() };
            if rule.allow != default {
                exceptions.push(new);
                continue;
            }
            for earlier in exceptions.iter_mut().filter(|earlier| new.overlaps(earlier)) {
                if !new.covers_devices_of(earlier) {
                    return Err(Error::invalid("device rule", new, "cgroup v1 cannot undo part of a wider rule"));
                }
                earlier.access &= !new.access;
            }
        }
    }
    exceptions.retain(|exception| exception.access != 0);
    Ok(exceptions)
}

impl Exception {
    fn overlaps(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.access & other.access != 0
            && self.numbers.iter().zip(other.numbers).all(|(&a, b)| a.is_none() || b.is_none() || a == b)
    }

    fn covers_devices_of(&self, other: &Self) -> bool {
        self.numbers.iter().zip(other.numbers).all(|(&own, other)| own.is_none() || own == other)
    }
}

impl std::fmt::Display for Exception {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [major, minor] = self.numbers.map(|number| number.map_or("*".to_owned(), |number| number.to_string()));
        write!(f, "{} {major}:{minor} ", self.kind)?;
        let mut letters = [(2, "r"), (4, "w"), (1, "m")].into_iter().filter(|(bit, _)| self.access & bit != 0);
        letters.try_for_each(|(_, letter)| f.write_str(letter))
    }
}
