//! Values as Rust types. Each has been held to its row's type already, so only the rules beyond that can fail.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use super::Rate;
use crate::duration;
use crate::values::Values;

impl Values {
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name) == true
    }

    pub(super) fn number<T: TryFrom<i64> + Default>(&self, name: &str) -> T {
        self.fitting(name).unwrap_or_default()
    }

    /// `None` if `T` cannot hold it, as when it is negative and `T` is unsigned.
    pub(super) fn fitting<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        T::try_from(self.get(name).as_i64().unwrap_or(0)).ok()
    }

    pub(super) fn positive<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        T::try_from(self.get(name).as_i64().filter(|number| *number > 0)?).ok()
    }

    /// `None` if it is empty.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.get(name).as_str().filter(|text| !text.is_empty()).map(String::from)
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| std::path::absolute(&path).unwrap_or_else(|_| path.into()))
    }

    pub(super) fn required_path(&mut self, name: &str) -> PathBuf {
        let path = self.path(name);
        self.require(path.is_some(), name, "must not be empty");
        path.unwrap_or_default()
    }

    pub(super) fn address(&self, name: &str) -> IpAddr {
        self.text(name).and_then(|text| text.parse().ok()).unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    /// `None` if it is negative.
    pub(super) fn signed_duration(&self, name: &str) -> Option<Duration> {
        let nanoseconds = self.text(name).and_then(|text| duration::parse(&text).ok()).unwrap_or(0);
        u64::try_from(nanoseconds).ok().map(Duration::from_nanos)
    }

    pub(super) fn duration(&mut self, name: &str) -> Duration {
        let duration = self.signed_duration(name);
        self.require(duration.is_some(), name, "must not be negative");
        duration.unwrap_or_default()
    }

    /// A duration that is not zero.
    pub(super) fn period(&mut self, name: &str) -> Duration {
        let period = self.signed_duration(name).unwrap_or_default();
        self.require(!period.is_zero(), name, "must be more than 0s");
        period
    }

    /// `None` for no limit.
    pub(super) fn rate(&mut self, per_second: &str, burst: &str) -> Option<Rate> {
        let rate = Rate { per_second: self.positive(per_second)?, burst: self.number(burst) };
        self.require(rate.burst > 0, burst, format_args!("must be at least 1 unless {per_second} is 0"));
        Some(rate)
    }

    /// Each item as `parse` reads it, or else an error at that item.
    pub(super) fn list<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Vec<T> {
        let list = self.get(name);
        let items = list.as_array().into_iter().flatten().map(|item| parse(item.as_str().unwrap_or_default()));
        let items = items.enumerate();
        items.filter_map(|(at, item)| item.map_err(|cause| self.error(&format!("{name}[{at}]"), cause)).ok()).collect()
    }

    /// Each entry as `parse` reads it from its key and value, or else an error at that entry.
    pub(super) fn map<T>(
        &mut self,
        name: &str,
        parse: impl Fn(&str, &str) -> Result<T, String>,
    ) -> BTreeMap<String, T> {
        let mut parsed = BTreeMap::new();
        for (key, value) in self.get(name).as_object().into_iter().flatten() {
            match parse(key, value.as_str().unwrap_or_default()) {
                Ok(value) => drop(parsed.insert(key.clone(), value)),
                Err(cause) => self.error(&format!("{name}[{key}]"), cause),
            }
        }
        parsed
    }
}

pub(super) fn ip_address(text: &str) -> Result<IpAddr, String> {
    text.parse().map_err(|_| format!("expected an IP address, found {text:?}"))
}
