//! Faults, as the reader of a file is told of them.

use minke_model::{At, Fault, FaultKind, Findings};
use minke_yaml::starts_a_step;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::spelling::nearest;

/// What is wrong with one field, such as `spec.containers[0].env[2].name` or `metadata.labels[app]`.
pub(crate) struct FieldError {
    pub(crate) path: String,
    pub(crate) cause: String,
    kind: FaultKind,
}

impl FieldError {
    /// Whether an error at `path` would only be an echo of this one, whose value was set aside.
    pub(crate) fn explains(&self, path: &str) -> bool {
        let (parent, name) = self.path.rsplit_once('.').unwrap_or(("", &self.path));
        let sibling = path.strip_prefix(parent).and_then(|rest| rest.trim_start_matches('.').split(['.', '[']).next());
        // The field check has this kind for a field that it does not know, which may be a misspelling.
        let was_meant = self.kind == FaultKind::NotFound && nearest(name, sibling).is_some();
        self.holds(path) || parent == path || was_meant
    }

    fn holds(&self, path: &str) -> bool {
        path.strip_prefix(&self.path).is_some_and(starts_a_step)
    }
}

/// Runs `check` from a root that holds no value. Returns the first error at each field, and none in a forbidden one.
pub(crate) fn collect(check: impl FnOnce(&At)) -> Vec<FieldError> {
    let findings = Findings::exact();
    check(&findings.at(&Value::Null));
    let mut errors = Vec::<FieldError>::new();
    for fault in findings.take_faults() {
        let error = FieldError { cause: cause(&fault), path: fault.path, kind: fault.kind };
        if errors.iter().all(|earlier| earlier.path != error.path) {
            errors.retain(|earlier| error.kind != FaultKind::Forbidden || !error.holds(&earlier.path));
            errors.push(error);
        }
    }
    errors
}

/// A sentence, in place of the terse form that clients of the API expect.
fn cause(Fault { path, kind, detail }: &Fault) -> String {
    let reworded = match kind {
        FaultKind::Required if detail.is_empty() => Some("is required".into()),
        FaultKind::Duplicate => Some(format!("duplicate {} {detail}", path.rsplit('.').next().unwrap_or_default())),
        FaultKind::Unsupported => choices(detail),
        _ => {
            let mut values = Deserializer::from_str(detail).into_iter::<IgnoredAny>();
            let quoted = values.next().and_then(Result::ok).map(|_| detail.split_at(values.byte_offset()));
            quoted.and_then(|(value, rest)| Some(format!("{value} {}", rest.strip_prefix(": ")?)))
        }
    };
    reworded.unwrap_or_else(|| detail.clone())
}

fn choices(detail: &str) -> Option<String> {
    let (value, list) = detail.rsplit_once(": supported values: ")?;
    let named: Vec<_> =
        list.split(", ").map(|choice| choice.trim_matches('"')).filter(|name| !name.is_empty()).collect();
    let meant = nearest(value.trim_matches('"'), named.iter().copied());
    let hint = meant.map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
    Some(format!("{value} is not one of {}{hint}", named.join(", ")))
}
