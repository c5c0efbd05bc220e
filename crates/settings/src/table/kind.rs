//! The types of settings. A value from a file or a flag becomes the JSON that `/configz` shows for it.

use std::net::IpAddr;

use minke_schema::{Quantity, describe, nearest};
use serde_json::{Map, Value, json};

use crate::duration;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Bool,
    /// With the least and the most that it may be.
    Integer(i64, i64),
    Float,
    Text,
    Choice(&'static [&'static str]),
    /// In a file, it is relative to that file.
    Path,
    Duration,
    /// A duration that a file may also give as a number of nanoseconds.
    Nanoseconds,
    Address,
    Quantity,
    /// Strings. In a flag: `a,b`.
    List,
    /// Strings by key, and what stands between the two in a flag: `a=1,b=2`.
    Map(char),
    /// Booleans by key.
    Switches,
    /// In a flag: `key=value:Effect,key:Effect`.
    Taints,
    /// A number of seconds for each of some priorities. No flag has it.
    Stages,
    /// A structure that minke does not look into.
    Opaque,
}

impl Kind {
    pub(crate) fn read_flag(self, text: &str) -> Result<Value, String> {
        let items = || text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let pairs = |between: char| {
            items().map(move |item| match item.split_once(between) {
                Some((key, value)) => Ok((key.trim().to_owned(), value.trim())),
                None => Err(format!("expected KEY{between}VALUE, found {item:?}")),
            })
        };
        let value = match self {
            Self::Bool => boolean(text)?,
            Self::Integer(..) => {
                text.parse::<i64>().map_err(|_| format!("expected a whole number, found {text:?}"))?.into()
            }
            Self::Float => text.parse::<f64>().map_err(|_| format!("expected a number, found {text:?}"))?.into(),
            Self::List => items().map(|item| item.trim_matches('"')).collect(),
            Self::Map(between) => pairs(between).collect::<Result<_, _>>()?,
            Self::Switches => {
                let switches = pairs('=').map(|pair| pair.and_then(|(key, value)| Ok((key, boolean(value)?))));
                switches.collect::<Result<_, _>>()?
            }
            Self::Taints => items().map(taint_from_flag).collect::<Result<_, _>>()?,
            _ => text.into(),
        };
        self.read(&value).map_err(|(_, cause)| cause)
    }

    /// An error comes with the path from the setting to the entry that is at fault.
    pub(crate) fn read(self, value: &Value) -> Result<Value, (String, String)> {
        let at =
            |entry: &dyn ToString, (below, cause): (String, String)| (format!("[{}]{below}", entry.to_string()), cause);
        match (self, value) {
            (Self::List | Self::Taints | Self::Stages, Value::Array(items)) => {
                let read = |item| match self {
                    Self::Taints => taint(item),
                    Self::Stages => stage(item),
                    _ => Self::Text.read(item),
                };
                items.iter().enumerate().map(|(index, item)| read(item).map_err(|error| at(&index, error))).collect()
            }
            (Self::Map(_) | Self::Switches, Value::Object(entries)) => {
                let read = |entry: &Value| match (self, entry) {
                    // In a drop-in it removes the entry.
                    (_, Value::Null) => Ok(Value::Null),
                    (Self::Switches, _) => Self::Bool.read(entry),
                    // `cpu: 1` can mean only one thing.
                    (_, Value::Number(number)) => Ok(number.to_string().into()),
                    _ => Self::Text.read(entry),
                };
                entries.iter().map(|(key, entry)| Ok((key, read(entry).map_err(|error| at(key, error))?))).collect()
            }
            _ => self.read_scalar(value).map_err(|cause| (String::new(), cause)),
        }
    }

    fn read_scalar(self, value: &Value) -> Result<Value, String> {
        match (self, value) {
            (Self::Opaque, _) | (Self::Bool, Value::Bool(_)) | (Self::Float, Value::Number(_)) => {}
            (Self::Text | Self::Path, Value::String(_)) => {}
            (Self::Integer(least, most), Value::Number(number)) => {
                let fitting = number.as_i64().filter(|number| (least..=most).contains(number));
                fitting.ok_or_else(|| format!("must be a whole number from {least} to {most}, not {number}"))?;
            }
            (Self::Choice(choices), Value::String(text)) if text.is_empty() || choices.contains(&text.as_str()) => {}
            (Self::Choice(choices), Value::String(text)) => {
                let advice = nearest(text, choices.iter().copied()).map(|meant| format!("; did you mean {meant:?}?"));
                return Err(format!("must be {}, not {text:?}{}", choices.join(" or "), advice.unwrap_or_default()));
            }
            (Self::Duration | Self::Nanoseconds, Value::String(text)) => {
                return Ok(duration::format(duration::parse(text)?).into());
            }
            (Self::Nanoseconds, Value::Number(number)) if number.is_i64() => {
                return Ok(number.as_i64().map(duration::format).into());
            }
            (Self::Address, Value::String(text)) => {
                text.parse::<IpAddr>().map_err(|_| format!("expected an IP address, found {text:?}"))?;
            }
            (Self::Quantity, Value::Number(number)) => return self.read_scalar(&number.to_string().into()),
            (Self::Quantity, Value::String(text)) => {
                text.parse::<Quantity>().map_err(|error| format!("{text:?} is not valid: {error}"))?;
            }
            _ => return Err(self.mismatch(value)),
        }
        Ok(value.clone())
    }

