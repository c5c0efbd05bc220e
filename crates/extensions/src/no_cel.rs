//! In place of `cel`, for a build without that feature: every expression is warned of.
#![allow(dead_code, reason = "it has the evaluator's interface")]

use serde_json::Value;

pub(crate) enum Failure {
    Error(String),
    Unsupported(String),
    TooCostly,
}

pub(crate) fn check(_: &str) -> Result<Vec<String>, Failure> {
    Err(Failure::Unsupported("it was built without CEL".into()))
}

pub(crate) fn mentions(source: &str, variable: &str) -> bool {
    source.contains(variable)
}

pub(crate) fn typed(_: &Value, _: &Value, _: bool) -> Value {
    Value::Null
}

pub(crate) fn untyped(_: &Value) -> Value {
    Value::Null
}

pub(crate) fn optional(_: Option<Value>) -> Value {
    Value::Null
}

#[derive(Clone, Copy)]
pub(crate) struct Budget;

impl Budget {
    pub(crate) fn start() -> Self {
        Self
    }
}

pub(crate) struct Scope;

impl Scope {
    pub(crate) fn new(_: &Budget) -> Self {
        Self
    }

    pub(crate) fn bind(&mut self, _: &str, _: Value) {}

    pub(crate) fn test(&self, source: &str) -> Result<bool, Failure> {
        check(source).map(|_| true)
    }

    pub(crate) fn text(&self, _: &str) -> Option<String> {
        None
    }
}
