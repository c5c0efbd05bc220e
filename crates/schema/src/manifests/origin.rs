//! Leads from a field of an object back to the file and line that it came from.

use std::fmt::Display;
use std::sync::Arc;

use super::Problem;
use crate::Position;
use minke_yaml::Places;

/// Where an object was written. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Origin {
    file: Arc<str>,
    places: Arc<Places>,
    /// For a workload's pod, the path of its template.
    template: Option<&'static str>,
}

impl Origin {
    pub(super) fn new(file: Arc<str>, places: Places) -> Self {
        Self { file, places: Arc::new(places), template: None }
    }

    /// The origin of a pod made from this object's template.
    pub(super) fn of_template(&self, template: &'static str) -> Self {
        Self { template: Some(template), ..self.clone() }
    }

    /// The file as it was named; `<stdin>` for standard input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where the object starts.
    pub fn position(&self) -> Position {
        self.places.position
    }

    /// Places `cause` at a field of the object, such as `spec.volumes[1].nfs`, or at the whole object for `""`.
    ///
    /// A field that was not written is placed at the nearest one around it. A workload's pod has its fields in the template.
    pub fn problem(&self, field: &str, cause: impl Display) -> Problem {
        let mut field = self.written_path(field);
        let position = Some(self.places.locate(&field));
        // No valid key has these. They come of `password:value` read as one key, and the value may be a secret.
        if let Some(cut) = field.find([':', '=']) {
            field.replace_range(cut + 1.., "…");
        }
        Problem { file: self.file().into(), position, field, cause: cause.to_string() }
    }

    pub(super) fn written_path(&self, field: &str) -> String {
        match (self.template, field) {
            (None, _) | (_, "" | "metadata.name" | "metadata.generateName" | "metadata.namespace") => field.into(),
            (Some(template), _) => format!("{template}.{field}"),
        }
    }
}
