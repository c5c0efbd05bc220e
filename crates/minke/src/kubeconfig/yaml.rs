//! Writes a document in YAML's block style, as kubectl does. Whatever is in doubt is written as JSON, which is YAML too.

use serde_json::Value;

/// Some reader takes each for a boolean or a null.
const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(super) fn render(document: &Value) -> String {
    lines(document).into_iter().map(|line| line + "\n").collect()
}

/// The parser has bounded the depth.
fn lines(value: &Value) -> Vec<String> {
    let indented = |lines: Vec<String>, first: &'static str| {
        lines
            .into_iter()
            .enumerate()
            .map(move |(index, line)| format!("{}{line}", if index == 0 { first } else { "  " }))
    };
    let entry = |(key, value): (&String, &Value)| match (scalar(key), value) {
        (key, Value::Array(items)) if !items.is_empty() => [vec![key + ":"], lines(value)].concat(),
        (key, Value::Object(fields)) if !fields.is_empty() => {
            [key + ":"].into_iter().chain(indented(lines(value), "  ")).collect()
        }
        (key, _) => vec![format!("{key}: {}", lines(value).concat())],
    };
    match value {
        Value::Object(fields) if !fields.is_empty() => fields.iter().flat_map(entry).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(|item| indented(lines(item), "- ")).collect(),
        Value::String(text) => vec![scalar(text)],
        other => vec![other.to_string()],
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-./:=@_".contains(c))
        && !text.ends_with(':')
        && !WORDS.contains(&text.to_lowercase().as_str());
    if is_plain { text.into() } else { Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn any_text(random: &mut fastrand::Rng) -> String {
        let pieces = ["a", "No", "null", "0644", "1e3", ":", " ", "#", "- ", "\n", "\"", "/", "=", "é", "~", "{"];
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
    fn what_is_written_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let document = json!({"a": any_value(&mut random, 4)});
            let text = render(&document);
            let read = minke_schema::parse_document("test", text.as_bytes()).unwrap().unwrap();
            assert_eq!(read.object, document, "{text}");
        }
    }
}
