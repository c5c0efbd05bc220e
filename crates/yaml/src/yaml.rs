//! Feeds YAML to the tree builder.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};
use serde_json::{Map, Value};

use super::scalar::Meaning;
use super::tree::{Builder, too_deep};
use super::{Position, SyntaxError, scalar};

pub(crate) fn build(text: &str, meaning: Meaning, builder: &mut Builder) -> Result<(), SyntaxError> {
    for event in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (event, span) = event.map_err(|error| explain(&error, text, builder))?;
        let position = position_of(&span.start);
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let value = resolve(value, style, tag.as_deref(), meaning).map_err(|cause| {
                    builder.error(span.tag_start().as_ref().map_or(position, position_of), cause.into())
                })?;
                builder.scalar(value, position, anchor_id)?;
            }
            Event::SequenceStart { anchor_id, .. } => builder.open(Value::Array(Vec::new()), position, anchor_id)?,
            Event::MappingStart { anchor_id, .. } => builder.open(Value::Object(Map::new()), position, anchor_id)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.close()?,
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, position)?,
            _ => {}
        }
    }
    Ok(())
}

fn position_of(marker: &Marker) -> Position {
    Position::new(marker.line(), marker.col() + 1)
}

fn resolve(text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>, meaning: Meaning) -> Result<Value, &'static str> {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()).as_deref() {
        None if matches!(style, ScalarStyle::Plain { .. }) => Ok(meaning(&text)),
        None | Some("str" | "timestamp" | "merge") => Ok(text.into()),
        Some("null" | "bool" | "int" | "float") => Ok(scalar::resolve(&text)),
        Some("binary") => {
            let bytes = STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            Ok(bytes
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .ok_or("!!binary must hold UTF-8 in base64")?
                .into())
        }
        Some(_) => Err("unknown YAML tag; put text that starts with `!` in quotes"),
    }
}

/// Says what to do about the common mistakes. The text itself is never quoted: it might be a secret.
fn explain(error: &ScanError, text: &str, builder: &Builder) -> SyntaxError {
    let position = position_of(error.marker());
    // The parser has many names for a stray tab, and for one of them it points at the value before the tab.
    let last_line = if matches!(error.kind(), ErrorKind::TabInPlainScalar) { u32::MAX } else { position.line };
    if let Some(tab) = tab_in_indentation(text, position.line..=last_line) {
        return SyntaxError::new(tab, "a tab cannot indent YAML; use spaces");
    }
    let advice = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return SyntaxError::new(position, too_deep()),
        ErrorKind::UnexpectedCharacter { .. } => {
            return builder.error(position, "an unquoted value cannot start with this character".into());
        }
        ErrorKind::UnknownAnchor => "; define the anchor first, or put text that starts with `*` in quotes",
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "; check the indentation, and put text that has \": \" in quotes"
        }
        ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::BlockSequenceEntryNotAllowed
        | ErrorKind::SimpleKeyExpected => "; check the indentation, and that each key ends in \": \"",
        _ => "",
    };
    builder.error(position, format!("invalid YAML: {}{advice}", error.kind()))
}

/// The first tab in the indentation of one of these lines.
fn tab_in_indentation(text: &str, lines: RangeInclusive<u32>) -> Option<Position> {
    (1..).zip(text.lines()).filter(|(line, _)| lines.contains(line)).find_map(|(line, content)| {
        let spaces = content.bytes().take_while(|byte| *byte == b' ').count();
        content[spaces..].starts_with('\t').then(|| Position::new(line as usize, spaces + 1))
    })
}
