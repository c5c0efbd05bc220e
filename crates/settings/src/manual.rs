//! The table in words.

use crate::table::{Kind, Row, SECTIONS, Treatment, gates};

/// A flag, for `--help`, the manual and shells' completions.
pub struct Flag {
    pub section: &'static str,
    /// Without dashes.
    pub name: &'static str,
    pub takes: Takes,
    /// What it does, or why it does nothing, and its default.
    pub help: String,
}

/// What follows a flag.
pub enum Takes {
    /// Or a value after `=`.
    Nothing,
    Path,
    OneOf(&'static [&'static str]),
    /// With a placeholder, such as `NUMBER`.
    Value(&'static str),
}

/// All of them, section by section.
pub fn flags() -> impl Iterator<Item = Flag> {
    let rows = SECTIONS.iter().flat_map(|(section, rows)| rows.iter().map(move |row| (*section, row)));
    rows.filter(|(_, row)| !row.flag.is_empty()).map(|(section, row)| {
        let default = if row.default.is_empty() { String::new() } else { format!(" [default: {}]", row.default) };
        let verdict = match row.treatment {
            Treatment::Honoured => "",
            Treatment::NoEffect => "no effect: ",
            Treatment::Refused => "refused: ",
        };
        Flag { section, name: row.flag, takes: takes(row), help: format!("{verdict}{}{default}", row.note) }
    })
}

/// The tables of docs/settings.md, in Markdown.
pub fn reference() -> String {
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{}`", text.replace(',', "`, `")) };
    let mut lines = Vec::new();
    for (title, rows) in &SECTIONS {
        lines.push(format!("\n### {title}\n\n| Field | Flag | Default | minke | Note |\n|---|---|---|---|---|"));
        for row in *rows {
            let field = code(if row.is_field() { row.name } else { "" });
            let flag = if row.flag.is_empty() { String::new() } else { format!("`--{}`", row.flag) };
            let note = row.note.replace('*', "\\*");
            lines.push(format!("| {field} | {flag} | {} | {} | {note} |", code(row.default), verdict(row.treatment)));
        }
    }
    lines.push("\n### Feature gates\n\n| Gate | Switched to | minke | Note |\n|---|---|---|---|".into());
    for (gate, treatment, note) in gates::JUDGED {
        let switched = gates::all().any(|known| known == (gate, false));
        lines.push(format!("| `{gate}` | `{switched}` | {} | {note} |", verdict(treatment)));
    }
    lines.push(
        "| any other | | no effect | it is another component's, or minke goes by what each pod asks for |".into(),
    );
    lines.join("\n") + "\n"
}

fn verdict(treatment: Treatment) -> &'static str {
    match treatment {
        Treatment::Honoured => "honoured",
        Treatment::NoEffect => "no effect",
        Treatment::Refused => "**refused**",
    }
}

fn takes(row: &Row) -> Takes {
    Takes::Value(match row.kind {
        _ if row.flag == "version" => return Takes::Nothing,
        Kind::Bool => return Takes::Nothing,
        Kind::Choice(choices) => return Takes::OneOf(choices),
        Kind::Path => return Takes::Path,
        Kind::Integer(..) | Kind::Float => "NUMBER",
        Kind::Text | Kind::Stages | Kind::Opaque => "TEXT",
        Kind::Duration | Kind::Nanoseconds => "DURATION",
        Kind::Address => "ADDRESS",
        Kind::Quantity => "QUANTITY",
        Kind::List => "A,B,...",
        Kind::Map('<') => "KEY<VALUE,...",
        Kind::Map(_) => "KEY=VALUE,...",
        Kind::Switches => "GATE=true|false,...",
        Kind::Taints => "KEY=VALUE:EFFECT,...",
    })
}
