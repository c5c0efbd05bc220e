//! Who is trying what.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Json, Kind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// An authenticated user in one more group.
    pub fn new(name: &str, group: &str) -> Self {
        Self { name: name.into(), groups: vec![group.into(), "system:authenticated".into()], ..Self::default() }
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|each| each == group)
    }

    /// As a `UserInfo`.
    pub fn to_json(&self) -> Value {
        let mut info = json!({"username": self.name});
        info.put("uid", (!self.uid.is_empty()).then_some(&*self.uid).into());
        info.put("groups", (!self.groups.is_empty()).then(|| json!(self.groups)).into());
        info.put("extra", (!self.extra.is_empty()).then(|| json!(self.extra)).into());
        info
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// A write that admission is asked about. Its new object is passed beside it, and is null for a delete.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub user: &'a User,
    pub operation: Operation,
    /// Of the resource in the path. A subresource's object may be of another kind, which it names itself.
    pub kind: &'a Kind,
    /// This and the next two are empty where there is none. The name also is while it is yet to be generated.
    pub subresource: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// Null unless this is an update or a delete.
    pub old: &'a Value,
    /// A `CreateOptions`, an `UpdateOptions` or a `DeleteOptions`, or null.
    pub options: &'a Value,
    pub is_dry_run: bool,
}
