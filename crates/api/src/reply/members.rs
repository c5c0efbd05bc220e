//! Splits a stored object at its top level without parsing it, so that lists and metadata cost little more than a copy.

/// Each `"key":value` of a compact JSON object.
pub(super) fn members(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let inside = json.get(1..json.len().saturating_sub(1)).unwrap_or_default();
    let (mut depth, mut is_in_text, mut is_escaped) = (0_usize, false, false);
    let ends_member = move |byte: &u8| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => is_in_text = !is_in_text,
            b'\\' => is_escaped = true,
            _ if is_in_text => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => return depth == 0,
            _ => {}
        }
        false
    };
    inside.split(ends_member).filter(|member| !member.is_empty())
}

/// The `"metadata":{...}` of an object.
pub(super) fn metadata(json: &[u8]) -> &[u8] {
    members(json).find(|member| member.starts_with(b"\"metadata\":")).unwrap_or(b"\"metadata\":{}")
}

/// An object with nothing but its metadata.
pub(crate) fn metadata_only(json: &[u8]) -> serde_json::Value {
    serde_json::from_slice(&[b"{", metadata(json), b"}"].concat()).unwrap_or_default()
}

#[test]
fn punctuation_in_strings_and_in_values_splits_nothing() {
    let object = serde_json::json!({"a": "\\", "b\"": [1, {"c": ",}\"{", "d": 2}], "e": {}}).to_string();
    let found: Vec<_> = members(object.as_bytes()).map(String::from_utf8_lossy).collect();
    assert_eq!(found, [r#""a":"\\""#, r#""b\"":[1,{"c":",}\"{","d":2}]"#, r#""e":{}"#]);
    assert_eq!(members(b"{}").count(), 0);
}
