//! Builds documents from a parser's events: resolves aliases and merge keys, and enforces the limits on size.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Node, Parsed, Places, Position, SyntaxError};

/// The deepest nesting. Pods reach about 15, and the schemas in custom resource definitions about 40.
pub(crate) const MAX_DEPTH: usize = 100;
/// The most keys and values written in one file.
const MAX_VALUES: usize = 1_000_000;
/// The most that anchors, aliases and merges may copy in one file, counting each value as its text plus `VALUE_BYTES`.
const MAX_COPIED_MIB: usize = 8;
const VALUE_BYTES: usize = 32;
const MAX_KEY_BYTES: usize = 1024;
const MAX_DUPLICATE_KEYS: usize = 100;

type Outcome = Result<(), SyntaxError>;

/// A node, and what a copy of it would cost.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or mapping that has not ended yet.
struct Open {
    content: Measured,
    anchor: usize,
    /// In a mapping, the key whose value comes next.
    key: Option<(String, Position)>,
    /// The values of `<<` keys.
    merges: Vec<Node>,
}

/// Anchors are numbered by the parser; 0 is none.
#[derive(Default)]
pub(crate) struct Builder {
    open: Vec<Open>,
    anchors: BTreeMap<usize, Measured>,
    values: usize,
    copied: usize,
    parsed: Parsed,
}

impl Builder {
    pub(crate) fn scalar(&mut self, value: Value, position: Position, anchor: usize) -> Outcome {
        let scalar = self.begin(value, position)?;
        self.end(scalar, anchor)
    }

    /// Starts a list or a mapping, given an empty one.
    pub(crate) fn open(&mut self, empty: Value, position: Position, anchor: usize) -> Outcome {
        let content = Measured { depth: 1, ..self.begin(empty, position)? };
        self.check_depth(&content)?;
        self.open.push(Open { content, anchor, key: None, merges: Vec::new() });
        Ok(())
    }

    pub(crate) fn close(&mut self) -> Outcome {
        let Some(Open { mut content, anchor, merges, .. }) = self.open.pop() else { return Ok(()) };
        for source in merges {
            let position = source.places.position;
            self.count_copy(source.places.children.len() * VALUE_BYTES, position)?;
            merge(&mut content.node, source)
                .ok_or_else(|| self.error(position, "`<<` takes a mapping or a list of mappings".into()))?;
        }
        self.end(content, anchor)
    }

    pub(crate) fn alias(&mut self, anchor: usize, position: Position) -> Outcome {
        let mut copy = (self.anchors.get(&anchor).cloned())
            .ok_or_else(|| self.error(position, "an alias cannot stand inside its own anchor".into()))?;
        copy.node.places.position = position;
        self.check_depth(&copy)?;
        self.count_copy(copy.bytes, position)?;
        self.end(copy, 0)
    }

    pub(crate) fn finish(self) -> Parsed {
        self.parsed
    }

    /// An error in the field being read.
    pub(crate) fn error(&self, position: Position, cause: String) -> SyntaxError {
        let steps = self.open.iter().map(|open| match (&open.content.node.value, &open.key) {
            (Value::Array(items), _) => format!("[{}]", items.len()),
            (_, Some((key, _))) => format!(".{key}"),
            (_, None) => String::new(),
        });
        SyntaxError { position, path: steps.collect::<String>().trim_start_matches('.').into(), cause }
    }

    fn begin(&mut self, value: Value, position: Position) -> Result<Measured, SyntaxError> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(SyntaxError::new(
                position,
                format!("too large: over the limit of {MAX_VALUES} keys and values"),
            ));
        }
        let bytes = VALUE_BYTES + value.as_str().map_or(0, str::len);
        Ok(Measured { node: Node { value, places: Places { position, children: Vec::new() } }, bytes, depth: 0 })
    }

    /// Gives a finished node to its parent.
    fn end(&mut self, child: Measured, anchor: usize) -> Outcome {
        if anchor != 0 {
            self.count_copy(child.bytes, child.node.places.position)?;
            self.anchors.insert(anchor, child.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            self.parsed.documents.extend(Some(child.node).filter(|node| !node.value.is_null()));
            self.anchors.clear();
            return Ok(());
        };
        parent.content.bytes += child.bytes;
        parent.content.depth = parent.content.depth.max(child.depth + 1);
        let (Node { value, places }, child) = (&mut parent.content.node, child.node);
        match (value, parent.key.take()) {
            (Value::Array(items), _) => {
                places.children.push((items.len().to_string(), child.places));
                items.push(child.value);
            }
            (_, Some((key, _))) if key == "<<" => parent.merges.push(child),
            (Value::Object(entries), Some((key, position))) if !entries.contains_key(&key) => {
                places.children.push((key.clone(), Places { position, ..child.places }));
                entries.insert(key, child.value);
            }
            (_, Some(key)) => self.report_duplicate(key),
            (_, None) => match key_text(child.value) {
                Ok(key) => parent.key = Some((key, child.places.position)),
                Err(cause) => return Err(self.error(child.places.position, cause)),
            },
        }
        Ok(())
    }

    fn report_duplicate(&mut self, (key, position): (String, Position)) {
        let Some(parent) = self.open.last().filter(|_| self.parsed.errors.len() < MAX_DUPLICATE_KEYS) else { return };
        let first = parent.content.node.places.locate(&format!("[{key}]")).line;
        let mut error = self.error(position, format!("key {key:?} already set in map, on line {first}"));
        error.path = if error.path.is_empty() { key } else { format!("{}.{key}", error.path) };
        self.parsed.errors.push(error);
    }

    fn check_depth(&self, content: &Measured) -> Outcome {
        if self.open.len() + content.depth > MAX_DEPTH {
            return Err(SyntaxError::new(content.node.places.position, too_deep()));
        }
        Ok(())
    }

    fn count_copy(&mut self, bytes: usize, position: Position) -> Outcome {
        self.copied += bytes;
        if self.copied > MAX_COPIED_MIB << 20 {
            let cause = format!("too large: anchors and aliases expand to more than the limit of {MAX_COPIED_MIB} MiB");
            return Err(self.error(position, cause));
        }
        Ok(())
    }
}

pub(crate) fn too_deep() -> String {
    format!("nested too deeply: over the limit of {MAX_DEPTH} levels")
}

fn key_text(key: Value) -> Result<String, String> {
    match key {
        Value::String(text) if text.len() > MAX_KEY_BYTES => {
            Err(format!("a key is over the limit of {MAX_KEY_BYTES} bytes"))
        }
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Object(_) => Err("a mapping cannot be a key; if this is a {{ template }}, render it first".into()),
        Value::Null | Value::Array(_) => Err("a key must be a string; put it in quotes".into()),
    }
}

/// Adds the entries that `target` lacks, so its own keys win, then those of earlier sources.
fn merge(target: &mut Node, mut source: Node) -> Option<()> {
    match source.value {
        Value::Array(items) => (items.into_iter().zip(source.places.take_items("")))
            .try_for_each(|(value, places)| merge(target, Node { value, places })),
        Value::Object(mut entries) => {
            let own = target.value.as_object_mut()?;
            for (key, places) in source.places.children {
                if !own.contains_key(&key) {
                    own.insert(key.clone(), entries.remove(&key)?);
                    target.places.children.push((key, places));
                }
            }
            Some(())
        }
        _ => None,
    }
}
