//! Writes YAML in block style, as kubectl does.

use serde_json::Value;

/// Its depth must have been bounded, as the parser bounds it.
pub fn write_yaml(value: &Value) -> String {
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
    let is_plain = string.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && string.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-./:=@_".contains(&byte))
        && !string.ends_with(':')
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn any_text(random: &mut fastrand::Rng) -> String {
        let pieces =
            ["a", "No", "null", "0644", "1e3", ":", " ", "#", "- ", "\n", "\"", "/", "=", "é", "\u{85}", "~", "{"];
        (0..random.usize(..3)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    }

    fn any_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 3 } else { 5 }) {
            0 => [json!(null), json!(true), json!(-7)][random.usize(..3)].clone(),
            1 | 2 => any_text(random).into(),
            3 => (0..random.u8(..3)).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..random.u8(..3)).map(|_| (any_text(random), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn a_list_is_level_with_its_key_and_an_address_has_no_quotes() {
        let text = write_yaml(&json!({"a": [{"on": 1, "server": "https://a:1"}]}));
        assert_eq!(text, "a:\n- \"on\": 1\n  server: https://a:1\n");
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let document = json!({"a": any_value(&mut random, 4)});
            let text = write_yaml(&document);
            let read = crate::parse(text.as_bytes());
            assert!(read.errors.is_empty() && read.documents.len() == 1, "{text}");
            assert_eq!(read.documents[0].value, document, "{text}");
        }
    }
}
