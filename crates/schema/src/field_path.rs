//! Errors named by field path, such as `spec.containers[0].env[2].name` or `metadata.labels[app]`.

use std::cell::RefCell;
use std::fmt::Display;

/// The most errors kept for one object. It bounds the work that a hopeless one causes.
const MAX_ERRORS: usize = 100;

/// What is wrong with one field.
pub(crate) struct FieldError {
    pub(crate) path: String,
    pub(crate) cause: String,
    /// For a misspelt field, the path that was probably meant.
    pub(crate) meant: Option<String>,
}

impl FieldError {
    /// Whether an error at `path` would only be an echo of this one, whose value was set aside.
    pub(crate) fn explains(&self, path: &str) -> bool {
        let below = |outer: &str| path.strip_prefix(outer).is_some_and(starts_a_step);
        let parent = self.path.rsplit_once('.').map(|(parent, _)| parent);
        below(&self.path) || self.meant.as_deref().is_some_and(below) || parent == Some(path)
    }
}

/// Whether a path was cut between two steps, given the part after the cut.
pub(crate) fn starts_a_step(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(['.', '['])
}

/// Runs `check` from the root of an object, and returns the errors that it raised.
pub(crate) fn collect(check: impl FnOnce(&At)) -> Vec<FieldError> {
    let errors = RefCell::default();
    check(&At { path: String::new(), errors: &errors });
    errors.into_inner()
}

/// A field of the object being checked, at which errors can be raised.
pub(crate) struct At<'a> {
    path: String,
    errors: &'a RefCell<Vec<FieldError>>,
}

impl At<'_> {
    pub(crate) fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: [&self.path, dot, name].concat(), errors: self.errors }
    }

    /// An entry of a list or a map.
    pub(crate) fn entry(&self, key: impl Display) -> Self {
        Self { path: format!("{}[{key}]", self.path), errors: self.errors }
    }

    /// The field `name` and its value, if it is set.
    pub(crate) fn set<'v, T>(&self, name: &str, value: &'v Option<T>) -> Option<(&'v T, Self)> {
        value.as_ref().map(|value| (value, self.field(name)))
    }

    /// Each item of the list in the field `name`.
    pub(crate) fn each<'v, T>(&self, name: &str, list: &'v Option<Vec<T>>) -> impl Iterator<Item = (&'v T, Self)> {
        self.each_of(name, list.as_deref().unwrap_or_default())
    }

    /// As [`Self::each`], for a list that cannot be absent.
    pub(crate) fn each_of<'v, T>(&self, name: &str, list: &'v [T]) -> impl Iterator<Item = (&'v T, Self)> {
        list.iter().enumerate().map(move |(index, item)| (item, self.field(name).entry(index)))
    }

    pub(crate) fn error(&self, cause: impl Display) {
        self.raise(&cause, None);
    }

    pub(crate) fn require(&self, holds: bool, cause: impl Display) {
        if !holds {
            self.error(cause);
        }
    }

    /// An error for a field whose name should probably be that of `meant`.
    pub(crate) fn misspelt(&self, meant: Self, cause: impl Display) {
        self.raise(&cause, Some(meant.path));
    }

    /// Whether further errors would be thrown away.
    pub(crate) fn is_full(&self) -> bool {
        self.errors.borrow().len() >= MAX_ERRORS
    }

    fn raise(&self, cause: &dyn Display, meant: Option<String>) {
        if !self.is_full() {
            self.errors.borrow_mut().push(FieldError { path: self.path.clone(), cause: cause.to_string(), meant });
        }
    }
}
