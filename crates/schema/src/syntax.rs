//! Turns the bytes of a file into JSON values that remember where they were written.

mod encoding;
mod json;
mod places;
mod scalar;
mod tree;
mod yaml;

pub(crate) use places::Places;
pub use places::Position;
use serde_json::Value;
use tree::Builder;

/// A value, and the position of everything in it.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(crate) value: Value,
    pub(crate) places: Places,
}

pub(crate) struct SyntaxError {
    pub(crate) position: Position,
    /// The field being read; empty between documents.
    pub(crate) path: String,
    pub(crate) cause: String,
}

/// The documents that could be read, and what is wrong with the text.
#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) documents: Vec<Node>,
    pub(crate) errors: Vec<SyntaxError>,
}

impl SyntaxError {
    fn new(position: Position, cause: impl Into<String>) -> Self {
        Self { position, path: String::new(), cause: cause.into() }
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Parsed {
    let text = match encoding::decode(bytes) {
        Ok(text) => text,
        Err(error) => return Parsed { documents: Vec::new(), errors: vec![error] },
    };
    let mut builder = Builder::default();
    let outcome = match text.trim_start().starts_with('{').then(|| json::validate(&text)) {
        None => yaml::build(&text, &mut builder),
        Some(Ok(())) => json::build(&text, &mut builder),
        // YAML may open with a brace too. If the text is neither, the reading that got further is the one meant.
        Some(Err(as_json)) => yaml::build(&text, &mut builder)
            .map_err(|as_yaml| if as_json.position.line >= as_yaml.position.line { as_json } else { as_yaml }),
    };
    let mut parsed = builder.finish();
    parsed.errors.extend(outcome.err());
    parsed
}
