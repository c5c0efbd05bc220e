//! Feeds JSON to the tree builder. YAML cannot stand in: it has no values in a row, and stricter rules for strings.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::tree::Builder;
use super::{Position, SyntaxError, scalar};

/// Checks the grammar of one or more values in a row.
pub(crate) fn validate(text: &str) -> Result<(), SyntaxError> {
    let error = Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err);
    error.map_or(Ok(()), |error| Err(SyntaxError::new(Position::new(error.line(), error.column()), cause(&error))))
}

/// `text` has passed [`validate`], so finding its tokens is all that is left.
pub(crate) fn build(mut text: &str, builder: &mut Builder) -> Result<(), SyntaxError> {
    let mut position = Position::default();
    while let Some(first) = text.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '{' => builder.open(Value::Object(Map::new()), position, 0)?,
            '[' => builder.open(Value::Array(Vec::new()), position, 0)?,
            '}' | ']' => builder.close()?,
            '"' => {
                let mut strings = Deserializer::from_str(text).into_iter::<String>();
                let string = strings.next().transpose().map_err(|error| builder.error(position, cause(&error)))?;
                builder.scalar(string.into(), position, 0)?;
                length = strings.byte_offset();
            }
            _ if is_bare(first) => {
                length = text.find(|c| !is_bare(c)).unwrap_or(text.len());
                builder.scalar(scalar::resolve(&text[..length]), position, 0)?;
            }
            _ => {}
        }
        let (token, rest) = text.split_at(length);
        (position, text) = (position.after(token), rest);
    }
    Ok(())
}

/// Whether a character can be part of a number, `true`, `false` or `null`.
fn is_bare(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '-' | '.')
}

fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!("invalid JSON: {}", message.split(" at line ").next().unwrap_or_default())
}
