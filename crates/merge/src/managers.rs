//! `metadata.managedFields`, and how an update changes it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use minke_fields::{Layout, Struct};
use minke_model::{Json, time};
use serde_json::{Value, json};

use crate::fields::{Fields, field_step};
use crate::walk::Difference;

const MANAGED_FIELDS: &str = "managedFields";
/// Beyond so many entries for updates, the oldest are merged into one for each API version.
const MAX_UPDATERS: usize = 10;
const MERGED_UPDATERS: &str = "ancient-changes";
/// What names an object or is the server's, and so has no manager.
const UNMANAGED_METADATA: [&str; 8] =
    ["creationTimestamp", "generation", MANAGED_FIELDS, "name", "namespace", "resourceVersion", "selfLink", "uid"];

/// Who writes, and through what.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    pub subresource: &'a str,
    pub layout: Layout<'a>,
    /// The fields that this write cannot change, such as `status` or `metadata.labels`.
    pub unowned: &'a [&'a str],
}

impl Writer<'_> {
    pub(crate) fn id(&self, operation: Operation) -> Id {
        let api_version = if operation == Operation::Update { self.api_version } else { "" };
        Id {
            operation,
            name: self.manager.into(),
            api_version: api_version.into(),
            subresource: self.subresource.into(),
        }
    }

    /// Leaves in a set only what this writer can own.
    pub(crate) fn restrict(&self, fields: &mut Fields) {
        fields.is_member = false;
        if let Some(metadata) = fields.children.get_mut("f:metadata") {
            metadata.is_member = false;
            metadata.children.retain(|step, _| !step.get(2..).is_some_and(|name| UNMANAGED_METADATA.contains(&name)));
        }
        fields.children.retain(|step, child| !child.is_empty() && step != "f:apiVersion" && step != "f:kind");
        self.unowned.iter().for_each(|path| fields.cut(path));
    }

    pub(crate) fn difference(&self, old: &Value, new: &Value) -> Difference {
        let mut difference = Difference::between(self.layout, Some(old), Some(new));
        self.restrict(&mut difference.changed);
        self.restrict(&mut difference.removed);
        difference
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operation {
    Apply,
    Update,
}

/// What tells one entry from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub(crate) name: String,
    pub(crate) operation: Operation,
    /// Empty for an applier, which is the same one in every version.
    pub(crate) api_version: String,
    pub(crate) subresource: String,
}

#[derive(Default)]
pub(crate) struct Share {
    pub(crate) api_version: String,
    /// Of the last write that changed a value. It may be null.
    pub(crate) time: Value,
    pub(crate) fields: Fields,
}

#[derive(Default)]
pub(crate) struct Managers(pub(crate) BTreeMap<Id, Share>);

impl Managers {
    /// None if an entry is malformed.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let read = |entry: &Value| {
            let text = |name: &str| entry[name].text().to_owned();
            let (operation, api_version) = match entry["operation"].text() {
                "Apply" => (Operation::Apply, String::new()),
                "Update" => (Operation::Update, text("apiVersion")),
                _ => return None,
            };
            let id = Id { name: text("manager"), operation, api_version, subresource: text("subresource") };
            let fields = entry.get("fieldsV1").map_or(Some(Fields::default()), Fields::read)?;
            let share = Share { api_version: text("apiVersion"), time: entry["time"].clone(), fields };
            (entry["fieldsType"] == "FieldsV1" && !share.api_version.is_empty()).then_some((id, share))
        };
        entries(object).items().iter().map(read).collect::<Option<_>>().map(Self)
    }

    pub(crate) fn write_to(self, object: &mut Value) {
        let mut all: Vec<_> = self.0.into_iter().filter(|(_, share)| !share.fields.children.is_empty()).collect();
        // Times are all written alike, so their texts are in order.
        all.sort_by(|(a, one), (b, other)| (a.operation, one.time.text()).cmp(&(b.operation, other.time.text())));
        let entries = all.into_iter().map(|(id, share)| {
            let operation = if id.operation == Operation::Apply { "Apply" } else { "Update" };
            let mut entry = json!({"operation": operation, "apiVersion": share.api_version, "fieldsType": "FieldsV1"});
            // Upstream loses the time of a change of scale.
            entry.put("time", (id.subresource != "scale").then_some(share.time).into());
            for (name, text) in [("manager", id.name), ("subresource", id.subresource)] {
                entry.put(name, (!text.is_empty()).then_some(text).into());
            }
            entry.put("fieldsV1", share.fields.write());
            entry
        });
        let entries: Vec<_> = entries.collect();
        object.at("metadata").put(MANAGED_FIELDS, (!entries.is_empty()).then_some(entries).into());
    }

    /// Nobody owns a field any longer that has been changed or removed.
    pub(crate) fn release(&mut self, difference: &Difference) {
        self.0.retain(|_, share| {
            share.fields.subtract(&difference.changed);
            share.fields.subtract(&difference.removed);
            !share.fields.is_empty()
        });
    }

    pub(crate) fn update(&mut self, writer: &Writer, difference: Difference) {
        self.release(&difference);
        if !difference.changed.is_empty() {
            let share = self.0.entry(writer.id(Operation::Update)).or_default();
            (share.api_version, share.time) = (writer.api_version.into(), time::now());
            share.fields.add(difference.changed);
        }
        self.merge_oldest_updaters();
    }

    fn merge_oldest_updaters(&mut self) {
        let updaters = self.0.iter().filter(|(id, _)| id.operation == Operation::Update);
        let Some(mut excess) = updaters.clone().count().checked_sub(MAX_UPDATERS) else { return };
        let mut by_age: Vec<_> = updaters.map(|(id, share)| (share.time.text().to_owned(), id.clone())).collect();
        by_age.sort();
        // The oldest of a version is only renamed, so that waits until there is a second to merge with it.
        let mut oldest = BTreeMap::new();
        for (_, id) in by_age {
            let merged = Id { name: MERGED_UPDATERS.into(), subresource: String::new(), ..id.clone() };
            if excess == 0 || id == merged {
                continue;
            }
            if !self.0.contains_key(&merged) {
                match oldest.entry(id.api_version.clone()) {
                    Entry::Vacant(place) => {
                        place.insert(id);
                        continue;
                    }
                    Entry::Occupied(first) => {
                        let share = self.0.remove(first.get()).unwrap_or_default();
                        self.0.insert(merged.clone(), share);
                    }
                }
            }
            let share = self.0.remove(&id).unwrap_or_default();
            let into = self.0.entry(merged).or_default();
            into.fields.add(share.fields);
            into.time = share.time;
            excess -= 1;
        }
    }
}

