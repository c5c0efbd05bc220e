//! A kind's [`Rules`] as a constant: it names only what differs from [`Declared::PLAIN`].

use minke_model::formats::{self, Format};
use minke_model::{At, Column, Findings, Json, Rules, Write, time};
use serde_json::Value;

use crate::{amounts, edits, pods};

/// A field with no comment is the method of [`Rules`] with the same name.
pub(crate) struct Declared {
    pub default: fn(&mut Value),
    /// Feature gates that are off, each with the dotted path of a field that needs it. A `*` is every item of a list,
    /// and `a?b` is all of `a` if that has a `b`.
    pub gated: &'static [(&'static str, &'static str)],
    /// The dotted path of its pod template, which has gated fields of its own. Empty for a pod.
    pub template: Option<&'static str>,
    pub prepare: fn(&mut Value, Write),
    pub validate: fn(&At, Write),
    pub name_format: Format,
    /// The fields whose change makes a new generation, as dotted paths. With none, it has no generation.
    pub generation: &'static [&'static str],
    pub is_created_with_status: bool,
    pub is_created_by_update: bool,
    pub needs_version_to_update: bool,
    pub returns_deleted: bool,
    pub grace: fn(&Value, Option<i64>) -> Option<i64>,
    pub selected: fn(&Value, &str) -> Option<String>,
    pub to_served: fn(&mut Value),
    pub to_stored: fn(&mut Value),
    pub columns: &'static [Shown],
}

impl Declared {
    pub(crate) const PLAIN: Self = Self {
        default: |_| {},
        gated: &[],
        template: None,
        prepare: |_, _| {},
        validate: |_, _| {},
        name_format: formats::dns_subdomain,
        generation: &[],
        is_created_with_status: false,
        is_created_by_update: false,
        needs_version_to_update: false,
        returns_deleted: false,
        grace: |_, _| None,
        selected: |_, _| None,
        to_served: |_| {},
        to_stored: |_| {},
        columns: &[NAME, AGE],
    };
}

/// A column, with the way to make its cell.
pub(crate) struct Shown {
    name: &'static str,
    kind: &'static str,
    is_wide: bool,
    cell: fn(&Value) -> Value,
}

pub(crate) const NAME: Shown = column("Name", |object| object.name().into());
pub(crate) const AGE: Shown = column("Age", |object| time::age(&object["metadata"]["creationTimestamp"]).into());
pub(crate) const CREATED_AT: Shown =
    column("Created At", |object| object["metadata"]["creationTimestamp"].clone()).of_type("date");

/// A column of strings.
pub(crate) const fn column(name: &'static str, cell: fn(&Value) -> Value) -> Shown {
    Shown { name, kind: "string", is_wide: false, cell }
}

impl Shown {
    pub(crate) const fn of_type(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    pub(crate) const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }
}

impl Rules for &'static Declared {
    fn default(&self, object: &mut Value) {
        (self.default)(object);
    }

    fn drop_gated(&self, object: &mut Value, findings: &Findings) {
        let warn = |path: &str, gate: &str| {
            findings.warn(format_args!("{path}: dropped, since the feature gate {gate} is off"))
        };
        for (gate, path) in self.gated {
            let (path, sign) = path.split_once('?').map_or((*path, None), |(path, sign)| (path, Some(sign)));
            let (parents, field) = path.rsplit_once('.').unwrap_or(("", path));
            edits::visit(object, parents, &mut |parent| {
                if sign.is_none_or(|sign| !parent[field][sign].is_null()) && !parent.remove(field).is_null() {
                    warn(path, gate);
                }
            });
        }
        if let Some(path) = self.template {
            edits::visit(object, path, &mut |template| {
                for gated in pods::template::drop_gated(template) {
                    warn(format!("{path}.spec.{}", gated.path).trim_start_matches('.'), gated.gate);
                }
            });
        }
    }

    fn prepare(&self, object: &mut Value, write: Write) {
        (self.prepare)(object, write);
    }

    fn validate(&self, object: &At, write: Write) {
        (self.validate)(object, write);
    }

    fn name_format(&self) -> Format {
        self.name_format
    }

    fn has_generation(&self) -> bool {
        !self.generation.is_empty()
    }

    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        self.generation.iter().any(|path| !amounts::is_same(edits::below(object, path), edits::below(old, path)))
    }

    fn is_created_with_status(&self) -> bool {
        self.is_created_with_status
    }

    fn is_created_by_update(&self) -> bool {
        self.is_created_by_update
    }

    fn needs_version_to_update(&self) -> bool {
        self.needs_version_to_update
    }

    fn returns_deleted(&self) -> bool {
        self.returns_deleted
    }

    fn grace(&self, object: &Value, asked: Option<i64>) -> Option<i64> {
        (self.grace)(object, asked)
    }

    fn selected(&self, object: &Value, field: &str) -> Option<String> {
        (self.selected)(object, field)
    }

    fn to_served(&self, object: &mut Value) {
        (self.to_served)(object);
    }

    fn to_stored(&self, object: &mut Value) {
        (self.to_stored)(object);
    }

    fn columns(&self) -> Vec<Column> {
        let describe = |shown: &Shown| Column { priority: shown.is_wide.into(), ..Column::new(shown.name, shown.kind) };
        self.columns.iter().map(describe).collect()
    }

    fn cells(&self, object: &Value) -> Vec<Value> {
        self.columns.iter().map(|shown| (shown.cell)(object)).collect()
    }
}
