//! Applies the CEL rules in a schema.

use std::collections::HashMap;

use minke_model::{FaultKind, Json};
use serde_json::Value;

use super::faults::NOWHERE;
use super::keywords::type_of;
use super::{Faults, LIST_TYPE, Path, Place, RULES, identity, of_field};
use crate::cel::{self, Budget, Failure, Scope};

/// Rules are written for values of the right shape and size, so they do not run after one of these.
const BLOCKING: [FaultKind; 5] =
    [FaultKind::Required, FaultKind::WrongType, FaultKind::Unsupported, FaultKind::TooLong, FaultKind::TooMany];

pub(crate) fn apply_rules(schema: &Value, value: &Value, old: Option<&Value>, faults: &mut Faults) {
    if !faults.has(&BLOCKING) {
        Walk { faults, budget: Budget::start(), is_spent: false }.place(
            Place { schema, value, old },
            Path::Root,
            false,
        );
    } else if has_rules(schema) {
        faults.add(&NOWHERE, FaultKind::Invalid, "null: some validation rules were not checked, for the other errors");
    }
}

fn has_rules(schema: &Value) -> bool {
    let inner = ["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword));
    schema.get(RULES).is_some() || inner.chain(schema["properties"].entries().map(|(_, it)| it)).any(has_rules)
}

/// Follows a path such as `.a['b.c']` through a schema. Returns it as a fault shows it, and the schema at its end.
pub(crate) fn field_path<'a>(mut schema: &'a Value, mut text: &str) -> Option<(String, &'a Value)> {
    let mut shown = String::new();
    while !text.is_empty() {
        let name;
        (name, text) = match text.strip_prefix('.') {
            Some(rest) => rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())),
            None => text.strip_prefix("['")?.split_once("']")?,
        };
        shown += &if schema["properties"].get(name).is_some() { format!(".{name}") } else { format!("[{name}]") };
        schema = Some(of_field(schema, name)).filter(|schema| schema.is_object() && !name.is_empty())?;
    }
    Some((shown, schema))
}

/// The old value, with its sets and keyed lists in the order of the new one's, since their order means nothing to `==`.
fn aligned(schema: &Value, old: &Value, new: &Value) -> Value {
    match old {
        Value::Object(_) => old.entries().map(|(it, old)| (it, aligned(of_field(schema, it), old, &new[it]))).collect(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().collect();
            if matches!(schema[LIST_TYPE].text(), "set" | "map") && items.len() == new.items().len() {
                let places: HashMap<_, _> =
                    new.items().iter().map(|item| identity(schema, item)).zip(0_usize..).collect();
                items.sort_by_cached_key(|item| places.get(&identity(schema, item)).copied());
            }
            items.iter().enumerate().map(|(index, item)| aligned(&schema["items"], item, &new[index])).collect()
        }
        _ => old.clone(),
    }
}

struct Walk<'a> {
    faults: &'a mut Faults,
    budget: Budget,
    is_spent: bool,
}

impl Walk<'_> {
    /// `is_settled`: it is part of a value that the update leaves as it was.
    fn place(&mut self, place: Place, path: Path, is_settled: bool) {
        if self.is_spent || self.faults.is_full() || place.value.is_null() {
            return;
        }
        let is_settled = is_settled || place.is_unchanged();
        if let Some(rules) = place.schema.get(RULES) {
            let typed = |value: &Value| cel::typed(place.schema, value, matches!(path, Path::Root));
            let budget = self.budget;
            let mut scope = Scope::new(&budget);
            scope.bind("self", typed(place.value));
            for rule in rules.items() {
                let is_transition = cel::mentions(rule["rule"].text(), "oldSelf");
                let old = || {
                    place.old.filter(|old| !old.is_null()).map(|old| typed(&aligned(place.schema, old, place.value)))
                };
                if is_transition && rule["optionalOldSelf"] == true {
                    scope.bind("oldSelf", cel::optional(old()));
                } else if is_transition {
                    let Some(old) = old() else { continue };
                    scope.bind("oldSelf", old);
                }
                self.rule(rule, &scope, place, path, is_settled && !is_transition);
            }
        }
        place.children(path, &mut |child, path| self.place(child, path, is_settled));
    }

    fn rule(&mut self, rule: &Value, scope: &Scope, place: Place, path: Path, is_excused: bool) {
        let (source, message) = (rule["rule"].text().trim(), rule["message"].as_str().map(str::trim));
        let (kind, inner, detail) = match scope.test(rule["rule"].text()) {
            Ok(true) => return,
            Ok(false) => {
                let computed = rule["messageExpression"].as_str().and_then(|source| scope.text(source));
                let computed = computed.filter(|it| !it.trim().is_empty() && !it.contains('\n') && it.len() <= 5 << 10);
                let kind = match rule["reason"].text() {
                    "FieldValueForbidden" => FaultKind::Forbidden,
                    "FieldValueRequired" => FaultKind::Required,
                    "FieldValueDuplicate" => FaultKind::Duplicate,
                    _ => FaultKind::Invalid,
                };
                let inner = field_path(place.schema, rule["fieldPath"].text()).map(|(shown, _)| shown);
                let detail = computed.or(message.map(Into::into)).unwrap_or_else(|| format!("failed rule: {source}"));
                (kind, inner.unwrap_or_default(), detail)
            }
            Err(Failure::Unsupported(cause)) => {
                let rule = source.split_whitespace().collect::<Vec<_>>().join(" ");
                return self.faults.warn(path, format_args!("minke did not check the rule {rule:.200}: {cause}"));
            }
            Err(Failure::TooCostly) => {
                self.is_spent = true;
                return self.faults.add(&path, FaultKind::Invalid, format_args!("the rule takes too long: {source}"));
            }
            Err(Failure::Error(cause)) => {
                (FaultKind::Invalid, String::new(), format!("{cause} evaluating rule: {}", message.unwrap_or(source)))
            }
        };
        let detail = match kind {
            FaultKind::Invalid | FaultKind::Duplicate => format!("{:?}: {detail}", type_of(place.value)),
            _ => detail,
        };
        if is_excused {
            self.faults.warn(path, detail);
        } else {
            self.faults.add(&format!("{path}{inner}").trim_start_matches('.'), kind, detail);
        }
    }
}
