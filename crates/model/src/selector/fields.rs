//! Field selectors, such as `spec.nodeName=a,status.phase!=Failed`.

use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    field: String,
    is_equal: bool,
    value: String,
}

impl FieldSelector {
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.field.as_str())
    }

    /// The one value that a field must have, if the selector says so.
    pub fn exactly(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|term| term.is_equal && term.field == field).map(|term| term.value.as_str())
    }

    pub fn matches<T: AsRef<str>>(&self, mut value_of: impl FnMut(&str) -> T) -> bool {
        self.0.iter().all(|term| (value_of(&term.field).as_ref() == term.value) == term.is_equal)
    }
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_escaped = false;
        let terms = text.split(|c| {
            let ends_term = c == ',' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends_term
        });
        let parse = |term| Term::parse(term).map_err(|cause| format!("invalid selector: '{text}'; {cause}"));
        terms.filter(|term| !term.is_empty()).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Term {
    fn parse(term: &str) -> Result<Self, String> {
        let (field, rest) = term.split_once('=').ok_or_else(|| format!("can't understand '{term}'"))?;
        let (field, is_equal, escaped) = match field.strip_suffix('!') {
            Some(field) => (field, false, rest),
            None => (field, true, rest.strip_prefix('=').unwrap_or(rest)),
        };
        let (mut value, mut characters) = (String::new(), escaped.chars());
        while let Some(character) = characters.next() {
            value.push(match character {
                '\\' => {
                    characters.next().filter(|next| "\\,=".contains(*next)).ok_or("a \\ must come before \\ , or =")?
                }
                '=' => return Err("an = in a value must have a \\ before it".into()),
                other => other,
            });
        }
        Ok(Self { field: field.into(), is_equal, value })
    }
}
