//! Checks a stored format against a sample that an earlier build wrote.

use serde_json::Value;

/// Fails unless `rewritten`, which is `sample` read and written again, has each of its values in the same place.
///
/// So this build reads what an earlier one wrote, and the other way round. A new field is allowed.
#[track_caller]
pub fn assert_sample_survives(sample: &Value, rewritten: &Value) {
    assert!(is_within(sample, rewritten), "the format has changed from\n{sample}\nto\n{rewritten}");
}

fn is_within(sample: &Value, other: &Value) -> bool {
    match (sample, other) {
        (Value::Object(fields), Value::Object(others)) => {
            fields.iter().all(|(name, field)| others.get(name).is_some_and(|other| is_within(field, other)))
        }
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| is_within(item, other))
        }
        _ => sample == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_field_may_be_added_and_not_renamed_changed_or_dropped() {
        let survives_as = |other| super::is_within(&json!({"a": [{"b": 1}], "c": null}), &other);
        assert!(survives_as(json!({"a": [{"b": 1, "new": 2}], "c": null})));
        assert!(!survives_as(json!({"a": [{"renamed": 1}], "c": null})));
        assert!(!survives_as(json!({"a": [{"b": "1"}], "c": null})));
        assert!(!survives_as(json!({"a": [], "c": null})));
        assert!(!survives_as(json!({"a": [{"b": 1}]})));
    }
}
