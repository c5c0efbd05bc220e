//! Label selectors, from their text form and from their form in objects.

use std::fmt::{self, Display};
use std::iter::Peekable;
use std::str::FromStr;

use serde_json::Value;

use crate::{Json, formats};

/// With no requirement, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Test {
    Equals(String),
    Differs(String),
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// From `matchLabels` and `matchExpressions`, or from a node selector's term. Null matches everything here, so a
    /// caller for whom it means nothing must ask first. An expression that makes no sense matches nothing.
    pub fn of(selector: &Value) -> Self {
        let Self(mut all) = Self::of_labels(&selector["matchLabels"]);
        all.extend(Self::of_expressions(&selector["matchExpressions"]).0);
        Self(all)
    }

    pub(crate) fn of_expressions(expressions: &Value) -> Self {
        Self(expressions.items().iter().map(Requirement::of).collect())
    }

    /// From a map of labels that must all be there.
    pub fn of_labels(labels: &Value) -> Self {
        let equals = |(key, value): (&str, &Value)| Requirement::new(key, Test::Equals(value.text().into()));
        Self(labels.entries().map(equals).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `labels` is a map, as in `metadata.labels`.
    pub fn matches(&self, labels: &Value) -> bool {
        self.matches_with(|key| labels[key].as_str())
    }

    pub fn matches_with<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.test.passes(label(&requirement.key)))
    }
}

impl Requirement {
    fn new(key: &str, test: Test) -> Self {
        Self { key: key.into(), test }
    }

    fn of(expression: &Value) -> Self {
        let values = || expression["values"].texts().map(String::from).collect();
        let test = match (expression["operator"].text(), expression["values"][0].text().parse()) {
            ("In", _) => Test::In(values()),
            ("NotIn", _) => Test::NotIn(values()),
            ("Exists", _) => Test::Exists,
            ("DoesNotExist", _) => Test::Absent,
            ("Gt", Ok(bound)) => Test::Above(bound),
            ("Lt", Ok(bound)) => Test::Below(bound),
            _ => Test::In(Vec::new()),
        };
        Self::new(expression["key"].text(), test)
    }

    fn parse<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Self, String> {
        let is_negated = tokens.next_if_eq(&"!").is_some();
        let key = tokens.next_if(|token| is_word(token)).ok_or_else(|| unexpected(tokens.peek(), "a label's key"))?;
        formats::qualified_name(key).map_err(|requirement| format!("the key {key:?} {requirement}"))?;
        if is_negated {
            return Ok(Self::new(key, Test::Absent));
        }
        let bound = |text: String| text.parse().map_err(|_| format!("{text:?} must be an integer, after < or >"));
        let test = match tokens.next_if(|token| *token != ",") {
            None => Test::Exists,
            Some("=" | "==") => Test::Equals(value(tokens)?),
            Some("!=") => Test::Differs(value(tokens)?),
            Some(">") => Test::Above(bound(value(tokens)?)?),
            Some("<") => Test::Below(bound(value(tokens)?)?),
            Some("in") => Test::In(values(tokens)?),
            Some("notin") => Test::NotIn(values(tokens)?),
            Some(other) => return Err(unexpected(Some(&other), "one of in, notin, =, ==, !=, > and <")),
        };
        Ok(Self::new(key, test))
    }
}

impl Test {
    fn passes(&self, label: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == label);
        let number = || label.and_then(|label| label.parse::<i64>().ok());
        match self {
            Self::Equals(value) => label == Some(value),
            Self::Differs(value) => label != Some(value),
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists => label.is_some(),
            Self::Absent => label.is_none(),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut tokens, mut all) = (tokens(text).peekable(), Vec::new());
        let failure = |cause| format!("unable to parse requirement: {cause}");
        while tokens.peek().is_some() {
            if !all.is_empty() && tokens.next_if_eq(&",").is_none() {
                return Err(failure(unexpected(tokens.peek(), "','")));
            }
            all.push(Requirement::parse(&mut tokens).map_err(failure)?);
        }
        Ok(Self(all))
    }
}

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.find(|c: char| c.is_ascii_whitespace() || SYMBOLS.contains(&c)) {
            _ if rest.starts_with("==") || rest.starts_with("!=") => 2,
            Some(end) => end.max(1),
            None => rest.len(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token).filter(|token| !token.is_empty())
    })
}

fn is_word(token: &str) -> bool {
    !token.starts_with(SYMBOLS)
}

fn unexpected(found: Option<&&str>, wanted: &str) -> String {
    format!("found '{}', expected: {wanted}", found.copied().unwrap_or_default())
}

/// It may be empty.
fn value<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<String, String> {
    let Some(value) = tokens.next_if(|token| is_word(token)) else { return Ok(String::new()) };
    formats::label_value(value).map_err(|requirement| format!("the value {value:?} {requirement}"))?;
    Ok(value.into())
}

fn values<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Vec<String>, String> {
    tokens.next_if_eq(&"(").ok_or_else(|| unexpected(tokens.peek(), "'('"))?;
    let mut all = vec![value(tokens)?];
    while tokens.next_if_eq(&",").is_some() {
        all.push(value(tokens)?);
    }
    tokens.next_if_eq(&")").ok_or_else(|| unexpected(tokens.peek(), "',' or ')'"))?;
    Ok(all)
}

/// The text form, in order of key.
impl Display for LabelSelector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|requirement| &requirement.key);
        let set = |values: &[String]| {
            let mut values = values.to_vec();
            values.sort();
            values.join(",")
        };
        for (index, Requirement { key, test }) in all.into_iter().enumerate() {
            out.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::Equals(value) => write!(out, "{key}={value}"),
                Test::Differs(value) => write!(out, "{key}!={value}"),
                Test::In(values) => write!(out, "{key} in ({})", set(values)),
                Test::NotIn(values) => write!(out, "{key} notin ({})", set(values)),
                Test::Exists => write!(out, "{key}"),
                Test::Absent => write!(out, "!{key}"),
                Test::Above(bound) => write!(out, "{key}>{bound}"),
                Test::Below(bound) => write!(out, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}
