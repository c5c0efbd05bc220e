//! A set of paths in an object, as a tree. Each step is named as FieldsV1 names it: `f:name` for a field,
//! `k:{"name":"a"}` for an item with keys, `v:"a"` for an item of a set, and `i:0` for a position.

use std::collections::BTreeMap;

use minke_model::Json;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fields {
    /// Whether the path to here is in the set, as against only leading to some that are.
    pub(crate) is_member: bool,
    /// None of these is empty.
    pub(crate) children: BTreeMap<String, Fields>,
}

impl Fields {
    pub(crate) const NONE: &'static Self = &Self { is_member: false, children: BTreeMap::new() };

    pub(crate) fn leaf(is_member: bool) -> Self {
        Self { is_member, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    pub(crate) fn child(&self, step: &str) -> &Self {
        self.children.get(step).unwrap_or(Self::NONE)
    }

    pub(crate) fn set_child(&mut self, step: impl FnOnce() -> String, child: Self) {
        if !child.is_empty() {
            self.children.insert(step(), child);
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.is_member |= other.is_member;
        for (step, child) in other.children {
            self.children.entry(step).or_default().add(child);
        }
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.is_member &= !other.is_member;
        self.children.retain(|step, child| {
            other.children.get(step).inspect(|other| child.subtract(other));
            !child.is_empty()
        });
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let mut both = Self::leaf(self.is_member && other.is_member);
        for (step, child) in &self.children {
            if let Some(other) = other.children.get(step) {
                both.set_child(|| step.clone(), child.intersection(other));
            }
        }
        both
    }

    /// Takes out a path of field names, such as `metadata.labels`, and all below it.
    pub(crate) fn cut(&mut self, path: &str) {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let step = field_step(first);
        if let Some(mut child) = self.children.remove(&step).filter(|_| !rest.is_empty()) {
            child.cut(rest);
            self.set_child(|| step, child);
        }
    }

    /// None if it is not FieldsV1. A step of an unknown form is left out, since a later version may add one.
    pub(crate) fn read(json: &Value) -> Option<Self> {
        let mut fields = Self::default();
        for (step, child) in json.as_object()? {
            let step = match step.split_at_checked(2) {
                _ if step == "." => {
                    fields.is_member = true;
                    continue;
                }
                Some(("f:" | "i:", _)) => step.clone(),
                // Its writer may have spelled the JSON otherwise.
                Some((form @ ("k:" | "v:"), text)) => format!("{form}{}", serde_json::from_str::<Value>(text).ok()?),
                Some((form, _)) if form.ends_with(':') => continue,
                _ => return None,
            };
            let mut child = Self::read(child)?;
            child.is_member |= child.children.is_empty();
            fields.children.insert(step, child);
        }
        Some(fields)
    }

    pub(crate) fn write(self) -> Value {
        let own = (self.is_member && !self.children.is_empty()).then(|| (".".into(), Map::new().into()));
        own.into_iter().chain(self.children.into_iter().map(|(step, child)| (step, child.write()))).collect()
    }

    /// Each path, as a conflict names it: `.spec.containers[name="a"].image`. It stops when `take` returns None.
    pub(crate) fn each_path(&self, above: &str, take: &mut impl FnMut(String) -> Option<()>) -> Option<()> {
        let path = |step: &str| above.to_owned() + &shown(step);
        self.children.iter().filter(|(_, child)| child.is_member).try_for_each(|(step, _)| take(path(step)))?;
        let mut parents = self.children.iter().filter(|(_, child)| !child.children.is_empty());
        parents.try_for_each(|(step, child)| child.each_path(&path(step), take))
    }
}

pub(crate) fn field_step(name: &str) -> String {
    ["f:", name].concat()
}

pub(crate) fn shown(step: &str) -> String {
    match step.split_at_checked(2).unwrap_or_default() {
        ("f:", name) => format!(".{name}"),
        ("v:", value) => format!("[={value}]"),
        ("k:", keys) => {
            let keys: Value = serde_json::from_str(keys).unwrap_or_default();
            format!("[{}]", keys.entries().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
        }
        (_, position) => format!("[{position}]"),
    }
}
