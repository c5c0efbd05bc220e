//! Reads a file that holds one object of any shape, such as a configuration file.

use serde_json::Value;

use super::{Manifest, Origin, Problem, Problems};
use crate::syntax;

/// The one YAML or JSON document in `bytes`, or `None` if they hold only comments. Messages call the file `name`.
pub fn parse_document(name: &str, bytes: &[u8]) -> Result<Option<Manifest<Value>>, Problems> {
    let parsed = syntax::parse(bytes);
    let problem = |position, field, cause| Problem { file: name.into(), position: Some(position), field, cause };
    let mut documents = parsed.documents.into_iter();
    let first = documents.next();
    let second = documents.next().map(|second| {
        problem(second.places.position, String::new(), "a second object starts here; this file takes one".into())
    });
    let errors = parsed.errors.into_iter().map(|error| problem(error.position, error.path, error.cause));
    let problems: Problems = errors.chain(second).collect();
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(first.map(|node| Manifest { object: node.value, origin: Origin::new(name.into(), node.places) }))
}
