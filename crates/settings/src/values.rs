//! The value of each setting, where it was written, and what has been found wrong so far.

use std::collections::BTreeMap;
use std::fmt::Display;

use minke_schema::{Origin, Problem, Problems};
use serde_json::{Value, json};

use crate::table::{self, Row};

#[derive(Clone)]
pub(crate) enum Source {
    File(Origin),
    Flag,
    /// A default that depends on another setting.
    Derived,
}

#[derive(Default)]
pub(crate) struct Values {
    /// By the row's name. What is absent has its default.
    given: BTreeMap<&'static str, (Value, Source)>,
    /// Defaults that take the place of the table's.
    presets: BTreeMap<&'static str, Value>,
    /// Where each entry of a map was written, as `name[key]`: several files can add to one map.
    entries: BTreeMap<String, Source>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) warnings: Vec<String>,
    /// What was set and has no effect, each with the reason.
    pub(crate) without_effect: Vec<String>,
}

impl Values {
    /// Null if it has neither a value nor a default.
    pub(crate) fn get(&self, name: &str) -> Value {
        self.given.get(name).map_or_else(|| self.default_of(name), |(value, _)| value.clone())
    }

    pub(crate) fn default_of(&self, name: &str) -> Value {
        let row = table::by_name(name);
        debug_assert!(row.is_some(), "{name} is not in the table");
        self.presets.get(name).cloned().or_else(|| row.map(Row::default_value)).unwrap_or_default()
    }

    pub(crate) fn preset(&mut self, name: &'static str, text: &str) {
        match table::by_name(name).map_or(Err("there is no such setting".into()), |row| row.kind.read_flag(text)) {
            Ok(value) => drop(self.presets.insert(name, value)),
            Err(cause) => self.error(name, cause),
        }
    }

    pub(crate) fn drop_preset(&mut self, name: &str) {
        self.presets.remove(name);
    }

    /// Puts a setting back to its default, and warns if that changes it.
    pub(crate) fn fix(&mut self, name: &str, reason: &str) {
        let changed = table::by_name(name).filter(|_| self.get(name) != self.default_of(name));
        self.without_effect.extend(changed.map(|row| format!("{} ({reason})", self.written_name(row))));
        self.unset(name);
    }

    pub(crate) fn is_given(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub(crate) fn set(&mut self, name: &'static str, mut value: Value, source: Source) {
        if let Value::Object(entries) = &mut value {
            entries.retain(|_, entry| !entry.is_null());
            self.entries.extend(entries.keys().map(|key| (format!("{name}[{key}]"), source.clone())));
        }
        self.given.insert(name, (value, source));
    }

    /// As [`Self::set`], but a map keeps the entries that `value` does not name. A null entry removes one.
    pub(crate) fn merge(&mut self, name: &'static str, value: Value, source: Source) {
        let earlier = self.get(name);
        let kept = earlier.as_object().into_iter().flatten().filter(|(key, _)| value.get(key).is_none());
        let kept: Vec<_> = kept.map(|(key, entry)| (key.clone(), entry.clone())).collect();
        self.set(name, value, source);
        if let Some((Value::Object(entries), _)) = self.given.get_mut(name) {
            entries.extend(kept);
        }
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.given.remove(name);
    }

    /// Changes a default of the table's.
    pub(crate) fn derive(&mut self, name: &'static str, value: impl Into<Value>) {
        if !self.presets.contains_key(name) {
            self.given.entry(name).or_insert((value.into(), Source::Derived));
        }
    }

    /// The setting as the user wrote it: its flag, or its field.
    pub(crate) fn written_name(&self, row: &Row) -> String {
        match self.given.get(row.name) {
            Some((_, Source::Flag)) => format!("--{}", row.flag),
            _ => row.name.into(),
        }
    }

    /// Raises an error at a setting, or at an entry of one, such as `evictionHard[memory.available]`.
    pub(crate) fn error(&mut self, path: &str, cause: impl Display) {
        let name = path.split('[').next().unwrap_or(path);
        let problem = match self.entries.get(path).or_else(|| self.given.get(name).map(|(_, source)| source)) {
            Some(Source::File(origin)) => origin.problem(path, cause),
            Some(Source::Flag) => {
                let key = self.entries.contains_key(path).then(|| path[name.len()..].trim_matches(['[', ']']));
                let flag = table::by_name(name).map_or(name, |row| row.flag);
                Problem { field: key.unwrap_or_default().into(), ..problem(format!("--{flag}"), cause) }
            }
            Some(Source::Derived) | None => problem(path, cause),
        };
        self.problems.push(problem);
    }

    pub(crate) fn require(&mut self, holds: bool, path: &str, cause: impl Display) {
        if !holds {
            self.error(path, cause);
        }
    }

    pub(crate) fn check(&mut self) -> Result<(), Problems> {
        self.problems.sort_by(|a, b| (&a.file, a.position).cmp(&(&b.file, b.position)));
        if self.problems.is_empty() { Ok(()) } else { Err(self.problems.drain(..).collect()) }
    }

    /// The body of `/configz`.
    pub(crate) fn configz(&self) -> Value {
        let mut config = json!({"authentication": {"x509": {}}, "crashLoopBackOff": {}, "memorySwap": {}});
        // The headers would be credentials.
        for row in table::rows().filter(|row| row.is_field() && row.name != "staticPodURLHeader") {
            let value = self.get(row.name);
            if !(row.default.is_empty() && row.kind.is_zero(&value)) {
                *row.name.split('.').fold(&mut config, |object, name| &mut object[name]) = value;
            }
        }
        json!({"kubeletconfig": config})
    }
}

/// A problem with a flag or a whole file.
pub(crate) fn problem(subject: impl Display, cause: impl Display) -> Problem {
    Problem { file: subject.to_string(), cause: cause.to_string(), ..Problem::default() }
}
