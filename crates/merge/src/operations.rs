//! JSON patch (RFC 6902), with the liberties that upstream takes and that scripts rely on.

use json_patch::PatchOperation;
use minke_model::{Json, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::budget::Budget;

const MAX_OPERATIONS: usize = 10_000;
/// Bytes that are added, copied or moved deeper.
const MAX_PLACED: usize = 3 << 20;
/// Items that slide along as others are put into a list or taken out.
const MAX_SHIFTED: usize = 20_000_000;

/// After an error the object is partly patched.
pub fn json_patch(object: &mut Value, patch: &Value) -> Result<(), Status> {
    if !(patch.is_array() || patch.is_null()) || !patch.items().iter().all(Value::is_object) {
        return Err(Status::bad_request("a JSON patch must be a list of operations"));
    }
    if patch.items().len() > MAX_OPERATIONS {
        return Err(Status::too_large(format_args!("a JSON patch may have at most {MAX_OPERATIONS} operations")));
    }
    let (mut placed, mut shifted) = (Budget(MAX_PLACED), Budget(MAX_SHIFTED));
    for (index, operation) in patch.items().iter().enumerate() {
        let refuse = |cause: &dyn std::fmt::Display| {
            let message = format!("operation {index} of the JSON patch cannot be applied: {cause}");
            // kubectl shows the message of an Invalid only if it has no causes, and clients expect details.
            Status { details: json!({}).into(), ..Status::new(422, "Invalid", message) }
        };
        let Some(operation) = to_standard(object, operation) else { continue };
        let (verb, path, from) = (operation["op"].text(), operation["path"].text(), operation["from"].text());
        let depth = |pointer: &str| pointer.matches('/').count();
        let value = match verb {
            "add" | "replace" => Some(&operation["value"]),
            "copy" => object.pointer(from),
            "move" if depth(path) > depth(from) => object.pointer(from),
            _ => None,
        };
        value.map_or(Ok(()), |value| placed.place(value, depth(path))).map_err(|status| refuse(&status))?;
        if !matches!(verb, "replace" | "test") {
            let after = |pointer| {
                let (list, last) = parent(object, pointer)?;
                list.items().len().checked_sub(last.parse().ok()?)
            };
            shifted.spend(after(path).unwrap_or(0) + after(from).unwrap_or(0))?;
        }
        let operation = PatchOperation::deserialize(&operation).map_err(|error| refuse(&error))?;
        json_patch::patch_unsafe(object, &[operation])
            .map_err(|error| refuse(&format_args!("{}: {}", error.path, error.kind)))?;
    }
    Ok(())
}

/// To upstream, a missing `value` is null, so is a field that an object lacks, and a negative index counts from the end.
/// This is the standard operation that does the same, or None if there is nothing to do.
fn to_standard(object: &Value, operation: &Value) -> Option<Value> {
    let mut standard = operation.clone();
    standard.at("value");
    let verb = operation["op"].text();
    for name in ["from", "path"] {
        if let Some(pointer) = operation[name].as_str().filter(|pointer| pointer.contains("/-")) {
            let is_insertion = name == "path" && matches!(verb, "add" | "copy" | "move");
            standard.put(name, from_the_start(object, pointer, is_insertion).into());
        }
    }
    let lacks = |name: &str| {
        let pointer = standard[name].text();
        parent(object, pointer).is_some_and(|(parent, _)| parent.is_object()) && object.pointer(pointer).is_none()
    };
    match verb {
        "test" if lacks("path") && standard["value"].is_null() => return None,
        "replace" if lacks("path") => standard.put("op", "add".into()),
        "copy" if lacks("from") => standard = json!({"op": "add", "path": standard["path"], "value": null}),
        _ => {}
    }
    Some(standard)
}

/// The pointer with its negative indexes counted from the start instead.
fn from_the_start(object: &Value, pointer: &str, is_insertion: bool) -> String {
    let mut tokens = pointer.split('/').peekable();
    let mut resolved = tokens.next().unwrap_or_default().to_owned();
    let mut here = Some(object);
    while let Some(token) = tokens.next() {
        let length = here
            .and_then(Value::as_array)
            .map(|list| list.len() + usize::from(is_insertion && tokens.peek().is_none()));
        let back = token.strip_prefix('-').and_then(|digits| digits.parse().ok());
        let step = match length.zip(back).and_then(|(length, back)| length.checked_sub(back)) {
            Some(index) => format!("/{index}"),
            None => format!("/{token}"),
        };
        here = here.and_then(|value| value.pointer(&step));
        resolved += &step;
    }
    resolved
}

fn parent<'a, 'p>(object: &'a Value, pointer: &'p str) -> Option<(&'a Value, &'p str)> {
    let (above, last) = pointer.rsplit_once('/')?;
    Some((object.pointer(above)?, last))
}
