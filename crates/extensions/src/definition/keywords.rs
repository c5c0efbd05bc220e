//! Checks each node of a schema by itself: which keywords it has, and that they agree.

use std::collections::BTreeSet;

use minke_kinds::Checks;
use minke_model::{At, FaultKind, Json};

use crate::schema::{self, COMMON_FIELDS, EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE};

const UNSUPPORTED: [&str; 6] = ["id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies"];
/// Each node is checked under a copy of its path.
const MAX_PATH_BYTES: usize = 8 << 10;

/// Returns whether the schema keeps to the part of OpenAPI in which it can be structural.
pub(super) fn check(root: &At) -> bool {
    let mut walk = Walk { root, is_plain: true };
    walk.node(root, Position { is_root: true, ..Position::default() });
    walk.is_plain
}

#[derive(Clone, Copy, Default)]
struct Position {
    is_root: bool,
    /// In the `apiVersion`, `kind` or `metadata` of a resource.
    is_in_common_field: bool,
    forbids_default: bool,
}

struct Walk<'a> {
    root: &'a At<'a>,
    is_plain: bool,
}

impl Walk<'_> {
    fn node(&mut self, node: &At, position: Position) {
        if node.path().len() > MAX_PATH_BYTES {
            self.is_plain = false;
            return self.root.raise(FaultKind::TooLong, "a field's path may not be more than 8 KiB");
        }
        self.vocabulary(node);
        if position.forbids_default && node.get("default").is_some() {
            node.field("default").forbidden("must not be set here, in a resource's apiVersion, kind or metadata");
        }
        if position.is_in_common_field && node[EMBEDDED] == true {
            node.field(EMBEDDED).forbidden("must not be used inside of resource meta");
        }
        topology(node);
        super::rules::check_form(node);

        let inner = Position { is_root: false, ..position };
        for (name, property) in node.each_entry("properties") {
            let is_common = COMMON_FIELDS.contains(&name) && (position.is_root || node[EMBEDDED] == true);
            let is_in_common_field = inner.is_in_common_field || is_common;
            let forbids_default = inner.forbids_default || is_common && position.is_root;
            self.node(&property, Position { is_in_common_field, forbids_default, ..inner });
        }
        if let Some(entry) = node.set("additionalProperties").filter(|entry| entry.is_object()) {
            self.node(&entry, Position { forbids_default: inner.forbids_default || inner.is_in_common_field, ..inner });
        }
        let singles = ["items", "not"].into_iter().filter_map(|keyword| node.set(keyword)).filter(|it| it.is_object());
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter(|keyword| node.get(keyword).is_some());
        singles.chain(lists.flat_map(|keyword| node.each(keyword))).for_each(|child| self.node(&child, inner));
    }

    fn vocabulary(&mut self, node: &At) {
        for (keyword, value) in node.entries() {
            let field = || node.field(keyword);
            match keyword {
                "type" => {
                    field().one_of(&["array", "boolean", "integer", "number", "object", "string"]);
                    if value == "null" {
                        field().forbidden("type cannot be set to null, use nullable as an alternative");
                    }
                }
                "format" if node["type"] == "string" && !schema::is_known_format(value.text()) => {
                    self.root.warn(format_args!("unrecognized format {}", field().quoted()));
                }
                "uniqueItems" if value == true => field().forbidden("use x-kubernetes-list-type: set instead"),
                "additionalProperties" if value != true && node.get("properties").is_some() => {
                    field().forbidden("additionalProperties and properties are mutual exclusive");
                }
                _ => {}
            }
            match keyword {
                "$schema" => self.root.raise(FaultKind::Invalid, "$schema is not supported"),
                "items" if !value.items().is_empty() => field().forbidden("must be a schema object and not an array"),
                PRESERVE if value == false => field().invalid("must be true or undefined"),
                _ if UNSUPPORTED.contains(&keyword) => field().forbidden(format_args!("{keyword} is not supported")),
                _ => continue,
            }
            self.is_plain = false;
        }
    }
}

/// A field that another keyword needs to have a certain value.
pub(super) fn must_be(field: &At, wanted: &str, why: &str) {
    if field.is_blank() {
        field.required(format_args!("must be {wanted} {why}"));
    } else {
        field.check(field.value == wanted, format_args!("must be {wanted} {why}"));
    }
}

/// How lists and maps merge.
fn topology(node: &At) {
    if let Some(map_type) = node.set(MAP_TYPE) {
        must_be(&node.field("type"), "object", "if x-kubernetes-map-type is specified");
        map_type.one_of(&["atomic", "granular"]);
    }
    if node.get(LIST_KEYS).is_some() {
        must_be(&node.field(LIST_TYPE), "map", "if x-kubernetes-list-map-keys is not empty");
    }
    let Some(list_type) = node.set(LIST_TYPE) else { return };
    must_be(&node.field("type"), "array", "if x-kubernetes-list-type is specified");
    list_type.one_of(&["atomic", "set", "map"]);
    let items = node.field("items");
    match (list_type.text(), items["type"].text()) {
        ("set", "array") if node["type"] == "array" => {
            let inner = items.field(LIST_TYPE);
            inner.check(inner.is_null() || *inner == "atomic", "must be atomic in the item of a set");
        }
        ("set", "object") if node["type"] == "array" => {
            items.field(MAP_TYPE).check(items[MAP_TYPE] == "atomic", "must be atomic in the item of a set");
        }
        ("map", _) => keyed_list(&node.field(LIST_KEYS), &items),
        _ => {}
    }
    if matches!(list_type.text(), "set" | "map") && items["nullable"] == true {
        items.field("nullable").forbidden("the items of a set or of a list with keys cannot be null");
    }
}

fn keyed_list(keys: &At, items: &At) {
    keys.require();
    if !items.require() {
        return;
    }
    let is_object = items["type"] == "object";
    items.field("type").check(is_object, "must be object in a list with keys");
    let (required, mut seen) = (items["required"].texts().collect::<BTreeSet<_>>(), BTreeSet::new());
    let properties = items.field("properties");
    let mut are_sound = true;
    for name in keys.texts() {
        let key = properties.entry(name, &properties.value[name]);
        are_sound &= seen.insert(name) && !key.is_null();
        if key.is_null() {
            continue;
        }
        let is_scalar = !matches!(key["type"].text(), "array" | "object");
        key.field("type").check(is_scalar || !is_object, "must be a scalar type in a key");
        if key["default"].is_null() && !required.contains(name) {
            key.field("default").required("a key must be required, or have a default");
        }
        if key["nullable"] == true {
            key.field("nullable").forbidden("a key cannot be null");
        }
    }
    keys.check(are_sound || !is_object, "must name properties of the items, each once");
}