    /// Whether Go could not tell this value from one that was left out.
    pub(crate) fn is_zero(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Null) => true,
            (Self::Bool, Value::Bool(on)) => !on,
            (Self::Integer(..) | Self::Duration | Self::Nanoseconds, Value::Number(_)) => *value == 0,
            (Self::Duration | Self::Nanoseconds, Value::String(text)) => duration::parse(text) == Ok(0),
            (Self::Text | Self::Choice(_) | Self::Path | Self::Address | Self::Quantity, _) => *value == "",
            (Self::List | Self::Taints | Self::Stages | Self::Opaque, Value::Array(items)) => items.is_empty(),
            (Self::Map(_) | Self::Switches | Self::Opaque, Value::Object(entries)) => entries.is_empty(),
            _ => false,
        }
    }

    fn mismatch(self, found: &Value) -> String {
        let expected = match self {
            Self::Bool => "true or false",
            Self::Integer(..) => "a whole number",
            Self::Float => "a number",
            Self::Duration | Self::Nanoseconds => "a duration with a unit, such as 30s",
            Self::Quantity => "a quantity such as 10Mi",
            Self::List | Self::Taints | Self::Stages => "a list",
            Self::Map(_) | Self::Switches => "a mapping",
            Self::Text | Self::Choice(_) | Self::Path | Self::Address | Self::Opaque => "a string",
        };
        let advice = match (self, found) {
            (Self::Text | Self::Path, Value::Number(_) | Value::Bool(_)) => "; put it in quotes",
            (Self::Bool, Value::String(text)) if text.parse::<bool>().is_ok() => "; remove the quotes",
            (Self::Integer(..) | Self::Float, Value::String(text)) if text.parse().is_ok_and(f64::is_finite) => {
                "; remove the quotes"
            }
            (Self::List, Value::String(_)) => "; write it as [a, b]",
            _ => "",
        };
        format!("expected {expected}, found {}{advice}", describe(found))
    }
}

fn boolean(text: &str) -> Result<Value, String> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
        _ => Err(format!("expected true or false, found {text:?}")),
    }
}

fn taint_from_flag(text: &str) -> Result<Value, String> {
    let (pair, effect) = text.split_once(':').ok_or_else(|| format!("expected KEY=VALUE:EFFECT, found {text:?}"))?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(json!({"key": key, "value": value, "effect": effect}))
}

fn taint(written: &Value) -> Result<Value, (String, String)> {
    let fields = written.as_object().ok_or_else(|| (String::new(), Kind::Switches.mismatch(written)))?;
    let mut taint = Map::new();
    for (name, value) in fields.iter().filter(|(_, value)| !Kind::Text.is_zero(value)) {
        let checked = match name.as_str() {
            "key" | "value" => Kind::Text.read_scalar(value),
            "effect" => Kind::Choice(&["NoSchedule", "PreferNoSchedule", "NoExecute"]).read_scalar(value),
            "timeAdded" => Err("must not be set".into()),
            _ => Err("unknown field; a taint has a key, a value and an effect".into()),
        };
        taint.insert(name.clone(), checked.map_err(|cause| (format!(".{name}"), cause))?);
    }
    match ["key", "effect"].into_iter().find(|name| !taint.contains_key(*name)) {
        Some(missing) => Err((String::new(), format!("a taint needs its {missing}"))),
        None => Ok(taint.into()),
    }
}

/// A field that is left out is 0.
fn stage(written: &Value) -> Result<Value, (String, String)> {
    let fields = written.as_object().ok_or_else(|| (String::new(), Kind::Switches.mismatch(written)))?;
    let mut stage = json!({"priority": 0, "shutdownGracePeriodSeconds": 0});
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let checked = match name.as_str() {
            "priority" => Kind::Integer(i32::MIN.into(), i32::MAX.into()).read_scalar(value),
            "shutdownGracePeriodSeconds" => Kind::Integer(0, i32::MAX.into()).read_scalar(value),
            _ => Err("unknown field; an entry has a priority and its shutdownGracePeriodSeconds".into()),
        };
        stage[name] = checked.map_err(|cause| (format!(".{name}"), cause))?;
    }
    Ok(stage)
}
