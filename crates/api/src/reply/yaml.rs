//! Writes YAML in block style.

use serde_json::Value;

pub(super) fn write(value: &Value) -> String {
    let mut text = String::new();
    block(value, 0, &mut text);
    text
}

/// The first line's indent has been written.
fn block(value: &Value, indent: usize, text: &mut String) {
    let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                *text += &(margin(index) + "- ");
                block(item, indent + 2, text);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                *text += &(margin(index) + &scalar(key) + ":");
                let inner = match value {
                    Value::Array(items) if !items.is_empty() => Some(indent),
                    Value::Object(entries) if !entries.is_empty() => Some(indent + 2),
                    _ => None,
                };
                *text += &inner.map_or(" ".into(), |inner| format!("\n{:inner$}", ""));
                block(value, inner.unwrap_or(0), text);
            }
        }
        Value::String(string) => *text += &(scalar(string) + "\n"),
        other => *text += &format!("{other}\n"),
    }
}

/// In quotes, unless every version of YAML reads it as this string.
fn scalar(string: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = string.starts_with(|c: char| c.is_ascii_alphabetic())
        && string.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(string));
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    if is_plain { string.into() } else { format!("\"{}\"", string.chars().map(escape).collect::<String>()) }
}

#[test]
fn it_reads_back_as_it_was() {
    let value = serde_json::json!({
        "kind": "A", "on": "0644", "list": [[1, []], {"a": {}, "b": ["no", "x: y\n\"\u{85}é"]}, null], "map": {"": 1.5},
    });
    let text = write(&value);
    assert!(text.starts_with("kind: A\nlist:\n- - 1\n"), "{text}");
    assert_eq!(minke_schema::parse_document("text", text.as_bytes()).unwrap().unwrap().object, value);
}
