//! Takes each object through the field check, defaults and validation, and gathers the results.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use minke_model::{At, generated_name};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::admit::admit;
use super::document::parse_file;
use super::kinds::{self, Kind, Treatment};
use super::{Manifest, Manifests, Origin, Problem, Problems, exported, workload};
use crate::field_path::{FieldError, collect};
use crate::fields::{self, Struct, describe};
use crate::validation::Checks;
use minke_yaml::Node;

#[derive(Default)]
pub(super) struct Reader {
    files: Vec<String>,
    /// They wait for the last file, since a workload's pod must not take a later Pod's name.
    drafts: Vec<Draft>,
    /// By kind, namespace and name.
    defined: BTreeMap<(&'static str, String, String), Origin>,
    manifests: Manifests,
    problems: Problems,
}

/// An object that has been through the field check, and so deserializes.
struct Draft {
    kind: &'static Kind,
    namespace: String,
    name: String,
    value: Value,
    origin: Origin,
    errors: Vec<FieldError>,
}

impl Reader {
    /// Takes a file's bytes, or why there are none.
    pub(super) fn add_file(&mut self, name: &str, bytes: Result<&[u8], &str>) {
        self.files.push(name.into());
        let file = name.into();
        parse_file(name, bytes, &mut self.problems).into_iter().for_each(|document| self.add_object(&file, document));
    }

    pub(super) fn finish(mut self) -> Result<Manifests, Problems> {
        let drafts = std::mem::take(&mut self.drafts);
        let pods = drafts.iter().filter(|draft| draft.kind.fields == Struct::Pod);
        let mut pod_names = pods.map(|pod| (pod.namespace.clone(), pod.name.clone())).collect();
        for draft in drafts {
            if self.problems.is_full() {
                break;
            }
            match (draft.kind.fields, draft.kind.template) {
                (_, Some(template)) => self.add_workload(draft, template, &mut pod_names),
                (Struct::ConfigMap, _) => {
                    let config_map = self.admit(Struct::ConfigMap, draft);
                    self.manifests.config_maps.push(config_map);
                }
                (Struct::Secret, _) => {
                    let secret = self.admit(Struct::Secret, draft);
                    self.manifests.secrets.push(secret);
                }
                _ => self.add_pod(draft),
            }
        }
        if self.problems.is_empty() && self.manifests.pods.is_empty() {
            let cause = "no pod to run: the input has no Pod, and no Deployment, Job or other workload".into();
            self.problems.push(Problem { file: self.files.join(", "), cause, ..Problem::default() });
        }
        self.problems.sort(&self.files);
        if self.problems.is_empty() { Ok(self.manifests) } else { Err(self.problems) }
    }

    fn add_object(&mut self, file: &Arc<str>, mut node: Node) {
        if self.problems.is_full() {
            return;
        }
        let (mut treatment, mut notes, mut items) = (None, Vec::new(), Vec::new());
        let errors = collect(|at| {
            treatment = kinds::classify(&node.value, at);
            match &treatment {
                Some(Treatment::Read(kind)) => notes = check_fields(&mut node, kind, at),
                Some(Treatment::List(item_kind)) => items = take_items(&mut node, item_kind, at),
                Some(Treatment::Skip(kind)) => {
                    let name = node.value["metadata"]["name"].as_str().map(|name| format!(" {name:?}"));
                    let reason = "only pods, workloads, ConfigMaps and Secrets are used";
                    notes.push(format!("skipped {kind}{}: {reason}", name.unwrap_or_default()));
                }
                None => {}
            }
        });
        let origin = Origin::new(file.clone(), node.places);
        self.note(&origin, notes);
        for error in &errors {
            self.problems.push(origin.problem(&error.path, &error.cause));
        }
        if let Some(Treatment::Read(kind)) = treatment {
            let (namespace, name) = identify(&mut node.value);
            self.add_draft(Draft { kind, namespace, name, value: node.value, origin, errors });
        }
        items.into_iter().for_each(|item| self.add_object(file, item));
    }

    fn add_draft(&mut self, draft: Draft) {
        let Draft { kind, namespace, name, origin, .. } = &draft;
        let earlier = self.defined.insert((kind.name, namespace.clone(), name.clone()), origin.clone());
        if let Some(earlier) = earlier.filter(|_| !name.is_empty()) {
            let (kind, file, line) = (kind.name, earlier.file(), earlier.position().line);
            let cause = format!("duplicate name: {kind} {name:?} is already defined at {file}:{line}");
            self.problems.push(origin.problem("metadata.name", cause));
        }
        self.drafts.push(draft);
    }

