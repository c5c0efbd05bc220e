//! Turns the bytes of a file into JSON values that remember where they were written, and writes them back.
//!
//! | Module | Has |
//! |---|---|
//! | `encoding` | bytes to text |
//! | `yaml`, `json` | text to events |
//! | `scalar` | what a plain YAML scalar means |
//! | `tree` | events to values, within limits of depth and size |
//! | `places` | where each value was written |
//! | `writer` | values to YAML |

mod encoding;
mod json;
mod places;
mod scalar;
mod tree;
mod writer;
mod yaml;

pub use places::{Places, Position, starts_a_step};
use serde_json::Value;
use tree::Builder;
pub use writer::write_yaml;

/// A value, and the position of everything in it.
#[derive(Clone, Default)]
pub struct Node {
    pub value: Value,
    pub places: Places,
}

pub struct SyntaxError {
    pub position: Position,
    /// The field being read; empty between documents.
    pub path: String,
    pub cause: String,
}

/// The documents that could be read, and what is wrong with the text.
#[derive(Default)]
pub struct Parsed {
    pub documents: Vec<Node>,
    pub errors: Vec<SyntaxError>,
}

impl SyntaxError {
    fn new(position: Position, cause: impl Into<String>) -> Self {
        Self { position, path: String::new(), cause: cause.into() }
    }
}

pub fn parse(bytes: &[u8]) -> Parsed {
    read(bytes, scalar::resolve)
}

/// The same, but an unquoted YAML scalar other than null is its text: `0123` is not 83, and `on` is not true.
pub fn parse_as_text(bytes: &[u8]) -> Parsed {
    read(bytes, scalar::text_or_null)
}

fn read(bytes: &[u8], meaning: scalar::Meaning) -> Parsed {
    let text = match encoding::decode(bytes) {
        Ok(text) => text,
        Err(error) => return Parsed { documents: Vec::new(), errors: vec![error] },
    };
    let mut builder = Builder::default();
    let outcome = match opens_as_json(&text).then(|| json::validate(&text)) {
        None => yaml::build(&text, meaning, &mut builder),
        Some(Ok(())) => json::build(&text, &mut builder),
        // YAML would take the comment for part of the next key.
        Some(Err(error)) if text.lines().nth(error.position.line as usize - 1).is_some_and(is_c_comment) => Err(error),
        // YAML may open as JSON does. If the text is neither, only a document separator shows that YAML was meant.
        Some(Err(as_json)) => yaml::build(&text, meaning, &mut builder)
            .map_err(|as_yaml| if text.contains("\n---") { as_yaml } else { as_json }),
    };
    let mut parsed = builder.finish();
    if let Err(error) = outcome {
        // A broken first line reads as a whole document of one string.
        parsed.documents.pop_if(|document| document.value.is_string());
        parsed.errors.push(name_pasted_text(error, &text));
    }
    parsed
}

fn opens_as_json(text: &str) -> bool {
    let inside = text.trim_start().strip_prefix('{');
    is_c_comment(text) || inside.is_some_and(|rest| rest.trim_start().starts_with('"') || is_c_comment(rest))
}

fn is_c_comment(text: &str) -> bool {
    ["//", "/*"].iter().any(|opening| text.trim_start().starts_with(opening))
}

/// Text copied from a web page or a chat brings things with it that a parser can only call unexpected.
fn name_pasted_text(mut error: SyntaxError, text: &str) -> SyntaxError {
    // The parser may notice a line late.
    let line = error.position.line as usize;
    for content in text.lines().take(line).skip(line.saturating_sub(2)) {
        error.cause += match content.trim_start_matches([' ', '\t']) {
            rest if rest.starts_with("```") => "; remove the Markdown fence (```)",
            rest if is_c_comment(rest) => "; JSON has no comments, and YAML's start with #",
            rest if rest.contains('\u{a0}') => "; replace the no-break space (U+00A0) near here with a space",
            _ => continue,
        };
        break;
    }
    error
}