fn entries(object: &Value) -> &Value {
    &object["metadata"][MANAGED_FIELDS]
}

/// What a create starts from: the structs that are always there, which therefore nobody adds.
pub(crate) fn blank(like: &Value) -> Value {
    let mut blank = json!({});
    if let Some(of) = Struct::of(like["apiVersion"].text(), like["kind"].text()) {
        // Nothing in an empty object can be wrong.
        let _ = minke_fields::normalize(of, &mut blank);
    }
    blank
}

/// Sets the managed fields of an object that is created (`old` is null), replaced or patched.
///
/// A client may also replace them, or clear them with `[]` or `[{}]`. An object that has none is not tracked until the
/// next apply.
pub fn record_update(writer: &Writer, old: &Value, new: &mut Value) {
    let is_given = writer.subresource.is_empty() && entries(new) != entries(old);
    let given = match entries(new).as_array().filter(|_| is_given).map(Vec::as_slice) {
        None => None,
        Some([only]) if only.entries().all(|(_, value)| value.is_null() || value == "") => Some(Managers::default()),
        Some(_) => Managers::of(new),
    };
    let mut managers = given.or_else(|| Managers::of(old)).unwrap_or_default();
    if old.is_null() {
        managers.update(writer, writer.difference(&blank(new), new));
    } else if !managers.0.is_empty() {
        managers.update(writer, writer.difference(old, new));
    }
    managers.write_to(new);
}

/// Gives the replicas to the manager that has just changed them through `/scale`. The path is as `.spec.replicas`.
pub fn record_scale(manager: &str, api_version: &str, replicas_path: &str, object: &mut Value) {
    let Some(mut managers) = Managers::of(object).filter(|managers| !managers.0.is_empty()) else { return };
    let names = replicas_path.rsplit('.').filter(|name| !name.is_empty());
    let changed = names.fold(Fields::leaf(true), |child, name| Fields {
        is_member: false,
        children: [(field_step(name), child)].into(),
    });
    let writer = Writer { manager, api_version, subresource: "scale", layout: Layout::UNKNOWN, unowned: &[] };
    managers.update(&writer, Difference { changed, removed: Fields::default() });
    managers.write_to(object);
}

/// Puts back the old times if they are all that a write would change, so that it need not be stored. That happens when
/// defaults, admission or a kind's rules undo what the client sent.
pub fn keep_times(old: &Value, new: &mut Value) {
    fn all_but<'a>(object: &'a Value, skipped: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        object.entries().filter(move |(name, _)| *name != skipped)
    }
    let timeless = |object| {
        let shares = Managers::of(object)?.0.into_iter();
        Some(shares.map(|(id, share)| (id, share.api_version, share.fields)).collect::<Vec<_>>())
    };
    if all_but(old, "metadata").eq(all_but(new, "metadata"))
        && all_but(&old["metadata"], MANAGED_FIELDS).eq(all_but(&new["metadata"], MANAGED_FIELDS))
        && entries(old) != entries(new)
        && timeless(old).is_some_and(|before| Some(before) == timeless(new))
    {
        new.at("metadata").put(MANAGED_FIELDS, entries(old).clone());
    }
}
