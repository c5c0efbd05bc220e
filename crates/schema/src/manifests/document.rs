//! Reads the documents in a file, whatever their shape. A configuration file has one.

use serde_json::Value;

use super::{Manifest, Origin, Problem, Problems};
use minke_yaml::Node;

/// Takes a file's bytes, or why there are none. What is wrong with its syntax is added to `problems`.
pub(super) fn parse_file(name: &str, bytes: Result<&[u8], &str>, problems: &mut Problems) -> Vec<Node> {
    let mut report = |position, field, cause| problems.push(Problem { file: name.into(), position, field, cause });
    match bytes.map(minke_yaml::parse) {
        Ok(parsed) => {
            parsed.errors.into_iter().for_each(|error| report(Some(error.position), error.path, error.cause));
            parsed.documents
        }
        Err(cause) => {
            report(None, String::new(), cause.into());
            Vec::new()
        }
    }
}

/// The one YAML or JSON document in `bytes`, or `None` if they hold only comments. Messages call the file `name`.
pub fn parse_document(name: &str, bytes: &[u8]) -> Result<Option<Manifest<Value>>, Problems> {
    let mut problems = Problems::default();
    let mut documents = parse_file(name, Ok(bytes), &mut problems).into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        let cause = "a second object starts here; this file takes one".into();
        problems.push(Problem {
            file: name.into(),
            position: Some(second.places.position),
            cause,
            ..Problem::default()
        });
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(first.map(|node| Manifest { object: node.value, origin: Origin::new(name.into(), node.places) }))
}