    fn add_workload(&mut self, mut draft: Draft, template: &'static str, pod_names: &mut BTreeSet<(String, String)>) {
        let (mut pod, mut notes) = (None, Vec::new());
        let errors = collect(|at| pod = workload::make_pod(draft.kind, template, &draft.value, &mut notes, at));
        self.report(&draft, &errors);
        draft.errors.extend(errors);
        let Some(mut pod) = pod else { return };

        let plain = workload::pod_name(draft.kind, &draft.value, &draft.name);
        let mut name = plain.clone();
        while !plain.is_empty() && !pod_names.insert((draft.namespace.clone(), name.clone())) {
            name = generated_name(&format!("{plain}-"));
        }
        let (kind, workload) = (draft.kind.name, &draft.name);
        notes.insert(0, format!("{kind} {workload:?}: running one pod of its template, {name:?}, with no controller"));
        self.note(&draft.origin, notes);

        pod["metadata"]["name"] = name.into();
        pod["metadata"]["namespace"] = draft.namespace.as_str().into();
        self.add_pod(Draft { value: pod, origin: draft.origin.of_template(template), ..draft });
    }

    fn add_pod(&mut self, draft: Draft) {
        let pod = self.admit(Struct::Pod, draft);
        self.manifests.pods.push(pod);
    }

    fn admit<T: DeserializeOwned + Default>(&mut self, kind: Struct, mut draft: Draft) -> Manifest<T> {
        let (object, errors) = admit(kind, draft.value.take());
        self.report(&draft, &errors);
        Manifest { object, origin: draft.origin }
    }

    /// Reports those errors that the draft's earlier ones do not explain.
    fn report(&mut self, draft: &Draft, errors: &[FieldError]) {
        for error in errors {
            let path = draft.origin.written_path(&error.path);
            if !draft.errors.iter().any(|earlier| earlier.explains(&path)) {
                self.problems.push(draft.origin.problem(&error.path, &error.cause));
            }
        }
    }

    fn note(&mut self, origin: &Origin, notes: Vec<String>) {
        self.manifests.notes.extend(notes.iter().map(|note| origin.problem("", note)));
    }
}

/// Returns notes on what was left out.
fn check_fields(node: &mut Node, kind: &Kind, at: &At) -> Vec<String> {
    let notes = if kind.fields == Struct::Pod { exported::strip_pod(node) } else { Vec::new() };
    check_object(&mut node.value, kind, at);
    notes
}

pub(super) fn check_object(object: &mut Value, kind: &Kind, at: &At) {
    exported::strip_object(object);
    if let Value::Object(object) = object {
        // They have been judged already, and the typed objects refuse any but their own.
        object.retain(|name, _| name != "apiVersion" && name != "kind");
        fields::check(object, kind.fields, at);
    }
}

pub(super) fn take_items(list: &mut Node, item_kind: &str, at: &At) -> Vec<Node> {
    let names = list.value.as_object().into_iter().flat_map(|list| list.keys());
    for name in names.filter(|name| !["apiVersion", "kind", "metadata", "items"].contains(&name.as_str())) {
        at.field(name).wrong("unknown field; a list has its objects in items");
    }
    let mut items = match list.value["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        other => {
            at.field("items").wrong(format_args!("expected a list, found {}", describe(&other)));
            Vec::new()
        }
    };
    // An API server leaves these out of the items of a PodList and the like.
    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !item_kind.is_empty()) {
        item.entry("kind").or_insert_with(|| item_kind.into());
        item.entry("apiVersion").or_insert_with(|| list.value["apiVersion"].clone());
    }
    items.into_iter().zip(list.places.take_items("items")).map(|(value, places)| Node { value, places }).collect()
}

/// Gives a checked object a namespace and, from `generateName`, a name. Returns both.
pub(super) fn identify(object: &mut Value) -> (String, String) {
    let metadata = &mut object["metadata"];
    let given = |field: &str| metadata[field].as_str().filter(|text| !text.is_empty());
    let namespace = given("namespace").unwrap_or("default").to_owned();
    let name = given("name").map(String::from).or_else(|| given("generateName").map(generated_name));
    let name = name.unwrap_or_default();
    metadata["namespace"] = namespace.as_str().into();
    metadata["name"] = name.as_str().into();
    (namespace, name)
}
