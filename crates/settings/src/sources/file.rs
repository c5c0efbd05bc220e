//! Reads one `KubeletConfiguration` file.

use std::path::Path;

use minke_schema::{Manifest, Origin, describe, nearest, parse_document};
use serde_json::Value;

use crate::table::{self, Kind, Row};
use crate::values::{Source, Values, problem};

const MAX_MIB: u64 = 1;
const MAX_WARNINGS: usize = 50;
const TYPE: [(&str, &str); 2] = [("apiVersion", "kubelet.config.k8s.io/v1beta1"), ("kind", "KubeletConfiguration")];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Its maps replace the default ones.
    Main,
    /// A JSON merge patch: its maps are merged, and null removes a value.
    DropIn,
}

pub(super) fn read(path: &Path, role: Role, values: &mut Values) {
    let name = path.to_string_lossy();
    let document = match minke_files::read_within(path, MAX_MIB) {
        Ok(bytes) => parse_document(&name, &bytes),
        Err(error) => return values.problems.push(problem(name, format_args!("cannot read it: {error}"))),
    };
    match document {
        Ok(Some(Manifest { object, origin })) => {
            let directory = path.parent().unwrap_or(Path::new(""));
            Reader { origin, directory, role, values }.document(object);
        }
        // A drop-in that has been commented out.
        Ok(None) if role == Role::DropIn => {}
        Ok(None) => values.problems.push(problem(name, "the file is empty; it needs at least apiVersion and kind")),
        Err(problems) => values.problems.extend(problems.iter().cloned()),
    }
}

struct Reader<'a> {
    origin: Origin,
    directory: &'a Path,
    role: Role,
    values: &'a mut Values,
}

impl Reader<'_> {
    fn document(&mut self, document: Value) {
        let Value::Object(mut fields) = document else {
            return self.error("", format!("expected a KubeletConfiguration, found {}", describe(&document)));
        };
        let mut is_ours = true;
        for (field, wanted) in TYPE {
            let cause = match fields.remove(field).unwrap_or_default() {
                found if found == wanted => continue,
                Value::Null => format!("is required; set it to {wanted}"),
                Value::String(found) => format!("must be {wanted}, not {found:?}"),
                found => format!("must be {wanted}, not {}", describe(&found)),
            };
            self.error(field, cause);
            is_ours = false;
        }
        if is_ours {
            fields.iter().for_each(|(name, value)| self.field("", name, value));
        }
    }

    /// `parent` is empty, or a path that ends in a dot.
    fn field(&mut self, parent: &str, name: &str, value: &Value) {
        let path = format!("{parent}{name}");
        let group = format!("{path}.");
        if !children(parent).any(|known| known == name) {
            return self.unknown(parent, name);
        }
        match (table::by_name(&path), value) {
            (Some(row), _) => self.setting(row, value),
            (None, Value::Object(fields)) => fields.iter().for_each(|(name, value)| self.field(&group, name, value)),
            (None, Value::Null) => {
                table::rows().filter(|row| row.name.starts_with(&group)).for_each(|row| self.values.unset(row.name));
            }
            (None, other) => self.error(&path, format!("expected a mapping, found {}", describe(other))),
        }
    }

    fn setting(&mut self, row: &'static Row, written: &Value) {
        let is_plain = !matches!(written, Value::Bool(_) | Value::Array(_) | Value::Object(_));
        if written.is_null() || is_plain && row.kind.is_zero(written) && !row.zero_counts {
            return self.values.unset(row.name);
        }
        let mut value = match row.kind.read(written) {
            Ok(value) => value,
            Err((entry, cause)) => return self.error(&format!("{}{entry}", row.name), cause),
        };
        if let Some(relative) = value.as_str().filter(|path| row.kind == Kind::Path && !path.is_empty()) {
            let path = self.directory.join(relative);
            value = std::path::absolute(&path).unwrap_or(path).to_string_lossy().into();
        }
        let source = Source::File(self.origin.clone());
        match self.role {
            Role::Main => self.values.set(row.name, value, source),
            Role::DropIn => self.values.merge(row.name, value, source),
        }
    }

    /// Only a warning, since a newer cluster's tools may write fields that this version does not have.
    fn unknown(&mut self, parent: &str, name: &str) {
        if self.values.warnings.len() >= MAX_WARNINGS {
            return;
        }
        let path = format!("{parent}{name}");
        let elsewhere = table::rows().find(|row| row.name == path || row.name.rsplit('.').next() == Some(name));
        let flag = nearest(name, table::rows().map(|row| row.flag)).and_then(table::by_flag);
        let advice = match (nearest(name, children(parent)), elsewhere.or(flag)) {
            (Some(meant), _) => format!("; did you mean {meant:?}?"),
            (None, Some(row)) if !row.is_field() => format!("; give {} as a flag", row.name),
            (None, Some(row)) if row.name == path => "; write each level as a mapping of its own".into(),
            (None, Some(row)) => format!("; did you mean {}?", row.name),
            (None, None) => String::new(),
        };
        let warning = self.origin.problem(&path, format_args!("unknown field, which has no effect{advice}"));
        self.values.warnings.push(warning.to_string());
    }

    fn error(&mut self, field: &str, cause: String) {
        self.values.problems.push(self.origin.problem(field, cause));
    }
}

/// The names that a mapping may have in it.
fn children(parent: &str) -> impl Iterator<Item = &'static str> {
    table::rows().filter(|row| row.is_field()).filter_map(move |row| row.name.strip_prefix(parent)?.split('.').next())
}
