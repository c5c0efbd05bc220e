//! Reads objects of any kind, for an API server to judge.

use std::path::PathBuf;
use std::sync::Arc;

use minke_model::Json;
use serde_json::Value;

use super::document::parse_file;
use super::reader::take_items;
use super::{Manifest, Origin, Problems, exported, input};
use crate::field_path::collect;
use crate::validation::Checks;
use minke_yaml::Node;

/// Takes the same paths as [`read`](super::read). Each object has an `apiVersion`, a `kind` and a name.
pub fn read_objects(paths: &[PathBuf]) -> Result<Vec<Manifest<Value>>, Problems> {
    let mut found = Found::default();
    input::for_each(paths, |name, bytes| found.add_file(name, bytes));
    if found.problems.is_empty() { Ok(found.objects) } else { Err(found.problems) }
}

#[derive(Default)]
struct Found {
    objects: Vec<Manifest<Value>>,
    problems: Problems,
}

impl Found {
    fn add_file(&mut self, name: &str, bytes: Result<Vec<u8>, String>) {
        let (file, bytes) = (name.into(), bytes.as_deref().map_err(String::as_str));
        parse_file(name, bytes, &mut self.problems).into_iter().for_each(|document| self.add_object(&file, document));
    }

    fn add_object(&mut self, file: &Arc<str>, mut node: Node) {
        let kind = node.value["kind"].text().to_owned();
        let mut items = None;
        let errors = collect(|at| match kind.strip_suffix("List").filter(|_| node.value.get("items").is_some()) {
            Some(item_kind) => items = Some(take_items(&mut node, item_kind, at)),
            None if !node.value.is_object() => at.wrong("expected an object, with an apiVersion and a kind"),
            None => {
                let (api_version, name) = (node.value["apiVersion"].text(), node.value.name());
                for (field, _) in [("apiVersion", api_version), ("kind", &kind)].iter().filter(|it| it.1.is_empty()) {
                    at.field(field).wrong("a string is required");
                }
                if name.is_empty() {
                    at.field("metadata").field("name").wrong("a name is required, since it is applied at each start");
                }
            }
        });
        exported::strip_if_exported(&mut node.value);
        let origin = Origin::new(file.clone(), node.places);
        errors.iter().for_each(|error| self.problems.push(origin.problem(&error.path, &error.cause)));
        match items {
            Some(items) => items.into_iter().for_each(|item| self.add_object(file, item)),
            None => self.objects.push(Manifest { object: node.value, origin }),
        }
    }
}

#[test]
fn lists_are_opened_and_what_cannot_be_applied_is_placed() {
    let text = "kind: List\nitems:\n- {apiVersion: a/v1, kind: AllowList, metadata: {name: a}}\n\
        ---\nkind: Job\nmetadata: {generateName: b-}\n---\n[]\n";
    let mut found = Found::default();
    found.add_file("f", Ok(text.into()));
    assert_eq!((found.objects[0].object.name(), found.objects[0].origin.position().line), ("a", 3));
    let places = found.problems.iter().map(|problem| (problem.position.map(|it| it.line), problem.field.as_str()));
    assert_eq!(Vec::from_iter(places), [(Some(5), "apiVersion"), (Some(6), "metadata.name"), (Some(8), "")]);
}
